//! Putting idle workers to sleep without losing a wake-up.
//!
//! Note "Sleep": a worker is *busy*, *searching*, in *bed* (about to sleep, or asleep) or *waking*.
//! The invariant: while a task is queued and a worker is in bed, some worker is searching, waking
//! or dozing, and will look at that queue again.
//!
//! - A pusher queues its task, **fences**, and reads the census. It wakes a sleeper unless somebody
//!   is already searching or waking.
//! - A searcher that gives up moves itself to bed in the census, **fences**, and takes a last look
//!   at every queue.
//! - The last searcher to find work leaves the census, **fences**, and looks at every queue too.
//!   Pushers may have counted on it, so it wakes a sleeper if anything is left.
//!
//! The losing order would be: the pusher reads a census that still shows the searcher, and the
//! searcher's look misses the task. Both fences are `SeqCst`, so one comes first. If the pusher's
//! does, the look sees the task. If the searcher's does, the pusher sees that it has gone. With
//! weaker fences each side's read may pass its own write, and loom finds the lost wake-up.
//!
//! A *doze* is a sleep with a short time limit. A searcher dozes when it has seen a processor pass
//! lone tasks or sparks to itself faster than they are worth stealing. Pushing such a task wakes
//! nobody while somebody dozes, which spares two tasks that wake each other a system call per turn.
//! The task is still taken within the time limit if its processor blocks. A private slot, as in
//! Tokio, would be as fast, but would strand it.
//!
//! Note "Requeue": a processor that puts the task it has just polled back on its ring, and then
//! pops that ring, needs no fence and wakes nobody. Either it pops the same task, or it pops an
//! older one. That one was announced, so a searcher answers for the queue until it sees it empty.
//! To see the older task gone it must read the head that our pop wrote, and then it sees our push.

mod census;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;

use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use self::census::{Census, IN_BED, SEARCHING, WAKING};
pub(crate) use self::census::{Rest, Work};
use super::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use super::sync::atomic::{AtomicU64, fence};
use super::sync::{Condvar, Mutex, MutexGuard};
use crate::lock::Unpoisoned;
use crate::stats::block::Count;
use crate::stats::catalogue::Counter;

/// How a halt ended. The worker is searching again in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rising {
    /// It never slept.
    Cancelled,
    Woken,
    TimedOut,
}

/// What the sleeping side does at the steps of a halt.
pub(crate) trait Sleeper {
    /// The last look: whether there is a reason not to sleep.
    fn sees_work(&self, rest: Rest) -> bool;
    /// Called after a last look that saw nothing.
    fn falls_asleep(&self);
    /// Called by the first worker to rise after [`Sleep::pause_ticks_if_in_bed`].
    fn resumes_ticks(&self);
}

pub(crate) struct Sleep {
    census: CachePadded<AtomicU64>,
    dormitory: CachePadded<Mutex<Dormitory>>,
    /// One per worker, all used with the dormitory's lock.
    bells: Box<[Condvar]>,
}

struct Dormitory {
    /// The latest arrival is woken first: its cache is warmest, and the others sleep on.
    beds: Vec<Bed>,
    ticks_paused: bool,
    closed: bool,
}

struct Bed {
    worker: usize,
    /// Its share of the census.
    entry: u64,
    asleep: bool,
}

impl Dormitory {
    fn position(&self, worker: usize) -> Option<usize> {
        self.beds.iter().rposition(|bed| bed.worker == worker)
    }
}

impl Sleep {
    pub(crate) fn new(workers: usize) -> Self {
        let dormitory =
            Dormitory { beds: Vec::with_capacity(workers), ticks_paused: false, closed: false };
        Self {
            census: CachePadded::new(AtomicU64::new(0)),
            dormitory: CachePadded::new(Mutex::new(dormitory)),
            bells: (0..workers).map(|_| Condvar::new()).collect(),
        }
    }

    /// Makes sure that somebody will see the work that the caller has just queued.
    #[inline]
    pub(crate) fn announce(&self, work: Work, counters: &impl Count) {
        store_load_fence();
        self.announce_fenced(work, counters);
    }

    /// The same, for a caller that has made the fence itself.
    #[inline]
    pub(crate) fn announce_fenced(&self, work: Work, counters: &impl Count) {
        let census = Census(self.census.load(Relaxed));
        if census.leaves_uncovered(work) {
            self.wake_one(work, counters);
        } else if census.any(WAKING) {
            counters.count(Counter::SleepSeen);
        }
    }

    #[cold]
    fn wake_one(&self, work: Work, counters: &impl Count) {
        let mut dormitory = self.dormitory.lock().unpoisoned();
        let census = Census(self.census.load(Relaxed));
        if !census.leaves_uncovered(work) {
            if census.any(WAKING) {
                counters.count(Counter::SleepSeen);
            }
            return;
        }
        let preferred = match work {
            Work::For(processor) => dormitory.position(processor),
            Work::Lone | Work::Any | Work::Spark => None,
        };
        let latest = || dormitory.beds.iter().rposition(|bed| Census(bed.entry).any(work.takers()));
        let Some(position) = preferred.or_else(latest) else { return };
        let bed = dormitory.beds.remove(position);
        self.shift(bed.entry, WAKING);
        counters.count(if bed.asleep { Counter::SleepWakes } else { Counter::SleepEarly });
        drop(dormitory);
        if bed.asleep {
            self.bells[bed.worker].notify_one();
        }
    }

    /// A busy worker has run out of work.
    pub(crate) fn begin_search(&self) {
        self.shift(0, SEARCHING);
    }

    pub(crate) fn searchers(&self) -> usize {
        Census(self.census.load(Relaxed)).of(SEARCHING)
    }

    pub(crate) fn idle_workers(&self) -> usize {
        let census = Census(self.census.load(Relaxed));
        census.of(SEARCHING) + census.of(WAKING) + census.of(IN_BED)
    }

    /// A searcher has found work, or leaves for good. `work_left` looks at every queue, its own
    /// included: a last look can miss a batch that is on its way there.
    pub(crate) fn end_search(
        &self,
        work_left: impl FnOnce() -> Option<Work>,
        counters: &impl Count,
    ) {
        if self.shift(SEARCHING, 0).leaves_uncovered(Work::Any) {
            store_load_fence();
            if let Some(work) = work_left() {
                self.announce(work, counters);
            }
        }
    }

    /// A searcher gives up, and sleeps unless its last look finds work.
    pub(crate) fn halt(&self, worker: usize, rest: Rest, sleeper: &impl Sleeper) -> Rising {
        let entry = rest.entry();
        {
            let mut dormitory = self.dormitory.lock().unpoisoned();
            dormitory.beds.push(Bed { worker, entry, asleep: false });
            self.shift(SEARCHING, entry);
        }
        store_load_fence();
        let sees_work = sleeper.sees_work(rest);
        if !sees_work {
            sleeper.falls_asleep();
        }

        let mut dormitory = self.dormitory.lock().unpoisoned();
        let mut rising = Rising::Cancelled;
        if let Some(position) = dormitory.position(worker).filter(|_| !sees_work) {
            dormitory.beds[position].asleep = true;
            (dormitory, rising) = self.wait(dormitory, worker, rest);
        }
        // A waker takes the bed away; otherwise we do.
        let from =
            dormitory.position(worker).map_or(WAKING, |own| dormitory.beds.remove(own).entry);
        self.shift(from, SEARCHING);
        let ticks_paused = std::mem::take(&mut dormitory.ticks_paused);
        drop(dormitory);
        if ticks_paused {
            sleeper.resumes_ticks();
        }
        rising
    }

    fn wait<'a>(
        &self,
        mut dormitory: MutexGuard<'a, Dormitory>,
        worker: usize,
        rest: Rest,
    ) -> (MutexGuard<'a, Dormitory>, Rising) {
        let deadline = match rest {
            Rest::UntilWoken => None,
            Rest::AtMost(limit) | Rest::Doze(limit) => Some(Instant::now() + limit),
        };
        let bell = &self.bells[worker];
        while !dormitory.closed && dormitory.position(worker).is_some() {
            dormitory = match deadline.map(|it| it.saturating_duration_since(Instant::now())) {
                None => bell.wait(dormitory).unpoisoned(),
                Some(Duration::ZERO) => return (dormitory, Rising::TimedOut),
                Some(left) => bell.wait_timeout(dormitory, left).unpoisoned().0,
            };
        }
        (dormitory, Rising::Woken)
    }

    /// Lets the timer stop ticking if this many workers are in bed. The first to rise restarts it.
    pub(crate) fn pause_ticks_if_in_bed(&self, workers: usize) -> bool {
        let mut dormitory = self.dormitory.lock().unpoisoned();
        dormitory.ticks_paused = dormitory.beds.len() == workers;
        dormitory.ticks_paused
    }

    /// Wakes everyone, and lets nobody sleep again.
    pub(crate) fn close(&self) {
        self.dormitory.lock().unpoisoned().closed = true;
        self.bells.iter().for_each(Condvar::notify_one);
    }

    /// Moves one worker between fields of the census, and returns the new census.
    fn shift(&self, from: u64, to: u64) -> Census {
        let change = to.wrapping_sub(from);
        // A thief that leaves the search to us has stolen a batch, which we must be able to see.
        Census(self.census.fetch_add(change, AcqRel).wrapping_add(change))
    }
}

/// The fence of Note "Sleep".
#[inline]
fn store_load_fence() {
    #[cfg(all(test, sparktop_loom))]
    if loom_tests::fence_is_weakened() {
        return fence(AcqRel);
    }
    fence(SeqCst);
}
