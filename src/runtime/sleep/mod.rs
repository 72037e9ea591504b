//! Putting idle workers to sleep without losing a wake-up.
//!
//! Note "Sleep": a worker is *busy*, *searching*, *parked* (about to sleep, or asleep) or *waking*.
//! The invariant: while a task is queued and a worker is parked, some worker is searching, waking
//! or in backoff, and will look at that queue again.
//!
//! - A pusher queues its task, **fences**, and reads the idle counts. It wakes a sleeper unless somebody
//!   is already searching or waking.
//! - A searcher that gives up moves itself to parked in the idle counts, **fences**, and takes a last look
//!   at every queue.
//! - The last searcher to find work leaves the idle counts, **fences**, and looks at every queue too.
//!   Pushers may have counted on it, so it wakes a sleeper if anything is left.
//!
//! The losing order would be: the pusher reads counts that still show the searcher, and the
//! searcher's look misses the task. Both fences are `SeqCst`, so one comes first. If the pusher's
//! does, the look sees the task. If the searcher's does, the pusher sees that it has gone. With
//! weaker fences each side's read may pass its own write, and loom finds the lost wake-up.
//!
//! A *backoff* is a sleep with a short time limit. A searcher backs off when it has seen a processor pass
//! lone tasks or sparks to itself faster than they are worth stealing. Pushing such a task wakes
//! nobody while somebody is in backoff, which spares two tasks that wake each other a system call per turn.
//! The task is still taken within the time limit if its processor blocks. A private slot, as in
//! Tokio, would be as fast, but would strand it.
//!
//! Note "Requeue": a processor that puts the task it has just polled back on its ring, and then
//! pops that ring, needs no fence and wakes nobody. Either it pops the same task, or it pops an
//! older one. That one was announced, so a searcher answers for the queue until it sees it empty.
//! To see the older task gone it must read the head that our pop wrote, and then it sees our push.
//!
//! Note "All busy": while nobody is idle there is nobody to wake, and the pusher's fence is a tenth of
//! a wake's cost. So a tick that finds nobody idle sets `ALL_BUSY`. A pusher makes a light fence (Note
//! "Asymmetric"), and is done if it then reads that bit and still nobody idle. A worker that begins to
//! search and finds the bit makes a heavy fence, and only then clears it. Either the heavy fence comes
//! first, and the pusher sees that worker and makes its own fence after all; or the light one does, and
//! every later look sees the task. The bit cannot be set again while that worker searches, and not
//! before the next tick, which bounds the number of heavy fences.

mod duty;
mod idle_counts;
#[cfg(all(test, sparktop_loom))]
pub(crate) mod loom_tests;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use sparktop_model::catalogue::Counter;

pub(crate) use self::duty::{DriverHooks, PollerTaken};
use self::idle_counts::{ALL_BUSY, DRIVER_IN_USE, DRIVING, IdleCounts, PARKED, SEARCHING, WAKING};
pub(crate) use self::idle_counts::{SleepKind, Work};
use super::fence;
use super::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use super::sync::atomic::{self, AtomicU64};
use super::sync::{Condvar, Mutex, MutexGuard};
use crate::lock::Unpoisoned;
use crate::stats::block::Count;

/// How a halt ended. The worker is searching again in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WakeReason {
    /// It never slept.
    Cancelled,
    Woken,
    TimedOut,
}

/// What the sleeping side does at the steps of a halt.
pub(crate) trait HaltHooks: DriverHooks {
    /// The last look: whether there is a reason not to sleep.
    fn sees_work(&self, kind: SleepKind) -> bool;
    /// Called after a last look that saw nothing.
    fn falls_asleep(&self);
    /// Called by the first worker to rise after [`Sleep::pause_ticks_if_parked`].
    fn resumes_ticks(&self);
}

pub(crate) struct Sleep {
    idle: CachePadded<AtomicU64>,
    sleepers: CachePadded<Mutex<Sleepers>>,
    /// One per worker, all used with the sleepers's lock.
    condvars: Box<[Condvar]>,
    /// Ends the present or the next sleep in the poller.
    interrupt_poller: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

struct Sleepers {
    /// The latest arrival is woken first: its cache is warmest, and the others sleep on.
    list: Vec<Sleeper>,
    ticks_paused: bool,
    closed: bool,
}

struct Sleeper {
    worker: usize,
    /// Its share of the idle counts.
    entry: u64,
    asleep: Option<AsleepIn>,
    /// What it will wake for, if it drives.
    next_timer: Option<Instant>,
}

#[derive(Clone, Copy)]
enum AsleepIn {
    Condvar,
    Poller,
}

impl Sleeper {
    fn drives(&self) -> bool {
        IdleCounts(self.entry).has(DRIVING)
    }
}

impl Sleepers {
    fn position(&self, worker: usize) -> Option<usize> {
        self.list.iter().rposition(|sleeper| sleeper.worker == worker)
    }
}

impl Sleep {
    pub(crate) fn new(workers: usize) -> Self {
        let sleepers =
            Sleepers { list: Vec::with_capacity(workers), ticks_paused: false, closed: false };
        Self {
            idle: CachePadded::new(AtomicU64::new(0)),
            sleepers: CachePadded::new(Mutex::new(sleepers)),
            condvars: (0..workers).map(|_| Condvar::new()).collect(),
            interrupt_poller: OnceLock::new(),
        }
    }

    /// Makes sure that somebody will see the work that the caller has just queued.
    #[inline]
    pub(crate) fn announce(&self, work: Work, counters: &impl Count) {
        fence::light();
        if !IdleCounts(self.idle.load(Relaxed)).spares_the_fence() {
            store_load_fence();
            self.announce_fenced(work, counters);
        }
    }

    /// Lets pushers go without fences until somebody is idle. The heavy fence must work. See Note "All busy".
    pub(crate) fn spare_fences_if_all_busy(&self) {
        let mark = |idle| (idle & !DRIVER_IN_USE == 0).then_some(idle | ALL_BUSY);
        let _ = self.idle.fetch_update(AcqRel, Relaxed, mark);
    }

    /// The same, for a caller that has made the fence itself.
    #[inline]
    pub(crate) fn announce_fenced(&self, work: Work, counters: &impl Count) {
        let idle = IdleCounts(self.idle.load(Relaxed));
        if idle.leaves_uncovered(work) {
            self.wake_one(work, counters);
        } else if idle.any(WAKING) {
            counters.count(Counter::SleepSeen);
        }
    }

    #[cold]
    fn wake_one(&self, work: Work, counters: &impl Count) {
        let sleepers = self.sleepers.lock().unpoisoned();
        let idle = IdleCounts(self.idle.load(Relaxed));
        if !idle.leaves_uncovered(work) {
            if idle.any(WAKING) && work != Work::Driver {
                counters.count(Counter::SleepSeen);
            }
            return;
        }
        let latest = |is_wanted: &dyn Fn(&Sleeper) -> bool| {
            sleepers
                .list
                .iter()
                .rposition(|it| IdleCounts(it.entry).any(work.takers()) && is_wanted(it))
        };
        // The one that drives would only have to wake another in its place.
        let position = latest(&|it| !it.drives() && work == Work::For(it.worker))
            .or_else(|| latest(&|it| !it.drives()))
            .or_else(|| latest(&|_| true));
        if let Some(position) = position {
            self.wake(sleepers, position, counters);
        }
    }

    fn wake(&self, mut sleepers: MutexGuard<'_, Sleepers>, position: usize, counters: &impl Count) {
        let sleeper = sleepers.list.remove(position);
        self.shift(sleeper.entry, WAKING);
        counters.count(if sleeper.asleep.is_some() {
            Counter::SleepWakes
        } else {
            Counter::SleepEarly
        });
        drop(sleepers);
        match sleeper.asleep {
            Some(AsleepIn::Condvar) => self.condvars[sleeper.worker].notify_one(),
            Some(AsleepIn::Poller) => {
                _ = self.interrupt_poller.get().inspect(|interrupt| interrupt())
            }
            None => {}
        }
    }

    /// To be called before anybody can claim the poller.
    pub(crate) fn set_poller_interrupt(&self, interrupt: impl Fn() + Send + Sync + 'static) {
        self.interrupt_poller.get_or_init(|| Box::new(interrupt));
    }

    /// Says that the driver has something to do by `due`: a timer, or its first socket. See Note "Driver".
    #[cold]
    pub(crate) fn announce_to_driver(&self, due: Instant, counters: &impl Count) {
        let sleepers = self.sleepers.lock().unpoisoned();
        let idle = IdleCounts(self.idle.fetch_or(DRIVER_IN_USE, AcqRel) | DRIVER_IN_USE);
        match sleepers.list.iter().position(Sleeper::drives) {
            Some(position) if sleepers.list[position].next_timer.is_none_or(|next| due < next) => {
                self.wake(sleepers, position, counters);
            }
            None if idle.leaves_uncovered(Work::Driver) => {
                drop(sleepers);
                self.wake_one(Work::Driver, counters);
            }
            _ => {}
        }
    }

    /// Whether a sleeper waits for timers and sockets, so that a busy worker need not look.
    #[inline]
    pub(crate) fn is_driven(&self) -> bool {
        IdleCounts(self.idle.load(Relaxed)).has(DRIVING)
    }

    /// Whether there has ever been a timer or a socket.
    #[inline]
    pub(crate) fn is_driver_in_use(&self) -> bool {
        IdleCounts(self.idle.load(Relaxed)).has(DRIVER_IN_USE)
    }

    /// A busy worker has run out of work.
    pub(crate) fn begin_search(&self) {
        if self.shift(0, SEARCHING).has(ALL_BUSY) {
            // If the call has been forbidden since, nothing else can stand for it, and the bit is never set again.
            let _ = fence::heavy();
            self.idle.fetch_and(!ALL_BUSY, AcqRel);
        }
    }

    pub(crate) fn searchers(&self) -> usize {
        IdleCounts(self.idle.load(Relaxed)).of(SEARCHING)
    }

    pub(crate) fn idle_workers(&self) -> usize {
        let idle = IdleCounts(self.idle.load(Relaxed));
        idle.of(SEARCHING) + idle.of(WAKING) + idle.of(PARKED)
    }

    /// A searcher has found work, or leaves for good. `work_left` looks at every queue, its own
    /// included: a last look can miss a batch that is on its way there.
    pub(crate) fn end_search(
        &self,
        work_left: impl FnOnce() -> Option<Work>,
        counters: &impl Count,
    ) {
        let idle = self.shift(SEARCHING, 0);
        if idle.leaves_uncovered(Work::Any) {
            store_load_fence();
            if let Some(work) = work_left() {
                self.announce(work, counters);
            }
            if idle.leaves_uncovered(Work::Driver) {
                self.wake_one(Work::Driver, counters);
            }
        }
    }

    /// A searcher gives up, and sleeps unless its last look finds work.
    pub(crate) fn halt(
        &self,
        worker: usize,
        (kind, is_back_idle): (SleepKind, bool),
        sleeper: &impl HaltHooks,
    ) -> WakeReason {
        let entry = kind.entry();
        {
            let mut sleepers = self.sleepers.lock().unpoisoned();
            sleepers.list.push(Sleeper { worker, entry, asleep: None, next_timer: None });
            self.shift(SEARCHING, entry);
        }
        store_load_fence();
        let sees_work = sleeper.sees_work(kind);
        if !sees_work {
            sleeper.falls_asleep();
        }

        let mut sleepers = self.sleepers.lock().unpoisoned();
        let mut reason = WakeReason::Cancelled;
        if let Some(position) = sleepers.position(worker).filter(|_| !sees_work) {
            (sleepers, reason) = self.wait(sleepers, position, (kind, is_back_idle), sleeper);
        }
        // A waker takes the sleeper away; otherwise we do.
        let from = sleepers.position(worker).map_or(WAKING, |own| sleepers.list.remove(own).entry);
        self.shift(from, SEARCHING);
        let ticks_paused = std::mem::take(&mut sleepers.ticks_paused);
        drop(sleepers);
        if ticks_paused {
            sleeper.resumes_ticks();
        }
        reason
    }

    fn wait<'a>(
        &'a self,
        mut sleepers: MutexGuard<'a, Sleepers>,
        position: usize,
        (kind, is_back_idle): (SleepKind, bool),
        driver: &impl DriverHooks,
    ) -> (MutexGuard<'a, Sleepers>, WakeReason) {
        let duty = duty::choose(IdleCounts(self.idle.load(Relaxed)), (kind, is_back_idle), driver);
        let sleeper = &mut sleepers.list[position];
        if duty.entry != 0 {
            self.shift(0, duty.entry);
        }
        (sleeper.entry, sleeper.next_timer) = (sleeper.entry + duty.entry, duty.next_timer);
        sleeper.asleep =
            Some(if duty.poller.is_some() { AsleepIn::Poller } else { AsleepIn::Condvar });
        let worker = sleeper.worker;
        let limit = [kind.limit(), duty.limit].into_iter().flatten().min();
        let own_deadline = kind.limit().map(|limit| Instant::now() + limit);
        if let Some(poller) = duty.poller.filter(|_| !sleepers.closed) {
            drop(sleepers);
            poller(limit);
            sleepers = self.sleepers.lock().unpoisoned();
        } else {
            let (condvar, deadline) =
                (&self.condvars[worker], limit.map(|limit| Instant::now() + limit));
            while !sleepers.closed && sleepers.position(worker).is_some() {
                sleepers = match deadline.map(|it| it.saturating_duration_since(Instant::now())) {
                    None => condvar.wait(sleepers).unpoisoned(),
                    Some(Duration::ZERO) => break,
                    Some(left) => condvar.wait_timeout(sleepers, left).unpoisoned().0,
                };
            }
        }
        let is_over = sleepers.position(worker).is_some()
            && own_deadline.is_some_and(|it| it <= Instant::now());
        (sleepers, if is_over { WakeReason::TimedOut } else { WakeReason::Woken })
    }

    /// Lets the timer stop ticking if this many workers are parked. The first to rise restarts it.
    pub(crate) fn pause_ticks_if_parked(&self, workers: usize) -> bool {
        let mut sleepers = self.sleepers.lock().unpoisoned();
        sleepers.ticks_paused = sleepers.list.len() == workers;
        sleepers.ticks_paused
    }

    /// Wakes everyone, and lets nobody sleep again.
    pub(crate) fn close(&self) {
        self.sleepers.lock().unpoisoned().closed = true;
        self.condvars.iter().for_each(Condvar::notify_one);
        self.interrupt_poller.get().inspect(|interrupt| interrupt());
    }

    /// Moves one worker between fields of the idle counts, and returns the new counts.
    fn shift(&self, from: u64, to: u64) -> IdleCounts {
        let change = to.wrapping_sub(from);
        // A thief that leaves the search to us has stolen a batch, which we must be able to see.
        IdleCounts(self.idle.fetch_add(change, AcqRel).wrapping_add(change))
    }
}

/// The fence of Note "Sleep".
#[inline]
fn store_load_fence() {
    #[cfg(all(test, sparktop_loom))]
    if super::sync::ModelledFence::Sleep.is_weakened() {
        return atomic::fence(AcqRel);
    }
    atomic::fence(SeqCst);
}
