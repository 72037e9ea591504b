//! Blocking calls on the pool, among short tasks that they do not disturb.

use std::time::Duration;

use super::group::TaskGroup;
use super::{Sparktop, beside_heartbeats};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadError, WorkloadResult};

const CALLERS: Setting =
    Setting { name: "callers", help: "Tasks that make calls", default: 32, accepted: 1..=10_000 };
const LONGEST_CALL_MS: u64 = 40;

pub(crate) const BLOCKING: Workload = Workload {
    name: "blocking",
    about: "Blocking calls on the pool, among short tasks",
    caption: "The pool grows to fit the calls, and no processor is held: see the I/O tab.",
    round: "a call by every task",
    settings: &[CALLERS],
    run: |cluster, job| cluster.block_on(beside_heartbeats(callers(job))),
};

async fn callers(job: &Invocation) -> WorkloadResult {
    let mut group = TaskGroup::new();
    (0..job.get(&CALLERS)).for_each(|_| group.spawn::<Sparktop>(caller(job.limit.clone())));
    job.limit.check(group.total().await?, job.get(&CALLERS))
}

async fn caller(limit: StopAfter) -> WorkloadResult {
    let mut calls = 0;
    while limit.allows(calls) {
        let (control, length) =
            (limit.control.clone(), Duration::from_millis(fastrand::u64(..LONGEST_CALL_MS)));
        let call = sparktop::spawn_blocking(move || control.sleep(length));
        call.await.map_err(|error| WorkloadError::Wrong(format!("a call failed: {error}")))?;
        calls += 1;
    }
    Ok(calls)
}
