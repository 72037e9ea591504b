//! A worker as the maker of sparks.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use super::Worker;
use crate::runtime::context::Context;
use crate::runtime::monitor::{Picked, SparkPicker, Stopwatch};
use crate::runtime::seat::Seat;
use crate::runtime::shared::Shared;
use crate::runtime::sleep::Work;
use crate::runtime::spark::halves::{Awaited, Forker, Host, scope};
use crate::runtime::spark::{self, CallSite, Ledger, ThunkSpark};
use crate::stats::block::{Block, Count};
use crate::stats::catalogue::Counter;
use crate::stats::sparks::Fate;

pub(crate) struct SparkState<'a> {
    pub(crate) forker: Forker<'a>,
    counters: &'a Block,
    hurry_until: &'a AtomicU64,
    /// Whether we are counted among the workers that may offer halves without a fence.
    is_forking: Cell<bool>,
    picker: SparkPicker,
}

impl<'a> SparkState<'a> {
    pub(super) fn new(seat: &'a Seat) -> Self {
        seat.spark_samples.reserve();
        seat.interrupt_joins();
        Self {
            forker: seat.pool.halves.owner(&seat.counters),
            counters: &seat.counters,
            hurry_until: &seat.hurry_until,
            is_forking: Cell::new(false),
            picker: SparkPicker::new(),
        }
    }

    /// Whether the next join may skip [`Worker::join`].
    #[inline]
    pub(crate) fn may_hurry(&self) -> bool {
        self.counters.get(Counter::SparksCreated) < self.hurry_until.load(Relaxed)
    }
}

impl Host for Worker<'_> {
    #[inline]
    fn announce_half(&self) {
        self.shared.sleep.announce_spark_after_fence(&self.seat.counters);
    }

    fn await_thief(&self, half: Awaited<'_>) {
        self.await_half(half);
    }
}

/// A worker's part in a join that it has picked as a sample.
struct Watching<'a, 'w> {
    worker: &'a Worker<'w>,
    fate: Cell<Option<Fate>>,
}

impl Host for Watching<'_, '_> {
    fn announce_half(&self) {
        self.worker.announce_half();
    }

    fn await_thief(&self, half: Awaited<'_>) {
        // The thief records every half that it runs.
        self.fate.set(None);
        self.worker.await_half(half);
    }
}

impl Worker<'_> {
    /// A join that first does the chores which the fast path leaves out.
    pub(crate) fn join<RA, RB: Send>(
        &self,
        site: CallSite,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        let picked = self.prepare_join(site);
        let timed_b = || {
            let stopwatch = picked.map(|_| Stopwatch::start());
            (b(), stopwatch.map(|stopwatch| stopwatch.elapsed_ns()))
        };
        let host = Watching { worker: self, fate: Cell::new(Some(Fate::Inlined)) };
        let (value_a, (value_b, size_ns)) =
            self.sparks.forker.fork(&host, site, (a, timed_b), |a, b| {
                self.seat.counters.count(Counter::SparksOverflowed);
                host.fate.set(Some(Fate::Overflowed));
                (a(), b())
            });
        if let (Some(picked), fate @ Some(_)) = (picked, host.fate.get()) {
            self.seat.spark_samples.record(picked.sample(fate, size_ns));
        }
        (value_a, value_b)
    }

    #[inline(never)]
    fn prepare_join(&self, site: CallSite) -> Option<Picked> {
        let (shared, sparks) = (self.shared, &self.sparks);
        if !sparks.is_forking.replace(true) {
            shared.note_sparks_in_use();
            shared.forking.fetch_add(1, Relaxed);
            // From here on, every last look knows that it has to fence for us.
            fence(Ordering::SeqCst);
        }
        sparks.forker.set_fences(!(shared.settings.membarrier && spark::fence::heavy_works()));
        sparks.forker.allow(self.seat.pool.room_for_halves(self));
        let (picked, may_skip) = self.pick(site);
        // One more for this join itself.
        sparks
            .hurry_until
            .store(sparks.counters.get(Counter::SparksCreated) + 1 + may_skip, Relaxed);
        picked
    }

    /// Whether the spark about to be made is a sample, and how many after it will not be.
    fn pick(&self, site: CallSite) -> (Option<Picked>, u64) {
        let made = Counter::SPARK_CALLS.iter().map(|&it| self.seat.counters.get(it)).sum();
        let (weight, may_skip) = self.sparks.picker.pick(made, self.shared.bulletin.edition());
        (weight.map(|weight| Picked { site, weight, depth: scope::depth() }), may_skip)
    }

    /// Spares other workers the cost of fencing for us. For between pieces of work only.
    #[inline]
    pub(super) fn stop_forking(&self) {
        if self.sparks.is_forking.take() {
            self.seat.interrupt_joins();
            self.shared.forking.fetch_sub(1, Ordering::Release);
        }
    }
}

impl Ledger for Worker<'_> {
    fn created(&self) {
        self.seat.counters.count(Counter::SparksCreated);
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.seat.counters.count(fate.counter());
        self.seat.sample_fate(spark, fate);
    }
}

/// The ledger of threads that are no workers.
impl Ledger for Shared {
    fn created(&self) {
        self.outside.count(Counter::SparksCreated);
    }

    fn ended(&self, spark: &ThunkSpark, fate: Fate) {
        self.outside.count(fate.counter());
        self.seats[0].sample_fate(spark, fate);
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
            offer(worker.shared, worker.seat, spark, worker, &worker.seat.counters);
        }
        Context::Visitor(handle) => {
            let (shared, mut spark) = (&*handle.home.shared, make());
            spark.pick(Picked { site: spark.site, weight: 1, depth: scope::depth() });
            let seat = &shared.seats[fastrand::usize(..shared.processors())];
            offer(shared, seat, spark, shared, &shared.outside);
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
    // The room for halves has changed.
    seat.interrupt_joins();
}
