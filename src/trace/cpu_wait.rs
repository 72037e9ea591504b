//! How long the calling thread has gone without a CPU that it wanted. The simulator takes that out
//! of the work, so that a busy machine is not put down to the program.

use std::cell::Cell;
use std::time::{Duration, Instant};

use sparktop_model::units::nanoseconds;

use crate::cpu_time;
use crate::stats::kernel::KernelThread;

/// Less is not worth an event, which would also end a fold.
const LEAST: Duration = Duration::from_micros(10);

#[derive(Clone, Copy)]
struct Look {
    at: Instant,
    cpu: Duration,
    sleeps: i64,
}

thread_local! {
    static LATEST: Cell<Option<Look>> = const { Cell::new(None) };
    /// The kernel's total, as of the latest time off the CPU.
    static QUEUED_NS: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Since the thread's previous call.
pub(super) fn since_last_call_ns() -> Option<u64> {
    // The CPU clock comes last: reading it may end the thread's turn, and that wait is the next call's.
    let now = Look { at: Instant::now(), sleeps: sleeps()?, cpu: cpu_time::of_thread() };
    let off_cpu = LATEST.replace(Some(now)).map(|was| {
        (
            (now.at - was.at).saturating_sub(now.cpu.saturating_sub(was.cpu)),
            now.sleeps != was.sleeps,
        )
    });
    if off_cpu.is_some_and(|(time, _)| time < LEAST) {
        return None;
    }
    let queued_ns = KernelThread::current().and_then(|it| it.cpu_and_wait_ns()).map(|it| it.1);
    let (queued_before_ns, (time, has_slept)) = (QUEUED_NS.replace(queued_ns), off_cpu?);
    // Without a sleep all of it was a wait, also what a hypervisor took and the kernel does not count.
    let most_ns = if has_slept { queued_ns?.saturating_sub(queued_before_ns?) } else { u64::MAX };
    Some(nanoseconds(time).min(most_ns)).filter(|&ns| ns >= nanoseconds(LEAST))
}

#[cfg(target_os = "linux")]
fn sleeps() -> Option<i64> {
    use nix::sys::resource::{UsageWho, getrusage};

    Some(getrusage(UsageWho::RUSAGE_THREAD).ok()?.voluntary_context_switches() as _)
}

#[cfg(not(target_os = "linux"))]
fn sleeps() -> Option<i64> {
    None
}
