//! A worker as the one who serves timers and sockets. See Note "Driver".

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::{Duration, Instant};

use sparktop_model::catalogue::{Counter, Route};
use sparktop_model::units::nanoseconds;

use super::Worker;
use super::search::SPIN;
use crate::runtime::driver::{MOST_EVENTS, Poller, Reactor, Waiter, wake_quietly};
use crate::runtime::queue::QueuePosition;
use crate::runtime::sleep::{DriverHooks, PollerTaken};
use crate::stats::block::Count;

/// A busy worker checks the timers every so many polls, and fits their number to this.
const BETWEEN_CHECKS: Duration = Duration::from_micros(125);
/// How long it goes without a look at the sockets. With more looks its queue would never run
/// out, and it would not steal the older tasks of a processor that has lost its CPU.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
/// It then looks up to so many times, for as long as events may be left.
const MOST_LOOKS: usize = 40;
const LONGEST_STRIDE: u32 = 128;
/// For so long a busy worker leaves a timer to its own processor, which has the task's data in cache.
const OWNER_FIRST: Duration = Duration::from_micros(500);
/// A halt that ends so soon with events was not needed, nor one that ends with so many.
const AT_ONCE: Duration = Duration::from_micros(5);
const MANY_EVENTS: usize = 8;

pub(super) struct DriverState {
    polls_left: Cell<u32>,
    stride: Cell<u32>,
    clock_read: Cell<Instant>,
    /// The clock's first reading after our latest look, unless we have looked since.
    looked: Cell<Instant>,
    has_looked: Cell<bool>,
    /// Whether events have lately been there as soon as our queue ran out.
    expects_events: Cell<bool>,
    /// Another processor's queue, as it was when ours last ran out.
    other_queue: Cell<Option<(usize, QueuePosition)>>,
    /// The driver's `served` at our last halt.
    served: Cell<u64>,
    /// Both are empty between looks, and kept for their room.
    waiters: Cell<Vec<Waiter>>,
    timers: Cell<Vec<Waker>>,
}

impl DriverState {
    pub(super) fn new(started: Instant) -> Self {
        let (polls_left, has_looked, expects_events, other_queue, served, waiters, timers) =
            Default::default();
        let (stride, clock_read, looked) = (Cell::new(1), Cell::new(started), Cell::new(started));
        Self {
            polls_left,
            stride,
            clock_read,
            looked,
            has_looked,
            expects_events,
            other_queue,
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
            for _ in 0..MOST_LOOKS {
                let events =
                    self.poller().map_or(0, |it| self.take_events(it, Some(Duration::ZERO)));
                self.wake_waiters();
                // One place may have gone to the poller's own interrupt.
                if events + 1 < MOST_EVENTS as u64 {
                    break;
                }
            }
        }
    }

    /// A look that comes before a search, and saves it and a halt. Returns whether it woke anything.
    #[inline]
    pub(super) fn look_if_events_are_expected(&self) -> bool {
        if self.driving.expects_events.get() {
            self.driving.expects_events.set(!self.is_another_behind() && self.look_at_sockets());
            self.note_served(self.driving.expects_events.get());
        }
        self.driving.expects_events.get()
    }

    /// Whether a task has waited in another's queue since ours last ran out. It is older than the events.
    fn is_another_behind(&self) -> bool {
        let queues = &self.shared.queues;
        let first = self.random_below(queues.len());
        let next = (first..queues.len()).chain(0..first).find(|&it| !queues[it].is_empty());
        let earlier = self.driving.other_queue.replace(next.map(|it| (it, queues[it].mark())));
        earlier.is_some_and(|(index, mark)| queues[index].waiting_since(mark).is_some())
    }

    /// Wakes what a halt that took so long has brought.
    #[inline]
    pub(super) fn serve_after_halt(&self, now: Instant, halted: Duration) {
        if self.shared.sleep.is_driver_in_use() {
            let (has_timers, woken) = (self.fire_timers(now, Duration::ZERO), self.wake_waiters());
            self.driving
                .expects_events
                .set(woken >= if halted < AT_ONCE { 1 } else { MANY_EVENTS });
            self.note_served(has_timers || woken > 0);
        }
    }

    /// To wake a thread in `block_on` leaves no task to run, and must not make anybody leave the driver.
    fn note_served(&self, has_woken: bool) {
        let has_own_task = || self.own.as_ref().is_some_and(|own| !own.queue().is_empty());
        if has_woken && (has_own_task() || self.shared.queued_work().is_some()) {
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

    fn poller(&self) -> Option<Poller<'_>> {
        self.shared.driver.reactor().and_then(Reactor::poller)
    }

    /// Waits for another worker's look, which is over sooner than a halt and a wake would be.
    #[inline(never)]
    fn look_at_sockets(&self) -> bool {
        let mut since = None;
        loop {
            if let Some(poller) = self.poller() {
                self.take_events(poller, Some(Duration::ZERO));
                return self.wake_waiters() > 0;
            }
            if self.shared.sleep.is_driven()
                || since.get_or_insert_with(Instant::now).elapsed() >= SPIN
            {
                return false;
            }
            std::hint::spin_loop();
        }
    }

    fn take_events(&self, poller: Poller<'_>, limit: Option<Duration>) -> u64 {
        let mut waiters = self.driving.waiters.take();
        let events = poller.poll(limit, &mut waiters);
        self.driving.waiters.set(waiters);
        self.driving.has_looked.set(true);
        self.remote.counters.add(Counter::IoEvents, events);
        self.remote.counters.count_try(Route::IO_DRAIN, events > 0);
        events
    }

    /// Returns their number.
    fn wake_waiters(&self) -> usize {
        let mut waiters = self.driving.waiters.take();
        let count = waiters.len();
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
        count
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
