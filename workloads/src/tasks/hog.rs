//! Long polls, with and without checkpoints, and a blocking call, among short tasks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_io::Timer;
use sparktop::{checkpoint, label};

use super::Sparktop;
use super::crew::Crew;
use crate::control::Control;
use crate::plan::{Job, Outcome, Setting, Workload, expect};

const HOLD_MS: Setting = Setting {
    name: "hold-ms",
    help: "Milliseconds that each long poll lasts",
    default: 1200,
    accepted: 1..=3_600_000,
};
const SHORT_TASKS: u64 = 8;
const BEAT: Duration = Duration::from_millis(5);
const BETWEEN_CHECKPOINTS: Duration = Duration::from_micros(50);

pub(crate) const HOG: Workload = Workload {
    name: "hog",
    about: "Long polls with and without checkpoints, and a blocking call, among short tasks",
    caption: "A hog with checkpoints yields. One without is held and rolled forward, and a stand-in takes over.",
    round: "the hogs without checkpoints, then the one with",
    settings: &[HOLD_MS],
    run: |cluster, job| cluster.block_on(hog(job)),
};

async fn hog(job: &Job) -> Outcome {
    let hogs_done = Arc::new(AtomicBool::new(false));
    let mut short = Crew::new();
    for _ in 0..SHORT_TASKS {
        short.spawn::<Sparktop>(heartbeat(Arc::clone(&hogs_done)));
    }
    let hogs = hogs(job).await;
    hogs_done.store(true, Relaxed);
    Ok(hogs? + short.total().await?)
}

async fn hogs(job: &Job) -> Outcome {
    let hold = Duration::from_millis(job.get(&HOLD_MS));
    let control = || job.limit.control.clone();
    // Enough to hold every processor, so that the short tasks need a stand-in.
    let blockers = (job.processors - 1).max(1);
    let (mut rounds, mut finished) = (0, 0);
    while job.limit.allows(rounds) {
        let mut rude = Crew::new();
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

        let mut polite = Crew::new();
        polite.spawn::<Sparktop>(label("spin with checkpoints", spin_politely(control(), hold)));
        finished += polite.total().await?;
        rounds += 1;
    }
    expect("the number of long tasks that finished", finished, rounds * (blockers + 2))?;
    Ok(finished)
}

async fn hold_with(call: fn(&Control, Duration), control: Control, hold: Duration) -> Outcome {
    call(&control, hold);
    Ok(1)
}

async fn spin_politely(control: Control, hold: Duration) -> Outcome {
    let start = Instant::now();
    while start.elapsed() < hold && !control.is_over() {
        control.spin(BETWEEN_CHECKPOINTS);
        checkpoint().await;
    }
    Ok(1)
}

async fn heartbeat(done: Arc<AtomicBool>) -> Outcome {
    let mut beats = 0;
    while !done.load(Relaxed) {
        Timer::after(BEAT).await;
        beats += 1;
    }
    Ok(beats)
}
