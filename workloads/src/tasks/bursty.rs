//! Bursts of tasks from an outside thread, with idle gaps between them.

use std::time::Duration;

use sparktop::Cluster;

use crate::plan::{Invocation, Setting, Workload, WorkloadError, WorkloadResult, expect};

const BURST: Setting =
    Setting { name: "burst", help: "Tasks in each burst", default: 100, accepted: 1..=1_000_000 };
const WORK_US: Setting = Setting {
    name: "work-us",
    help: "Microseconds that each task computes",
    default: 50,
    accepted: 0..=1_000_000,
};
const GAP_MS: Setting = Setting {
    name: "gap-ms",
    help: "Idle milliseconds after each burst",
    default: 10,
    accepted: 0..=3_600_000,
};

pub(crate) const BURSTY: Workload = Workload {
    name: "bursty",
    about: "Bursts from an outside thread, with idle gaps",
    caption: "Processors halt in each gap and are woken by the next burst: see halts and wakes.",
    round: "a burst and its gap",
    settings: &[BURST, WORK_US, GAP_MS],
    run,
};

fn run(cluster: &Cluster, job: &Invocation) -> WorkloadResult {
    let (burst, work) = (job.get(&BURST), Duration::from_micros(job.get(&WORK_US)));
    let control = &job.limit.control;
    let mut bursts = 0;
    while job.limit.allows(bursts) {
        let start = |number| {
            let control = control.clone();
            cluster.spawn(async move {
                control.spin(work);
                number
            })
        };
        let mut sum = 0;
        for task in (1..=burst).map(start).collect::<Vec<_>>().into_iter().rev() {
            sum +=
                cluster.block_on(task).map_err(|error| WorkloadError::Wrong(error.to_string()))?;
        }
        expect("the sum of a burst", sum, burst * (burst + 1) / 2)?;
        control.sleep(Duration::from_millis(job.get(&GAP_MS)));
        bursts += 1;
    }
    Ok(bursts * burst)
}
