//! Which sleeper waits for timers and sockets.
//!
//! Note "Driver": one sleeper at a time *drives*: it sleeps until the next timer of any processor, and in
//! the poller if there are sockets. What it wakes it runs itself, and that may block. The invariant:
//! once the driver is in use and a worker is parked, some worker drives, or will be back within a
//! millisecond: it is searching, waking, in backoff, or *watching*.
//!
//! Handing the driver on at each event would cost a second wake-up per event. So while events flow, one
//! other sleeper watches: it sleeps for a millisecond at a time, and takes the driver over if no idle
//! worker has been served by it meanwhile. When they stop flowing, it sleeps for good.
//!
//! - Duties are taken under the sleepers' lock, and are bits of the idle counts. A worker leaves its duty
//!   by searching, and the last searcher to find work wakes a sleeper if nobody is on duty.
//! - Whoever brings the next timer forward says so under that lock, and the driving sleeper reads the next
//!   timer under it. So either it reads the new one, or it is there to be woken.
//! - The driving sleeper holds the poller from before it can be woken. Otherwise a busy processor's look
//!   could swallow the event that was meant to wake it.
//!
//! If all idle workers slept in the poller, there would be nothing to hand on. But the kernel would then wake
//! one for each event that the busy one is about to take anyway.

use std::time::{Duration, Instant};

use super::idle_counts::{DRIVER_IN_USE, DRIVING, IdleCounts, SleepKind, WATCHING};
use crate::runtime::sync::MODELLING;

/// Loom has no clock.
const WATCH: Duration = Duration::from_millis(if MODELLING { 0 } else { 1 });

/// The driver, as a worker that halts sees it. All three are called under the sleepers' lock.
pub(crate) trait DriverHooks {
    /// Whether it has given any idle worker work since this one last halted.
    fn is_flowing(&self) -> bool;
    fn next_timer(&self) -> Option<Instant>;
    /// `None` if there are no sockets. The closure holds the poller, and sleeps in it for at most so long.
    fn claim_poller(&self) -> Result<Option<impl FnOnce(Option<Duration>)>, PollerTaken>;
}

/// A busy worker is taking a look.
pub(crate) struct PollerTaken;

pub(super) struct Duty<P> {
    /// Its share of the idle counts.
    pub(super) entry: u64,
    pub(super) limit: Option<Duration>,
    pub(super) next_timer: Option<Instant>,
    pub(super) poller: Option<P>,
}

/// `is_back_idle` says that the worker has found no work since its last sleep.
pub(super) fn choose(
    idle: IdleCounts,
    (kind, is_back_idle): (SleepKind, bool),
    driver: &impl DriverHooks,
) -> Duty<impl FnOnce(Option<Duration>)> {
    let none = Duty { entry: 0, limit: None, next_timer: None, poller: None };
    if !idle.has(DRIVER_IN_USE) || matches!(kind, SleepKind::Backoff(_)) {
        return none;
    }
    let (is_flowing, is_driven) = (driver.is_flowing(), idle.has(DRIVING));
    if !(is_driven || is_flowing && is_back_idle)
        && let Ok(poller) = driver.claim_poller()
    {
        let next_timer = driver.next_timer();
        let limit =
            next_timer.map(|due| whole_milliseconds(due.saturating_duration_since(Instant::now())));
        return Duty { entry: DRIVING, limit, next_timer, poller };
    }
    match !idle.has(WATCHING) && (is_flowing || !is_driven) {
        true => Duty { entry: WATCHING, limit: Some(WATCH), ..none },
        false => none,
    }
}

/// As the poller has them. Timers that are close together then share a wake-up.
fn whole_milliseconds(time: Duration) -> Duration {
    Duration::from_millis(u64::try_from(time.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX))
}
