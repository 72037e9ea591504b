//! The kernel's CPU clocks, which count nanoseconds where `/proc` has only ticks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::time::ClockId;

/// The CPU time of any process, its ended threads included.
pub(crate) fn of_process(pid: u32) -> Option<Duration> {
    #[cfg(target_os = "linux")]
    return read(ClockId::pid_cpu_clock_id(nix::unistd::Pid::from_raw(pid.try_into().ok()?)).ok()?);
    #[cfg(not(target_os = "linux"))]
    None.filter(|_| pid > 0)
}

static SET_ASIDE_NS: AtomicU64 = AtomicU64::new(0);

/// For work that keeps to a budget of its own.
pub(crate) fn set_aside(ns: u64) {
    SET_ASIDE_NS.fetch_add(ns, Relaxed);
}

/// Without what has been set aside.
pub(super) fn of_this_process() -> Duration {
    read(ClockId::CLOCK_PROCESS_CPUTIME_ID)
        .unwrap_or_default()
        .saturating_sub(Duration::from_nanos(SET_ASIDE_NS.load(Relaxed)))
}

pub(super) fn of_this_thread() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap_or_default()
}

fn read(clock: ClockId) -> Option<Duration> {
    clock.now().ok().map(Duration::from)
}
