//! Long polls, with and without checkpoints, and a blocking call, among short tasks.

use std::time::{Duration, Instant};

use sparktop::{checkpoint, label};

use super::group::TaskGroup;
use super::{Sparktop, beside_heartbeats};
use crate::control::Control;
use crate::plan::{Invocation, Setting, Workload, WorkloadResult, expect};

const HOLD_MS: Setting = Setting {
    name: "hold-ms",
    help: "Milliseconds that each long poll lasts",
    default: 1200,
    accepted: 1..=3_600_000,
};
const BETWEEN_CHECKPOINTS: Duration = Duration::from_micros(50);

pub(crate) const HOG: Workload = Workload {
    name: "hog",
    about: "Long polls with and without checkpoints, and a blocking call, among short tasks",
    caption: "A hog with checkpoints yields. One without is held and rolled forward, and a stand-in takes over.",
    round: "the hogs without checkpoints, then the one with",
    settings: &[HOLD_MS],
    run: |cluster, job| cluster.block_on(beside_heartbeats(hogs(job))),
};

async fn hogs(job: &Invocation) -> WorkloadResult {
    let hold = Duration::from_millis(job.get(&HOLD_MS));
    let control = || job.limit.control.clone();
    // Enough to hold every processor, so that the short tasks need a stand-in.
    let blockers = (job.processors - 1).max(1);
    let (mut rounds, mut finished) = (0, 0);
    while job.limit.allows(rounds) {
        let mut rude = TaskGroup::new();
        rude.spawn::<Sparktop>(label(
            "spin without checkpoints",
            hold_with(Control::spin, control(), hold),
        ));
        for _ in 0..blockers {
            rude.spawn::<Sparktop>(label(
                "blocking call",
                hold_with(Control::sleep, control(), hold),
            ));
        }
        finished += rude.total().await?;

        let mut polite = TaskGroup::new();
        polite.spawn::<Sparktop>(label("spin with checkpoints", spin_politely(control(), hold)));
        finished += polite.total().await?;
        rounds += 1;
    }
    expect("the number of long tasks that finished", finished, rounds * (blockers + 2))?;
    Ok(finished)
}

async fn hold_with(
    call: fn(&Control, Duration),
    control: Control,
    hold: Duration,
) -> WorkloadResult {
    call(&control, hold);
    Ok(1)
}

async fn spin_politely(control: Control, hold: Duration) -> WorkloadResult {
    let start = Instant::now();
    while start.elapsed() < hold && !control.is_over() {
        control.spin(BETWEEN_CHECKPOINTS);
        checkpoint().await;
    }
    Ok(1)
}
