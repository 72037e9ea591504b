//! Chains in which each task spawns the next and ends: the cost of a task's whole life.

use super::crew::{Crew, Report};
use super::{Runtime, Sparktop};
use crate::plan::{Job, Limit, Outcome, Setting, Workload};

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
pub async fn spawn<R: Runtime>(job: &Job) -> Outcome {
    let chains = job.processors * job.get(&CHAINS);
    let mut crew = Crew::new();
    for _ in 0..chains {
        extend::<R>(0, job.limit.clone(), crew.enlist());
    }
    job.limit.check(crew.total().await?, chains)
}

fn extend<R: Runtime>(length: u64, limit: Limit, report: Report) {
    if limit.allows(length) {
        R::spawn(async move { extend::<R>(length + 1, limit, report) });
    } else {
        report.send(Ok(length));
    }
}
