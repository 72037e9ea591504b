//! Rings of tasks that pass a token: `cycle`, and `pingpong`, which is one ring of two.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Poll;

use atomic_waker::AtomicWaker;
use crossbeam_utils::CachePadded;

use super::group::TaskGroup;
use super::{Sparktop, TaskRuntime};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadResult, expect};

const RINGS: Setting =
    Setting { name: "rings", help: "Rings per processor", default: 100, accepted: 1..=10_000 };
const RING_SIZE: Setting =
    Setting { name: "ring-size", help: "Tasks in each ring", default: 5, accepted: 2..=1000 };

pub(crate) const CYCLE: Workload = Workload {
    name: "cycle",
    about: "Rings of tasks, each passing a token round",
    caption: "Every wake stays on its own processor: work is nearly all local, and nobody halts.",
    round: "a lap of the token in every ring",
    settings: &[RINGS, RING_SIZE],
    run: |cluster, job| cluster.block_on(cycle::<Sparktop>(job)),
};

pub(crate) const PINGPONG: Workload = Workload {
    name: "pingpong",
    about: "Two tasks that wake each other",
    caption: "Only one task is ever ready: one processor is busy, and the others leave it alone.",
    round: "a turn of each task",
    settings: &[],
    run: |cluster, job| cluster.block_on(pingpong::<Sparktop>(job)),
};

/// An operation is one pass of a token.
pub async fn cycle<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    rings::<R>(job.processors * job.get(&RINGS), job.get(&RING_SIZE), &job.limit).await
}

/// An operation is one pass of the token.
pub async fn pingpong<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    rings::<R>(1, 2, &job.limit).await
}

async fn rings<R: TaskRuntime>(rings: u64, size: u64, limit: &StopAfter) -> WorkloadResult {
    let mut group = TaskGroup::new();
    for _ in 0..rings {
        let ring: Arc<[CachePadded<Mailbox>]> = (0..size).map(|_| CachePadded::default()).collect();
        for position in 0..size {
            group.spawn::<R>(member(Arc::clone(&ring), position, limit.clone()));
        }
        ring[0].put(1);
    }
    limit.check(group.total().await?, rings * size)
}

/// The token is the number of its pass, so each member knows what it must receive.
async fn member(
    ring: Arc<[CachePadded<Mailbox>]>,
    position: u64,
    limit: StopAfter,
) -> WorkloadResult {
    let size = ring.len() as u64;
    let (own, next) = (&ring[position as usize], &ring[((position + 1) % size) as usize]);
    let mut laps = 0;
    loop {
        let token = own.take().await;
        if token == Mailbox::STOP || (position == 0 && !limit.allows(laps)) {
            next.put(Mailbox::STOP);
            return Ok(laps);
        }
        expect("the token", token, laps * size + position + 1)?;
        next.put(token + 1);
        laps += 1;
    }
}

/// Where one task waits for the token.
#[derive(Default)]
struct Mailbox {
    token: AtomicU64,
    waker: AtomicWaker,
}

impl Mailbox {
    const EMPTY: u64 = 0;
    const STOP: u64 = u64::MAX;

    fn put(&self, token: u64) {
        self.token.store(token, Release);
        self.waker.wake();
    }

    fn try_take(&self) -> Option<u64> {
        let token = self.token.load(Acquire);
        (token != Self::EMPTY).then(|| {
            self.token.store(Self::EMPTY, Relaxed);
            token
        })
    }

    fn take(&self) -> impl Future<Output = u64> {
        poll_fn(|cx| {
            let token = self.try_take().or_else(|| {
                self.waker.register(cx.waker());
                self.try_take()
            });
            token.map_or(Poll::Pending, Poll::Ready)
        })
    }
}
