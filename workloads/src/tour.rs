//! Every other workload in turn.

use std::thread;
use std::time::Duration;

use sparktop::Cluster;

use crate::catalogue::WORKLOADS;
use crate::plan::{Job, Outcome, Plan, Setting, Workload};

const STAGE_MS: Setting = Setting {
    name: "stage-ms",
    help: "Milliseconds for each workload",
    default: 6000,
    accepted: 1..=3_600_000,
};

pub(crate) const TOUR: Workload = Workload {
    name: "tour",
    about: "All the others in turn, with a caption that says what to look at",
    caption: "Each workload in turn.",
    round: "a pass through all the workloads",
    settings: &[STAGE_MS],
    run,
};

fn run(cluster: &Cluster, job: &Job) -> Outcome {
    let control = &job.limit.control;
    let stage_time = Duration::from_millis(job.get(&STAGE_MS));
    let stages = WORKLOADS.iter().filter(|workload| workload.name != TOUR.name);
    let mut operations = 0;
    for _ in 0..job.limit.rounds {
        for (number, workload) in (1..).zip(stages.clone()) {
            let plan = Plan::new(workload, None);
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
