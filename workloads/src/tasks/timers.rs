//! Timers that fire, and timeouts that never do.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::group::TaskGroup;
use super::{Sparktop, TASKS, TaskRuntime};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadResult, expect};

const SLEEPERS: Setting =
    Setting { name: "sleepers", help: "Tasks that sleep", default: 1000, accepted: 1..=1_000_000 };
const LONGEST_SLEEP_US: u64 = 20_000;
const TIMEOUT: Duration = Duration::from_secs(600);
/// So many timeouts share one poll, so that the scheduler's part is small.
const BETWEEN_YIELDS: u64 = 32;

pub(crate) const TIMERS: Workload = Workload {
    name: "timers",
    about: "Tasks that sleep for up to 20 ms at a time",
    caption: "One idle processor sleeps until the next timer. The I/O tab shows how late they are.",
    round: "a sleep of every task",
    settings: &[SLEEPERS],
    run: |cluster, job| cluster.block_on(timers(job)),
};

pub(crate) const TIMEOUTS: Workload = Workload {
    name: "timeouts",
    about: "Tasks that set timeouts and cancel them",
    caption: "Every timer is set and cancelled on one processor, and none fires: see the I/O tab.",
    round: "a timeout in every task",
    settings: &[TASKS],
    run: |cluster, job| cluster.block_on(timeouts::<Sparktop>(job)),
};

async fn timers(job: &Invocation) -> WorkloadResult {
    let mut group = TaskGroup::new();
    (0..job.get(&SLEEPERS)).for_each(|_| group.spawn::<Sparktop>(sleeper(job.limit.clone())));
    job.limit.check(group.total().await?, job.get(&SLEEPERS))
}

async fn sleeper(limit: StopAfter) -> WorkloadResult {
    let mut sleeps = 0;
    while limit.allows(sleeps) {
        let due = Instant::now() + Duration::from_micros(fastrand::u64(..LONGEST_SLEEP_US));
        sparktop::time::sleep_until(due).await;
        expect("the number of timers that fired early", (Instant::now() < due).into(), 0)?;
        sleeps += 1;
    }
    Ok(sleeps)
}

/// An operation is one timeout, set and cancelled.
pub async fn timeouts<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let (tasks, mut group) = (job.processors * job.get(&TASKS), TaskGroup::new());
    (0..tasks).for_each(|_| group.spawn::<R>(canceller::<R>(job.limit.clone())));
    job.limit.check(group.total().await?, tasks)
}

async fn canceller<R: TaskRuntime>(limit: StopAfter) -> WorkloadResult {
    let mut timeouts = 0;
    while limit.allows(timeouts) {
        // The first poll sets the timer, and the second, at once, cancels it.
        let mut is_first = true;
        let second_time =
            poll_fn(
                |_| if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) },
            );
        let mut limited = std::pin::pin!(R::within(TIMEOUT, second_time));
        let is_in_time = poll_fn(|cx| {
            let _ = limited.as_mut().poll(cx);
            limited.as_mut().poll(cx)
        });
        expect("the number of timeouts that fired", (!is_in_time.await).into(), 0)?;
        timeouts += 1;
        if timeouts.is_multiple_of(BETWEEN_YIELDS) {
            R::yield_now().await;
        }
    }
    Ok(timeouts)
}
