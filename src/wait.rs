//! Waiting for what no event announces.

use std::thread;
use std::time::{Duration, Instant};

/// Tries `done` at growing intervals, and returns whether it held within `timeout`.
pub(crate) fn wait_until(timeout: Duration, mut done: impl FnMut() -> bool) -> bool {
    const LONGEST_PAUSE: Duration = Duration::from_millis(2);

    let start = Instant::now();
    let mut pause = Duration::from_micros(20);
    while !done() {
        let Some(left) = timeout.checked_sub(start.elapsed()) else { return false };
        thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    true
}
