//! A worker as the maker of sparks.

use std::cell::Cell;

use sparktop_model::catalogue::Counter;
use sparktop_model::sparks::Fate;

use super::Worker;
use crate::runtime::context::{self, Context};
use crate::runtime::fence;
use crate::runtime::monitor::{Picked, SparkPicker, Stopwatch};
use crate::runtime::remote::Remote;
use crate::runtime::shared::Shared;
use crate::runtime::sleep::Work;
use crate::runtime::spark::halves::{Awaited, Forker, Host, leave_fast_path, scope};
use crate::runtime::spark::{CallSite, FateRecorder, ThunkSpark};
use crate::stats::block::Count;
use crate::trace::Mark;

pub(super) struct SparkState<'a> {
    pub(super) forker: &'a Forker<'a>,
    /// How many fenced joins may skip the slow-path checks, while the notices are of this generation.
    unchecked_joins_left: Cell<(u64, u64)>,
    picker: SparkPicker,
}

impl<'a> SparkState<'a> {
    pub(super) fn new(remote: &Remote, forker: &'a Forker<'a>) -> Self {
        remote.spark_samples.reserve();
        let picker = SparkPicker::new(remote.sparks_made());
        Self { forker, unchecked_joins_left: Cell::default(), picker }
    }
}

/// Finds the worker only when a join needs it, which an unfenced one rarely does.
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
            worker.shared.sleep.announce_fenced(Work::Spark, &worker.remote.counters)
        });
    }

    fn await_thief(&self, half: Awaited<'_>) {
        Self::does(|worker| worker.await_half(half));
    }

    fn half_pruned(&self) {
        Self::does(|worker| {
            worker.remote.counters.count(Counter::SparksPruned);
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
        self.remote.activity.note_fork();
        if self.lane.is_none() {
            self.join_untraced(site, a, b)
        } else {
            self.join_traced(site, a, b)
        }
    }

    /// A join that first makes the slow-path checks, unless it may skip them. See Note "Unfenced".
    pub(super) fn join_untraced<RA, RB: Send>(
        &self,
        site: CallSite,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        let (left, generation) = self.sparks.unchecked_joins_left.get();
        if left > 0 && generation == self.shared.notices.generation() {
            self.sparks.unchecked_joins_left.set((left - 1, generation));
            // A recursion seldom prepares a join at just the moment when its deque is empty.
            self.sparks.forker.require_fences();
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
            self.remote.counters.count(Counter::SparksOverflowed);
            (Fate::Overflowed, (a(), timed_b()))
        };
        // A thief records every half that it runs.
        if let Some(picked) = picked.filter(|_| !watching.stolen.get()) {
            self.remote.spark_samples.record(picked.sample(Some(fate), size_ns));
        }
        (value_a, value_b)
    }

    /// Returns whether the pool has room, and whether this join is a sample.
    #[inline(never)]
    fn prepare_join(&self, site: CallSite) -> (bool, Option<Picked>) {
        let (shared, sparks) = (self.shared, &self.sparks);
        shared.note_sparks_in_use();
        let room = sparks.forker.free_slots().min(self.remote.pool.room(self) as u64);
        let (picked, may_skip) = self.pick(site);
        // This join is the first of them.
        let unchecked = room.min(1 + may_skip);
        sparks.unchecked_joins_left.take();
        // An unfenced join would go untraced.
        let may_skip_fences = shared.settings.membarrier && self.lane.is_none();
        if sparks.picker.sparks_are_dense() && may_skip_fences && fence::heavy_works() {
            shared.unfenced_workers.enter(sparks.forker, unchecked);
        } else {
            sparks.forker.require_fences();
            sparks
                .unchecked_joins_left
                .set((unchecked.saturating_sub(1), shared.notices.generation()));
        }
        (room > 0, picked)
    }

    /// Whether the spark about to be made is a sample, and how many after it will not be.
    fn pick(&self, site: CallSite) -> (Option<Picked>, u64) {
        let generation = self.shared.notices.generation();
        let (weight, may_skip) = self.sparks.picker.pick(self.remote.sparks_made(), generation);
        (weight.map(|weight| Picked { site, weight, depth: scope::depth() }), may_skip)
    }

    /// Spares other workers the cost of fencing for us. For between pieces of work only.
    #[inline]
    pub(super) fn end_unfenced(&self) {
        self.shared.unfenced_workers.leave(self.sparks.forker);
    }
}

impl FateRecorder for Worker<'_> {
    fn created(&self) {
        self.remote.counters.count(Counter::SparksCreated);
        self.trace(|lane| lane.note(Mark::SparkCreated));
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.remote.counters.count(fate.counter());
        self.remote.sample_fate(spark, fate);
        self.trace(|lane| lane.note(Mark::SparkEnded(fate)));
    }
}

/// The recorder of threads that are no workers.
impl FateRecorder for Shared {
    fn created(&self) {
        self.outside.count(Counter::SparksCreated);
        self.trace(None, |lane| lane.note(Mark::SparkCreated));
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.outside.count(fate.counter());
        self.remotes[0].sample_fate(spark, fate);
        self.trace(None, |lane| lane.note(Mark::SparkEnded(fate)));
    }
}

/// Puts a thunk's spark in the worker's own pool, or from `block_on` in a random processor's.
pub(crate) fn offer_thunk(context: Context<'_, '_>, make: impl FnOnce() -> ThunkSpark) {
    match context {
        Context::Worker(worker) => {
            let mut spark = make();
            worker.remote.activity.note_fork();
            if let (Some(picked), _) = worker.pick(spark.site) {
                spark.pick(picked);
            }
            // The room for halves is about to change.
            leave_fast_path();
            worker.sparks.unchecked_joins_left.take();
            worker.trace(|lane| spark.trace_in(lane));
            offer(worker.shared, worker.remote, spark, worker, &worker.remote.counters);
            worker.trace_spark_counters(false);
        }
        Context::BlockOn(handle) => {
            let (shared, mut spark) = (&*handle.home.shared, make());
            spark.pick(Picked { site: spark.site, weight: 1, depth: scope::depth() });
            let remote = &shared.remotes[fastrand::usize(..shared.processors())];
            shared.trace(None, |lane| spark.trace_in(lane));
            offer(shared, remote, spark, shared, &shared.outside);
            remote.pool.halves.force_slow_path();
        }
        Context::Outside | Context::Reaper(_) => {}
    }
}

fn offer(
    shared: &Shared,
    remote: &Remote,
    spark: ThunkSpark,
    recorder: &impl FateRecorder,
    counters: &impl Count,
) {
    shared.note_sparks_in_use();
    counters.count(Counter::SparksThunks);
    if spark.death().is_some() {
        recorder.ended(&spark, Fate::Dud);
    } else if remote.pool.offer(spark, recorder) {
        shared.sleep.announce(Work::Spark, counters);
    }
}
