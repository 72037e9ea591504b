//! What the programs do, and for how long.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use crate::Health::{self, Cured, Sick};

/// How long a program runs.
pub const RUN: Duration = Duration::from_millis(3500);
/// How long a hog holds its processor.
pub const HOLD: Duration = Duration::from_secs(1);
/// How long a program lives on after its hog.
pub const REST: Duration = Duration::from_millis(500);

/// A job of sensible size.
pub const JOB: Duration = Duration::from_millis(1);
/// A job that costs less than waking a thread for it.
pub const CRUMB: Duration = Duration::from_micros(1);

/// Whether less than [`RUN`] has passed since the first call.
pub fn running() -> bool {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed() < RUN
}

/// Spins by the clock, so that a fault is as long on any machine and in any build.
pub fn compute(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// Calls `arrive` twice as often as one processor can do a [`JOB`].
pub fn flood(mut arrive: impl FnMut()) {
    while running() {
        (0..20).for_each(|_| arrive());
        thread::sleep(10 * JOB);
    }
}

/// A [`JOB`] that keeps its place among those in flight until it is done.
pub struct Admitted(async_channel::Receiver<()>);

impl Admitted {
    pub async fn run(self) {
        compute(JOB);
        let _ = self.0.recv().await;
    }
}

/// Jobs come faster than they are done. The cure is a bound, at which their maker waits.
pub fn flood_with_jobs(health: Health, spawn: impl Fn(Admitted)) {
    let (admit, admitted) = match health {
        Sick => async_channel::unbounded(),
        Cured => async_channel::bounded(8),
    };
    flood(|| {
        admit.send_blocking(()).unwrap();
        spawn(Admitted(admitted.clone()));
    });
}

/// Eight threads each come by a [`CRUMB`] every 50 µs, and hand over a batch of them at a time.
pub fn trickle(batch: u32, hand_over: impl Fn(Duration) + Sync) {
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while running() {
                    thread::sleep(batch * 50 * CRUMB);
                    hand_over(batch * CRUMB);
                }
            });
        }
    });
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}
