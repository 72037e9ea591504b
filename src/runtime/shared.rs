//! The state that all threads of one cluster share.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::Unparker;
use sparktop_model::catalogue::Counter;

use super::builder::Settings;
use super::driver::Driver;
use super::monitor::Monitor;
use super::queue::ReadyQueue;
use super::remote::Remote;
use super::sleep::{Sleep, Work};
use super::spark::{Installs, UnfencedWorkers};
use super::task::{BlockingPool, Registry, Task};
use super::worker::Worker;
use crate::fork::Origin;
use crate::stats::block::{self, Count, CounterBlock, SharedCounterBlock};
use crate::trace::Trace;

pub(crate) struct Shared {
    /// Tells this cluster from every other in the process, also from those that have ended.
    pub(crate) id: u64,
    pub(crate) origin: Origin,
    pub(crate) settings: Settings,
    pub(crate) started: Instant,
    pub(crate) notices: Notices,
    /// One per processor.
    pub(crate) queues: Box<[ReadyQueue<Task>]>,
    /// The processors', then those of the stand-ins.
    pub(crate) remotes: Box<[Remote]>,
    /// One per processor, and a last one for tasks that other threads spawn.
    pub(crate) registries: Box<[CachePadded<Registry>]>,
    pub(crate) installs: Installs,
    pub(crate) blocking: BlockingPool,
    pub(crate) driver: Driver,
    pub(crate) unfenced_workers: UnfencedWorkers,
    /// Until it is set, nobody spends time looking at the pools.
    sparks_in_use: AtomicBool,
    pub(crate) sleep: Sleep,
    pub(crate) outside: SharedCounterBlock,
    pub(crate) monitor: Monitor,
    pub(crate) trace: Option<Trace>,
    next_queue: CachePadded<AtomicUsize>,
}

impl Shared {
    pub(crate) fn new(settings: Settings, timer: Unparker, trace: Option<Trace>) -> Self {
        static CLUSTERS: AtomicU64 = AtomicU64::new(0);

        let started = trace.as_ref().map_or_else(Instant::now, Trace::origin);
        let processors = settings.processors;
        let workers = processors + settings.max_stand_ins;
        Self {
            id: CLUSTERS.fetch_add(1, Relaxed),
            origin: Origin::here(),
            started,
            notices: Notices::default(),
            queues: (0..processors).map(|_| ReadyQueue::new()).collect(),
            remotes: (0..workers).map(|_| Remote::new(started, &settings)).collect(),
            registries: (0..=processors).map(|_| CachePadded::default()).collect(),
            installs: Installs::default(),
            blocking: BlockingPool::default(),
            driver: Driver::new(processors, started),
            unfenced_workers: UnfencedWorkers::default(),
            sparks_in_use: AtomicBool::new(false),
            sleep: Sleep::new(workers),
            outside: SharedCounterBlock::default(),
            monitor: Monitor::new(&settings, started, timer),
            trace,
            next_queue: CachePadded::default(),
            settings,
        }
    }

    pub(crate) fn processors(&self) -> usize {
        self.queues.len()
    }

    pub(crate) fn stand_in_remotes(&self) -> &[Remote] {
        &self.remotes[self.processors()..]
    }

    /// Each worker's counters, and then those of `outside`.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &CounterBlock> {
        self.remotes.iter().map(|remote| &remote.counters).chain([self.outside.block()])
    }

    /// Counts for the worker that the caller is, or else for `outside`.
    #[inline]
    pub(crate) fn count(&self, worker: Option<&Worker<'_>>, counter: Counter, amount: u64) {
        match worker {
            Some(worker) => worker.remote.counters.add(counter, amount),
            None => self.outside.add(counter, amount),
        }
    }

    pub(crate) fn tasks_alive(&self) -> u64 {
        block::tasks_alive(|counter| self.blocks().map(|block| block.get(counter)).sum())
    }

    /// Picks a queue for a task that has no processor yet. Tasks that are spawned together lie side
    /// by side in memory, where two cores' prefetchers would fight over them. So they go in long
    /// runs, which thieves then split into halves that stay in one piece.
    pub(crate) fn next_queue(&self) -> usize {
        const RUN: usize = 1024;
        self.next_queue.fetch_add(1, Relaxed) / RUN % self.processors()
    }

    pub(crate) fn sparks_in_use(&self) -> bool {
        self.sparks_in_use.load(Relaxed)
    }

    pub(crate) fn note_sparks_in_use(&self) {
        if !self.sparks_in_use() {
            self.sparks_in_use.store(true, Relaxed);
        }
    }

    /// The look of Note "Sleep": the most pressing kind of work anywhere.
    pub(crate) fn pending_work(&self) -> Option<Work> {
        self.pending_besides_sparks().or_else(|| self.has_sparks().then_some(Work::Spark))
    }

    fn has_sparks(&self) -> bool {
        let look =
            || self.sparks_in_use() && self.remotes.iter().any(|remote| remote.pool.len() > 0);
        self.unfenced_workers.last_look(look, || self.force_slow_paths())
    }

    pub(crate) fn force_slow_paths(&self) {
        self.remotes.iter().for_each(|remote| remote.pool.halves.force_slow_path());
    }

    pub(crate) fn pending_besides_sparks(&self) -> Option<Work> {
        self.installs.any_wait().then_some(Work::Any).or_else(|| self.queued_work())
    }

    /// The most pressing kind of work in any queue.
    pub(crate) fn queued_work(&self) -> Option<Work> {
        let mut found = None;
        for queue in self.queues.iter().filter(|queue| !queue.is_empty()) {
            if !queue.is_at_most_lone() {
                return Some(Work::Any);
            }
            found = Some(Work::Lone);
        }
        found
    }
}

/// Notices for all workers, in one word that they read before each poll: how many ticks and installs
/// there have been, and whether the cluster has closed.
#[derive(Default)]
pub(crate) struct Notices(CachePadded<AtomicU64>);

impl Notices {
    const CLOSED: u64 = 1;
    const POST: u64 = 2;

    /// Changes with each notice.
    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.generation() & Self::CLOSED != 0
    }

    pub(crate) fn post(&self) {
        self.0.fetch_add(Self::POST, Release);
    }

    pub(crate) fn close(&self) {
        self.0.fetch_or(Self::CLOSED, AcqRel);
    }
}
