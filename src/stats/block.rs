//! Live counter storage, and the order in which a tally reads it.
//!
//! Note "Counting": a block holds one cell per counter. Where one counter includes another, as
//! attempts include successes, its cell holds only the rest. So an event costs one increment, and the
//! part never exceeds the whole. Cells are written with `Release` and read with `Acquire`, endings
//! first: a tally that sees a task end also sees it spawned, on whichever thread that was.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use sparktop_model::catalogue::{Counter, Metric, Route};
use sparktop_model::values::Counters;

/// Somewhere to count events.
pub(crate) trait Count {
    fn add(&self, counter: Counter, amount: u64);

    #[inline]
    fn count(&self, counter: Counter) {
        self.add(counter, 1);
    }

    #[inline]
    fn count_try(&self, route: Route, succeeded: bool) {
        self.count(if succeeded { route.success } else { route.attempt });
    }
}

/// Counters with one writer each, which can add with a plain load and store.
pub(crate) struct CounterBlock(CachePadded<[AtomicU64; Counter::ALL.len()]>);

impl Default for CounterBlock {
    fn default() -> Self {
        Self(CachePadded::new(std::array::from_fn(|_| AtomicU64::new(0))))
    }
}

impl CounterBlock {
    #[inline]
    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.0[counter.index()].load(Acquire)
    }
}

impl Count for CounterBlock {
    #[inline]
    fn add(&self, counter: Counter, amount: u64) {
        let cell = &self.0[counter.index()];
        cell.store(cell.load(Relaxed) + amount, Release);
    }
}

/// Counters that any thread may add to.
#[derive(Default)]
pub(crate) struct SharedCounterBlock(CounterBlock);

impl SharedCounterBlock {
    pub(crate) fn block(&self) -> &CounterBlock {
        &self.0
    }
}

impl Count for SharedCounterBlock {
    #[inline]
    fn add(&self, counter: Counter, amount: u64) {
        self.0.0[counter.index()].fetch_add(amount, Release);
    }
}

/// Reads the event counters of all `blocks`. See Note "Counting".
pub(crate) fn read_blocks(blocks: &[&CounterBlock]) -> Vec<Counters> {
    // Times come from the timesheet and `os.*` from the kernel.
    let events = Counter::ALL.iter().filter(|&&it| {
        it < Counter::TimeBusy
            || it == Counter::PreemptBudget
            || (Counter::IoOpsStarted..=Counter::TimersCancelled).contains(&it)
    });
    let (endings, others): (Vec<Counter>, Vec<Counter>) = events.partition(|it| it.is_ending());
    let mut readings = vec![Counters::default(); blocks.len()];
    for pass in [endings, others] {
        for (block, reading) in blocks.iter().zip(&mut readings) {
            pass.iter().for_each(|&counter| reading.set(counter, block.get(counter)));
        }
    }
    for (whole, part) in Counter::ALL.iter().filter_map(|&it| Some((it, it.includes()?))) {
        for reading in &mut readings {
            reading.add(whole, reading.get(part).unwrap_or(0));
        }
    }
    readings
}

/// Tasks spawned and not ended, given each counter's `total`. It asks for the endings first.
pub(crate) fn tasks_alive(total: impl Fn(Counter) -> u64) -> u64 {
    let ended: u64 = Counter::TASK_ENDINGS.into_iter().map(&total).sum();
    total(Counter::TasksSpawned) - ended
}
