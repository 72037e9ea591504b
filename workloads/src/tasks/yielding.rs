//! Tasks that only yield: the bare cost of a push and a pop.

use super::group::TaskGroup;
use super::{Sparktop, TASKS, TaskRuntime};
use crate::plan::{Invocation, Workload, WorkloadResult};

pub(crate) const YIELD: Workload = Workload {
    name: "yield",
    about: "Tasks that only yield",
    caption: "The scheduler's top speed: one push and one pop per run. Ready wait is one lap of the queue.",
    round: "a yield by every task",
    settings: &[TASKS],
    run: |cluster, job| cluster.block_on(yielding::<Sparktop>(job)),
};

/// An operation is one yield.
pub async fn yielding<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let tasks = job.processors * job.get(&TASKS);
    let mut group = TaskGroup::new();
    for _ in 0..tasks {
        let limit = job.limit.clone();
        group.spawn::<R>(async move {
            let mut yields = 0;
            while limit.allows(yields) {
                R::yield_now().await;
                yields += 1;
            }
            Ok(yields)
        });
    }
    job.limit.check(group.total().await?, tasks)
}
