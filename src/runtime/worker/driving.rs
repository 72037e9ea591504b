//! A worker as the one who serves timers and sockets. See Note "Driver".

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use sparktop_model::catalogue::{Counter, Route};
use sparktop_model::units::nanoseconds;

use super::Worker;
use crate::runtime::driver::{Poller, Reactor, Waiter, wake_quietly};
use crate::runtime::sleep::{DriverHooks, PollerTaken};
use crate::stats::block::Count;

/// A busy worker checks the timers every so many polls, and fits their number to this.
const BETWEEN_CHECKS: Duration = Duration::from_micros(125);
/// How long it goes without a look at the sockets. With more looks its queue would never run
/// out, and it would not steal the older tasks of a processor that has lost its CPU.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
const LONGEST_STRIDE: u32 = 128;
/// For so long a busy worker leaves a timer to its own processor, which has the task's data in cache.
const OWNER_FIRST: Duration = Duration::from_micros(500);
/// A halt that ends so soon with events was not needed.
const AT_ONCE: Duration = Duration::from_micros(5);

pub(super) struct DriverState {
    polls_left: Cell<u32>,
    stride: Cell<u32>,
    clock_read: Cell<Instant>,
    /// The clock's first reading after our latest look, unless we have looked since.
    looked: Cell<Instant>,
    has_looked: Cell<bool>,
    /// Whether events have lately been there as soon as our queue ran out.
    expects_events: Cell<bool>,
    /// The driver's `served` at our last halt.
    served: Cell<u64>,
    /// Both are empty between looks, and kept for their room.
    waiters: Cell<Vec<Waiter>>,
    timers: Cell<Vec<Waker>>,
}

impl DriverState {
    pub(super) fn new(started: Instant) -> Self {
        let (polls_left, has_looked, expects_events, served, waiters, timers) = Default::default();
        let (stride, clock_read, looked) = (Cell::new(1), Cell::new(started), Cell::new(started));
        Self {
            polls_left,
            stride,
            clock_read,
            looked,
            has_looked,
            expects_events,
            served,
            waiters,
            timers,
        }
    }
}

impl Worker<'_> {
    /// Called between polls.
    #[inline]
    pub(super) fn attend_driver(&self, ticked: bool) {
        match self.driving.polls_left.get().checked_sub(1).filter(|_| !ticked) {
            Some(left) => self.driving.polls_left.set(left),
            None => self.look_if_due(),
        }
    }

    #[inline(never)]
    fn look_if_due(&self) {
        let (state, sleep) = (&self.driving, &self.shared.sleep);
        if !sleep.is_driver_in_use() {
            return state.polls_left.set(LONGEST_STRIDE);
        }
        let now = Instant::now();
        let per_poll =
            nanoseconds(now - state.clock_read.replace(now)) / u64::from(state.stride.get());
        let fitting = nanoseconds(BETWEEN_CHECKS) / per_poll.max(1);
        state
            .stride
            .set(fitting.clamp(1, LONGEST_STRIDE.min(2 * state.stride.get()).into()) as u32);
        state.polls_left.set(state.stride.get() - 1);
        if state.has_looked.take() || sleep.is_driven() {
            state.looked.set(now);
        }
        if !sleep.is_driven() {
            self.fire_timers(now, OWNER_FIRST);
        }
        if now - state.looked.get() >= BETWEEN_LOOKS {
            self.look_at_sockets();
        }
    }

    /// A look that comes before a search, and saves it and a halt. Returns whether it woke anything.
    #[inline]
    pub(super) fn look_if_events_are_expected(&self) -> bool {
        if self.driving.expects_events.get() {
            // Tasks that wait in another's queue are older than any event.
            self.driving
                .expects_events
                .set(self.shared.queued_work().is_none() && self.look_at_sockets());
            self.note_served(self.driving.expects_events.get());
        }
        self.driving.expects_events.get()
    }

    /// Wakes what a halt that took so long has brought.
    #[inline]
    pub(super) fn serve_after_halt(&self, now: Instant, halted: Duration) {
        if self.shared.sleep.is_driver_in_use() {
            let (has_timers, has_events) =
                (self.fire_timers(now, Duration::ZERO), self.wake_waiters());
            self.driving.expects_events.set(has_events && halted < AT_ONCE);
            self.note_served(has_timers || has_events);
        }
    }

    fn note_served(&self, is_served: bool) {
        if is_served {
            self.shared.driver.served.fetch_add(1, Relaxed);
        }
    }

    /// If so, the next work will most likely come from there too, and spinning would not find it.
    pub(super) fn has_driver_served(&self) -> bool {
        self.shared.driver.served.load(Relaxed) != self.driving.served.get()
    }

    /// Those of other processors must be late by `grace`.
    fn fire_timers(&self, now: Instant, grace: Duration) -> bool {
        let (driver, mut wakers) = (&self.shared.driver, self.driving.timers.take());
        let now_ns = driver.ns_of(now);
        for (index, timers) in driver.timers.iter().enumerate() {
            let grace_ns = if index == self.home.index { 0 } else { nanoseconds(grace) };
            if timers.earliest_ns().saturating_add(grace_ns) <= now_ns {
                timers.fire(now_ns, &mut wakers);
            }
        }
        let fired = wakers.len();
        self.remote.counters.add(Counter::TimersFired, fired as u64);
        wakers.drain(..).for_each(wake_quietly);
        wakers.shrink_to(1024);
        self.driving.timers.set(wakers);
        fired > 0
    }

    #[inline(never)]
    fn look_at_sockets(&self) -> bool {
        let Some(poller) = self.shared.driver.reactor().and_then(Reactor::poller) else {
            return false;
        };
        self.take_events(poller, Some(Duration::ZERO));
        self.wake_waiters()
    }

    fn take_events(&self, poller: Poller<'_>, limit: Option<Duration>) {
        let mut waiters = self.driving.waiters.take();
        let events = poller.poll(limit, &mut waiters);
        self.driving.waiters.set(waiters);
        self.driving.has_looked.set(true);
        self.remote.counters.add(Counter::IoEvents, events);
        self.remote.counters.count_try(Route::IO_DRAIN, events > 0);
    }

    fn wake_waiters(&self) -> bool {
        let mut waiters = self.driving.waiters.take();
        let has_any = !waiters.is_empty();
        for Waiter { waker, worker } in waiters.drain(..) {
            let other = worker
                .filter(|&it| it != self.index())
                .map(|it| &self.shared.remotes[usize::from(it)]);
            if other.is_some_and(|it| it.activity.is_asked_to_yield()) {
                self.remote.counters.count(Counter::IoHelped);
            }
            wake_quietly(waker);
        }
        self.driving.waiters.set(waiters);
        has_any
    }
}

impl DriverHooks for Worker<'_> {
    fn is_flowing(&self) -> bool {
        let served = self.shared.driver.served.load(Relaxed);
        self.driving.served.replace(served) != served
    }

    fn next_timer(&self) -> Option<Instant> {
        self.shared.driver.next_timer()
    }

    fn claim_poller(&self) -> Result<Option<impl FnOnce(Option<Duration>)>, PollerTaken> {
        let poller =
            self.shared.driver.reactor().map(|it| it.poller().ok_or(PollerTaken)).transpose()?;
        Ok(poller.map(|poller| {
            move |limit| {
                self.remote.counters.count(Counter::IoSleeps);
                self.take_events(poller, limit);
            }
        }))
    }
}
