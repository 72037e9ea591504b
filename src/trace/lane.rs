//! One worker's part of a trace, or that of all other threads together.
//!
//! Note "Loss": a trace stays valid whatever is dropped. A thread's run is kept only if its creation
//! was, and that is tried again at each run. A stop is kept exactly if its run was, and so has a slot
//! in reserve. Each is in its buffer before the task can reach another thread.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sparktop_model::trace::event::{SparkCounts, status};

use super::buffer::MarkProducer;
use super::clock::Clock;
use super::cpu_wait;
use super::folding::{Folding, Tuning};
use super::mark::{Mark, ThreadKind};
use crate::stats::site::{CallSite, SiteId};

/// Spark counters are written once in so many folds' time, which makes 2 ms.
const FOLDS_PER_COUNTERS: u64 = 100;
/// The same for asking about waits for a CPU, which makes 200 µs. So one is placed to within that.
const FOLDS_PER_WAIT_CHECK: u64 = 10;

/// The id of a thread of the trace, or 0 if it is not traced. Any thread may hold it in turn.
#[derive(Debug, Default)]
pub(crate) struct ThreadId(AtomicU32);

impl ThreadId {
    /// Set while its creation has not been written.
    const UNBORN: u32 = 1 << 31;

    #[inline]
    pub(crate) fn get(&self) -> Option<u32> {
        Some(self.0.load(Relaxed)).filter(|id| (1..Self::UNBORN).contains(id))
    }
}

/// A thread of the trace that a worker has in hand.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    thread: u32,
    is_born: bool,
    is_written: bool,
}

pub(crate) struct Lane {
    clock: Clock,
    buffer: MarkProducer,
    folding: Folding,
    running: Option<Running>,
    /// Whether the latest stop was written.
    has_stop: bool,
    is_halted: bool,
    /// Whether the worker has had tasks at hand, and no new ones from elsewhere, since that stop.
    may_follow_on: bool,
    arrivals: u64,
    ids: Range<u32>,
    /// The ticks of the latest join or mark, and those at which spark counters are next due.
    latest: u64,
    counters_due: u64,
    counters_every: u64,
    counts: Option<SparkCounts>,
    wait_check_due: u64,
    wait_check_every: u64,
    /// A loop may force one thunk again and again.
    needed_last: u32,
}

/// Ids are unique in the process, as a thunk can be sparked in one cluster and forced in another.
pub(super) fn fresh_ids(count: u32) -> Range<u32> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let first = NEXT.fetch_add(count, Relaxed) % (ThreadId::UNBORN - count - 1) + 1;
    first..first + count
}

impl Lane {
    pub(super) fn new(clock: Clock, buffer: MarkProducer, tuning: Tuning) -> Self {
        Self {
            clock,
            buffer,
            folding: Folding::new(tuning),
            running: None,
            has_stop: false,
            is_halted: false,
            may_follow_on: false,
            arrivals: 0,
            ids: 0..0,
            latest: 0,
            counters_due: 0,
            counters_every: tuning.longest_fold.saturating_mul(FOLDS_PER_COUNTERS),
            counts: None,
            wait_check_due: 0,
            wait_check_every: tuning.longest_fold.saturating_mul(FOLDS_PER_WAIT_CHECK),
            needed_last: 0,
        }
    }

    #[inline]
    pub(crate) fn fresh_id(&mut self) -> u32 {
        self.ids.next().unwrap_or_else(|| {
            self.ids = fresh_ids(100);
            self.fresh_id()
        })
    }

    /// Notes something that has no bearing on whether the trace is valid.
    #[inline]
    pub(crate) fn note(&mut self, mark: Mark) {
        let ticks = self.stamp(self.clock.ticks());
        self.buffer.push(ticks, mark);
    }

    /// The same, at the time of the mark before.
    #[inline(always)]
    pub(crate) fn add(&mut self, mark: Mark) {
        let ticks = self.stamp(self.latest);
        self.buffer.push(ticks, mark);
    }

    #[inline]
    fn stamp(&mut self, ticks: u64) -> u64 {
        if !self.folding.is_empty() {
            self.release_joins();
        }
        self.latest = self.checked(ticks);
        ticks
    }

    /// Each reading of the clock passes through here before it is used.
    #[inline(always)]
    fn checked(&mut self, ticks: u64) -> u64 {
        if ticks >= self.wait_check_due {
            self.note_cpu_wait(ticks);
        }
        ticks
    }

    #[cold]
    fn note_cpu_wait(&mut self, ticks: u64) {
        self.wait_check_due = ticks.saturating_add(self.wait_check_every);
        if let Some(ns) = cpu_wait::since_last_call_ns() {
            self.release_joins();
            self.buffer.push(ticks, Mark::CpuWait { ns });
        }
    }

    /// The following marks are those of another thread outside the cluster.
    pub(super) fn change_outsider(&mut self, outsider: u32) {
        self.latest = self.clock.ticks_in_order();
        self.buffer.push(self.latest, Mark::Outsider { outsider });
        self.note_cpu_wait(self.latest);
    }

    fn release_joins(&mut self) {
        for (ticks, mark) in self.folding.drain() {
            self.buffer.push(ticks, mark);
        }
    }

    #[inline]
    pub(crate) fn create(&mut self, id: &ThreadId, kind: ThreadKind, site: SiteId) {
        let (thread, ticks) = (self.fresh_id(), self.stamp(self.clock.ticks_of_cause()));
        let is_born = self.buffer.push(ticks, Mark::Create { thread, kind, site });
        id.0.store(if is_born { thread } else { thread | ThreadId::UNBORN }, Relaxed);
    }

    /// Says how many tasks have come from other threads so far, before a task that is at hand runs.
    #[inline]
    pub(crate) fn count_arrivals(&mut self, arrivals: u64) {
        self.may_follow_on &= std::mem::replace(&mut self.arrivals, arrivals) == arrivals;
    }

    /// The worker has no task at hand.
    pub(crate) fn search(&mut self) {
        self.may_follow_on = false;
    }

    /// A poll that follows on another begins when that stopped, which saves reading the clock. The
    /// task must have been here by then, or it could seem to run before it was woken.
    #[inline]
    pub(crate) fn run(&mut self, id: &ThreadId, kind: ThreadKind, site: SiteId, has_moved: bool) {
        let follows_on = std::mem::take(&mut self.may_follow_on) && kind == ThreadKind::Task;
        let ticks = self.stamp(if follows_on { self.latest } else { self.clock.ticks_in_order() });
        let id_bits = id.0.load(Relaxed);
        let (thread, mut is_born) = (id_bits & !ThreadId::UNBORN, id_bits < ThreadId::UNBORN);
        if !is_born && self.buffer.has_room_for(1) {
            is_born = self.buffer.push(ticks, Mark::Create { thread, kind, site });
            id.0.store(thread, Relaxed);
        }
        self.begin(thread, is_born, has_moved);
    }

    /// Creates and runs the thread of a spark that was taken `from` this capability's pool.
    pub(crate) fn run_spark(&mut self, site: SiteId, from: u16) {
        let (thread, ticks) = (self.fresh_id(), self.stamp(self.clock.ticks_in_order()));
        let create = Mark::Create { thread, kind: ThreadKind::Spark, site };
        // All three or none, since a spark's thread must not stop before it has had a spark.
        if self.buffer.has_room_for(3) {
            self.buffer.push(ticks, create);
            self.begin(thread, true, false);
            self.add(Mark::SparkConverted { from });
        } else {
            [create, Mark::SparkConverted { from }].iter().for_each(|it| self.buffer.lose(it));
            self.begin(thread, false, false);
        }
    }

    #[inline]
    fn begin(&mut self, thread: u32, is_born: bool, has_moved: bool) {
        let run = Mark::Run { thread, has_moved };
        if !is_born {
            self.buffer.lose(&run);
        }
        let is_written = is_born && self.buffer.push(self.latest, run);
        (self.running, self.needed_last) = (Some(Running { thread, is_born, is_written }), 0);
    }

    /// Stops the thread in hand, if there is one.
    #[inline]
    pub(crate) fn stop(&mut self, status: u16) -> Option<Running> {
        let running = self.running.take()?;
        let (ticks, stop) = (
            self.stamp(self.clock.ticks_of_cause()),
            Mark::Stop { thread: running.thread, status },
        );
        (self.has_stop, self.may_follow_on) = (running.is_written, true);
        if running.is_written {
            self.buffer.push_into_reserve(ticks, stop);
        } else {
            self.buffer.lose(&stop);
        }
        Some(running)
    }

    #[inline]
    pub(crate) fn finish(&mut self) {
        self.stop(status::FINISHED);
    }

    /// The task that has just stopped was woken before that.
    #[inline]
    pub(crate) fn requeue(&mut self, id: &ThreadId) {
        if let Some(thread) = id.get().filter(|_| self.has_stop) {
            self.add(Mark::Requeued { thread });
        }
    }

    pub(crate) fn halt(&mut self) {
        self.is_halted = true;
        self.note(Mark::Halt);
    }

    /// A halt that was called off in time has left no mark, and so needs none here.
    pub(crate) fn end_halt(&mut self) {
        if std::mem::take(&mut self.is_halted) {
            self.note(Mark::Rise);
        }
    }

    pub(crate) fn resume(&mut self, stopped: Running) {
        self.stamp(self.clock.ticks_in_order());
        self.begin(stopped.thread, stopped.is_born, false);
    }

    /// The thread in hand, or 0.
    #[inline]
    pub(crate) fn thread(&self) -> u32 {
        self.running.filter(|it| it.is_born).map_or(0, |it| it.thread)
    }

    #[inline]
    pub(crate) fn wake(&mut self, id: &ThreadId, on: u16) {
        let ticks = self.stamp(self.clock.ticks_in_order());
        match id.get() {
            Some(thread) => _ = self.buffer.push(ticks, Mark::Wake { thread, on }),
            None => self.buffer.lose(&Mark::Wake { thread: 0, on }),
        }
    }

    /// Notes that work of another thread is needed here, and has been done.
    pub(crate) fn note_in_order(&mut self, mark: Mark) {
        if let Mark::ThunkNeeded { thunk } = mark
            && std::mem::replace(&mut self.needed_last, thunk) == thunk
            && self.running.is_some()
        {
            return;
        }
        let ticks = self.stamp(self.clock.ticks_in_order());
        self.buffer.push(ticks, mark);
    }

    #[inline]
    pub(crate) fn fork(&mut self, site: CallSite) {
        let ticks = self.checked(self.clock.ticks());
        self.folding.fork(ticks, site);
    }

    #[inline]
    pub(crate) fn second_half(&mut self) {
        // It could have been stolen, and then would need for itself what the first half needed.
        self.needed_last = 0;
        let ticks = self.checked(self.clock.ticks());
        self.folding.second_half(ticks);
    }

    /// `thief` is the thread that ran the second half, or 0. See Note "Folding".
    #[inline]
    pub(crate) fn joined(&mut self, thief: u32) {
        if thief != 0 {
            return self.note_in_order(Mark::Joined { thief });
        }
        self.latest = self.checked(self.clock.ticks());
        match self.folding.fold(self.latest) {
            Some(false) => {}
            Some(true) => self.release_joins(),
            None => self.add(Mark::Joined { thief }),
        }
    }

    #[inline]
    pub(crate) fn are_counters_due(&self) -> bool {
        self.latest >= self.counters_due
    }

    /// Writes them if they have changed.
    pub(crate) fn counters(&mut self, counts: SparkCounts) {
        self.counters_due = self.latest.saturating_add(self.counters_every);
        if self.counts.replace(counts) != Some(counts) {
            self.note(Mark::Counters(Box::new(counts)));
        }
    }
}
