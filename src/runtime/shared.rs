//! The state that all threads of one cluster share.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::builder::Settings;
use super::monitor::Monitor;
use super::queue::ReadyQueue;
use super::seat::Seat;
use super::sleep::{Sleep, Work};
use super::spark::{Installs, fence};
use super::task::{Registry, Task};
use crate::stats::block::{self, Block, SharedBlock};
use crate::trace::Trace;

pub(crate) struct Shared {
    /// Tells this cluster from every other in the process, also from those that have ended.
    pub(crate) id: u64,
    pub(crate) settings: Settings,
    pub(crate) started: Instant,
    pub(crate) bulletin: Bulletin,
    /// One per processor.
    pub(crate) queues: Box<[ReadyQueue<Task>]>,
    /// The processors' seats, then those for stand-ins.
    pub(crate) seats: Box<[Seat]>,
    /// One per processor, and a last one for tasks that other threads spawn.
    pub(crate) registries: Box<[CachePadded<Registry>]>,
    pub(crate) installs: Installs,
    /// How many workers may be offering halves without a fence. See Note "Hurry".
    pub(crate) hurrying: CachePadded<AtomicUsize>,
    /// Until it is set, nobody spends time looking at the pools.
    sparks_in_use: AtomicBool,
    pub(crate) sleep: Sleep,
    pub(crate) outside: SharedBlock,
    pub(crate) monitor: Monitor,
    pub(crate) trace: Option<Trace>,
    next_queue: CachePadded<AtomicUsize>,
}

impl Shared {
    pub(crate) fn new(settings: Settings, monitor: Monitor, trace: Option<Trace>) -> Self {
        static CLUSTERS: AtomicU64 = AtomicU64::new(0);

        let started = trace.as_ref().map_or_else(Instant::now, Trace::origin);
        let processors = settings.processors;
        let workers = processors + settings.max_stand_ins;
        Self {
            id: CLUSTERS.fetch_add(1, Relaxed),
            started,
            bulletin: Bulletin::default(),
            queues: (0..processors).map(|_| ReadyQueue::new()).collect(),
            seats: (0..workers).map(|_| Seat::new(started, &settings)).collect(),
            registries: (0..=processors).map(|_| CachePadded::default()).collect(),
            installs: Installs::default(),
            hurrying: CachePadded::default(),
            sparks_in_use: AtomicBool::new(false),
            sleep: Sleep::new(workers),
            outside: SharedBlock::default(),
            monitor,
            trace,
            next_queue: CachePadded::default(),
            settings,
        }
    }

    pub(crate) fn processors(&self) -> usize {
        self.queues.len()
    }

    pub(crate) fn stand_in_seats(&self) -> &[Seat] {
        &self.seats[self.processors()..]
    }

    /// Each seat's counters, and then those of `outside`.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.seats.iter().map(|seat| &seat.counters).chain([self.outside.block()])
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
        let look = || self.sparks_in_use() && self.seats.iter().any(|seat| seat.pool.len() > 0);
        // A half that a worker pushes in a hurry is either seen now, or ends the hurry and is announced.
        let stopped_hurries = || {
            self.interrupt_hurries();
            fence::heavy()
        };
        look() || (self.hurrying.load(Acquire) > 0 && stopped_hurries() && look())
    }

    pub(crate) fn interrupt_hurries(&self) {
        self.seats.iter().for_each(|seat| seat.pool.halves.interrupt());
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

/// News for all workers, in one word that they read before each poll: how many ticks and installs
/// there have been, and whether the cluster has closed.
#[derive(Default)]
pub(crate) struct Bulletin(CachePadded<AtomicU64>);

impl Bulletin {
    const CLOSED: u64 = 1;
    const POST: u64 = 2;

    /// Changes with each piece of news.
    #[inline]
    pub(crate) fn edition(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.edition() & Self::CLOSED != 0
    }

    pub(crate) fn post(&self) {
        self.0.fetch_add(Self::POST, Release);
    }

    pub(crate) fn close(&self) {
        self.0.fetch_or(Self::CLOSED, AcqRel);
    }
}
