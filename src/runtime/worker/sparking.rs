//! A worker as the maker of sparks.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Worker;
use crate::runtime::context::{self, Context};
use crate::runtime::monitor::{Picked, SparkPicker, Stopwatch};
use crate::runtime::seat::Seat;
use crate::runtime::shared::Shared;
use crate::runtime::sleep::Work;
use crate::runtime::spark::halves::{Awaited, Forker, Host, scope, stop_hurrying};
use crate::runtime::spark::{CallSite, Ledger, ThunkSpark, fence};
use crate::stats::block::Count;
use crate::stats::catalogue::Counter;
use crate::stats::sparks::Fate;
use crate::trace::Mark;

pub(super) struct SparkState<'a> {
    pub(super) forker: &'a Forker<'a>,
    /// Whether we are counted among the workers that may be in a hurry.
    counted_as_hurrying: Cell<bool>,
    /// Joins that need no chores though they make their own fences, and the edition that says so.
    carefree: Cell<(u64, u64)>,
    picker: SparkPicker,
}

impl<'a> SparkState<'a> {
    pub(super) fn new(seat: &Seat, forker: &'a Forker<'a>) -> Self {
        seat.spark_samples.reserve();
        let picker = SparkPicker::new(seat.sparks_made());
        Self { forker, counted_as_hurrying: Cell::new(false), carefree: Cell::default(), picker }
    }
}

/// Finds the worker only when a join needs it, which one in a hurry rarely does.
pub(crate) struct CurrentWorker;

impl CurrentWorker {
    fn does(action: impl FnOnce(&Worker<'_>)) {
        context::with(|context| action(context.worker().expect("only workers fork")));
    }
}

impl Host for CurrentWorker {
    #[inline]
    fn announce_half(&self) {
        Self::does(|worker| {
            worker.shared.sleep.announce_fenced(Work::Spark, &worker.seat.counters)
        });
    }

    fn await_thief(&self, half: Awaited<'_>) {
        Self::does(|worker| worker.await_half(half));
    }

    fn half_pruned(&self) {
        Self::does(|worker| {
            worker.seat.counters.count(Counter::SparksPruned);
            worker.trace(|lane| lane.note(Mark::SparkEnded(Fate::Pruned)));
        });
    }
}

/// Notes whether the half of one join was stolen.
#[derive(Default)]
struct Watching {
    stolen: Cell<bool>,
}

impl Host for Watching {
    fn announce_half(&self) {
        CurrentWorker.announce_half();
    }

    fn await_thief(&self, half: Awaited<'_>) {
        self.stolen.set(true);
        CurrentWorker.await_thief(half);
    }

    fn half_pruned(&self) {
        CurrentWorker.half_pruned();
    }
}

impl Worker<'_> {
    #[inline]
    pub(crate) fn join<RA, RB: Send>(
        &self,
        site: CallSite,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        if self.lane.is_none() {
            self.join_untraced(site, a, b)
        } else {
            self.join_traced(site, a, b)
        }
    }

    /// A join that first does the chores which a hurry leaves out. See Note "Hurry".
    pub(super) fn join_untraced<RA, RB: Send>(
        &self,
        site: CallSite,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        let (carefree, edition) = self.sparks.carefree.get();
        if carefree > 0 && edition == self.shared.bulletin.edition() {
            self.sparks.carefree.set((carefree - 1, edition));
            // A recursion seldom prepares a join at just the moment when its deque is empty.
            self.sparks.forker.never_hurry();
            return self.sparks.forker.fork(&CurrentWorker, site, (a, b));
        }
        let (fits, picked) = self.prepare_join(site);
        let timed_b = || {
            let stopwatch = picked.map(|_| Stopwatch::start());
            (b(), stopwatch.map(|stopwatch| stopwatch.elapsed_ns()))
        };
        let watching = Watching::default();
        let (fate, (value_a, (value_b, size_ns))) = if fits {
            (Fate::Inlined, self.sparks.forker.fork(&watching, site, (a, timed_b)))
        } else {
            self.seat.counters.count(Counter::SparksOverflowed);
            (Fate::Overflowed, (a(), timed_b()))
        };
        // A thief records every half that it runs.
        if let Some(picked) = picked.filter(|_| !watching.stolen.get()) {
            self.seat.spark_samples.record(picked.sample(Some(fate), size_ns));
        }
        (value_a, value_b)
    }

    /// Returns whether the pool has room, and whether this join is a sample.
    #[inline(never)]
    fn prepare_join(&self, site: CallSite) -> (bool, Option<Picked>) {
        let (shared, sparks) = (self.shared, &self.sparks);
        shared.note_sparks_in_use();
        let room = sparks.forker.free_slots().min(self.seat.pool.room(self) as u64);
        let (picked, may_skip) = self.pick(site);
        // This join is the first of them.
        let need_no_chores = room.min(1 + may_skip);
        sparks.carefree.take();
        // A join in a hurry would go untraced.
        let may_hurry = shared.settings.membarrier && self.lane.is_none();
        if sparks.picker.sparks_are_dense() && may_hurry && fence::heavy_works() {
            // The fence after this join's push makes it known to every later last look.
            if !sparks.counted_as_hurrying.replace(true) {
                shared.hurrying.fetch_add(1, Relaxed);
            }
            sparks.forker.hurry(need_no_chores);
        } else {
            sparks.forker.never_hurry();
            sparks.carefree.set((need_no_chores.saturating_sub(1), shared.bulletin.edition()));
        }
        (room > 0, picked)
    }

    /// Whether the spark about to be made is a sample, and how many after it will not be.
    fn pick(&self, site: CallSite) -> (Option<Picked>, u64) {
        let edition = self.shared.bulletin.edition();
        let (weight, may_skip) = self.sparks.picker.pick(self.seat.sparks_made(), edition);
        (weight.map(|weight| Picked { site, weight, depth: scope::depth() }), may_skip)
    }

    /// Spares other workers the cost of fencing for us. For between pieces of work only.
    #[inline]
    pub(super) fn end_hurry(&self) {
        if self.sparks.counted_as_hurrying.take() {
            self.sparks.forker.never_hurry();
            self.shared.hurrying.fetch_sub(1, Release);
        }
    }
}

impl Ledger for Worker<'_> {
    fn created(&self) {
        self.seat.counters.count(Counter::SparksCreated);
        self.trace(|lane| lane.note(Mark::SparkCreated));
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.seat.counters.count(fate.counter());
        self.seat.sample_fate(spark, fate);
        self.trace(|lane| lane.note(Mark::SparkEnded(fate)));
    }
}

/// The ledger of threads that are no workers.
impl Ledger for Shared {
    fn created(&self) {
        self.outside.count(Counter::SparksCreated);
        self.trace(None, |lane| lane.note(Mark::SparkCreated));
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.outside.count(fate.counter());
        self.seats[0].sample_fate(spark, fate);
        self.trace(None, |lane| lane.note(Mark::SparkEnded(fate)));
    }
}

/// Puts a thunk's spark in the worker's own pool, or from `block_on` in a random processor's.
pub(crate) fn offer_thunk(context: Context<'_, '_>, make: impl FnOnce() -> ThunkSpark) {
    match context {
        Context::Worker(worker) => {
            let mut spark = make();
            if let (Some(picked), _) = worker.pick(spark.site) {
                spark.pick(picked);
            }
            // The room for halves is about to change.
            stop_hurrying();
            worker.sparks.carefree.take();
            worker.trace(|lane| spark.trace_in(lane));
            offer(worker.shared, worker.seat, spark, worker, &worker.seat.counters);
            worker.trace_spark_counters(false);
        }
        Context::Visitor(handle) => {
            let (shared, mut spark) = (&*handle.home.shared, make());
            spark.pick(Picked { site: spark.site, weight: 1, depth: scope::depth() });
            let seat = &shared.seats[fastrand::usize(..shared.processors())];
            shared.trace(None, |lane| spark.trace_in(lane));
            offer(shared, seat, spark, shared, &shared.outside);
            seat.pool.halves.interrupt();
        }
        Context::Outside | Context::Reaper(_) => {}
    }
}

fn offer(
    shared: &Shared,
    seat: &Seat,
    spark: ThunkSpark,
    ledger: &impl Ledger,
    counters: &impl Count,
) {
    shared.note_sparks_in_use();
    counters.count(Counter::SparksThunks);
    if spark.death().is_some() {
        ledger.ended(&spark, Fate::Dud);
    } else if seat.pool.offer(spark, ledger) {
        shared.sleep.announce(Work::Spark, counters);
    }
}
