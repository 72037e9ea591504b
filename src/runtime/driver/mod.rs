//! A cluster's timers and sockets. It has no thread: Note "Driver" says which worker waits for them.

mod heap;
mod reactor;
mod readiness;
mod registration;
mod timer;
mod timers;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use sparktop_model::catalogue::Counter;
use sparktop_model::latency::{Latency, empty_histogram};
use sparktop_model::units::nanoseconds;

pub(crate) use self::reactor::{MOST_EVENTS, Poller, Reactor};
pub(crate) use self::readiness::{Direction, Waiter};
pub(crate) use self::registration::{Done, Registration};
pub(crate) use self::timer::Timer;
use self::timers::Timers;
use super::shared::Shared;
use super::task::quietly;
use crate::stats::block::Count;

pub(crate) struct Driver {
    /// Deadlines are nanoseconds since then.
    started: Instant,
    /// One per processor, and a last one for other threads.
    pub(crate) timers: Box<[CachePadded<Timers>]>,
    /// Made for the first socket.
    reactor: OnceLock<Reactor>,
    /// How often it has given work to a worker that had none.
    pub(crate) served: CachePadded<AtomicU64>,
}

impl Driver {
    pub(crate) fn new(processors: usize, started: Instant) -> Self {
        let timers = (0..=processors).map(|_| CachePadded::new(Timers::new())).collect();
        Self { started, timers, reactor: OnceLock::new(), served: CachePadded::default() }
    }

    #[inline]
    pub(crate) fn ns_of(&self, time: Instant) -> u64 {
        nanoseconds(time.saturating_duration_since(self.started)).min(Timers::NEVER - 1)
    }

    /// No timer is due before this. One that has been cancelled may still count.
    pub(crate) fn next_timer(&self) -> Option<Instant> {
        let earliest_ns = self
            .timers
            .iter()
            .map(|it| it.earliest_ns())
            .min()
            .filter(|&ns| ns != Timers::NEVER)?;
        self.started.checked_add(Duration::from_nanos(earliest_ns))
    }

    #[inline]
    pub(crate) fn reactor(&self) -> Option<&Reactor> {
        self.reactor.get()
    }

    /// Whether any timer or socket exists.
    pub(crate) fn is_awaited(&self) -> bool {
        self.reactor().is_some_and(Reactor::has_sockets)
            || self.timers.iter().any(|it| it.pending() > 0)
    }

    /// Whether a look would find anything. It takes nothing, and so runs no waker.
    pub(crate) fn has_due_work(&self) -> bool {
        let now_ns = self.ns_of(Instant::now());
        self.timers.iter().any(|it| it.has_due(now_ns))
            || self.reactor().is_some_and(Reactor::has_events)
    }

    /// By how much each timer so far was late.
    pub(crate) fn lateness(&self) -> Latency {
        let mut all = empty_histogram();
        self.timers.iter().for_each(|it| it.add_lateness_to(&mut all));
        all.into()
    }

    /// Refuses new timers and sockets, and wakes whoever waits for the old ones.
    pub(crate) fn close(&self, counters: &impl Count) {
        let mut wakers = Vec::from_iter(self.timers.iter().flat_map(|it| it.close()));
        counters.add(Counter::TimersCancelled, wakers.len() as u64);
        wakers.extend(self.reactor().into_iter().flat_map(Reactor::close).map(|it| it.waker));
        wakers.into_iter().for_each(wake_quietly);
    }
}

/// A waker may be anybody's code, and one that panics must not keep the others from waking.
#[inline]
pub(crate) fn wake_quietly(waker: Waker) {
    quietly(|| waker.wake());
}

fn start_reactor(shared: &Shared) -> io::Result<&Reactor> {
    if let Some(reactor) = shared.driver.reactor() {
        return Ok(reactor);
    }
    let (made, interrupt) = Reactor::new()?;
    let reactor = shared.driver.reactor.get_or_init(|| {
        // It fails only if the counter behind it is full, and then the poller has an event anyway.
        shared.sleep.set_poller_interrupt(move || _ = interrupt.wake());
        made
    });
    // This takes the sleepers' lock. So either shutdown sees the reactor, or our caller sees shutdown.
    shared.sleep.announce_to_driver(shared.started, &shared.outside);
    Ok(reactor)
}
