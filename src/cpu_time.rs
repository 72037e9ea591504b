//! The CPU time that this process and the calling thread have used.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub(crate) fn of_process() -> Duration {
    read(ClockId::ProcessCPUTime)
}

pub(crate) fn of_thread() -> Duration {
    read(ClockId::ThreadCPUTime)
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}
