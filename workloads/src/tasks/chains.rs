//! Chains in which each task spawns the next and ends: the cost of a task's whole life.

use super::group::{Report, TaskGroup};
use super::{Sparktop, TaskRuntime};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadResult};

const CHAINS: Setting =
    Setting { name: "chains", help: "Chains per processor", default: 100, accepted: 1..=100_000 };

pub(crate) const SPAWN: Workload = Workload {
    name: "spawn",
    about: "Chains in which each task spawns the next",
    caption: "Every run is a new task. Spawned and completed race upward while alive stays flat.",
    round: "one more task in every chain",
    settings: &[CHAINS],
    run: |cluster, job| cluster.block_on(spawn::<Sparktop>(job)),
};

/// An operation is one task.
pub async fn spawn<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let chains = job.processors * job.get(&CHAINS);
    let mut group = TaskGroup::new();
    for _ in 0..chains {
        extend::<R>(0, job.limit.clone(), group.enlist());
    }
    job.limit.check(group.total().await?, chains)
}

fn extend<R: TaskRuntime>(length: u64, limit: StopAfter, report: Report) {
    if limit.allows(length) {
        R::spawn(async move { extend::<R>(length + 1, limit, report) });
    } else {
        report.send(Ok(length));
    }
}
