//! Every other workload in turn.

use std::thread;
use std::time::Duration;

use sparktop::Cluster;

use crate::plan::{Invocation, Setting, Workload, WorkloadPlan, WorkloadResult};

const NAME: &str = "tour";
const STAGE_MS: Setting = Setting {
    name: "stage-ms",
    help: "Milliseconds for each workload",
    default: 6000,
    accepted: 1..=3_600_000,
};

/// `run` calls [`visit`] with the workloads, which only the catalogue knows.
pub(crate) const fn tour(run: fn(&Cluster, &Invocation) -> WorkloadResult) -> Workload {
    Workload {
        name: NAME,
        about: "All the others in turn, with a caption that says what to look at",
        caption: "Each workload in turn.",
        round: "a pass through all the workloads",
        settings: &[STAGE_MS],
        run,
    }
}

pub(crate) fn visit(
    all: &'static [Workload],
    cluster: &Cluster,
    job: &Invocation,
) -> WorkloadResult {
    let control = &job.limit.control;
    let stage_time = Duration::from_millis(job.get(&STAGE_MS));
    let stages = all.iter().filter(|workload| workload.name != NAME);
    let mut operations = 0;
    for _ in 0..job.limit.rounds {
        for (number, workload) in (1..).zip(stages.clone()) {
            let plan = WorkloadPlan::new(workload, None);
            if !control.begin_stage(plan.stage(Some((number, stages.clone().count())))) {
                return Ok(operations);
            }
            operations += thread::scope(|scope| {
                thread::Builder::new().name("tour-guide".into()).spawn_scoped(scope, || {
                    control.sleep(stage_time);
                    control.end_stage();
                })?;
                let outcome = (workload.run)(cluster, &plan.job(job.processors as usize, control));
                control.end_stage();
                outcome
            })?;
        }
    }
    Ok(operations)
}
