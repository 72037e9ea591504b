//! What other threads may know about one worker.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use sparktop_model::catalogue::Counter;
use sparktop_model::sparks::Fate;

use super::activity::Activity;
use super::builder::Settings;
use super::monitor::{KernelRecord, SampleBuffer, SparkSampleBuffer};
use super::spark::{Pool, ThunkSpark};
use crate::stats::block::CounterBlock;
use crate::stats::timesheet::Timesheet;

pub(crate) struct Remote {
    pub(crate) counters: CounterBlock,
    pub(crate) activity: CachePadded<Activity>,
    pub(crate) timesheet: Timesheet,
    pub(crate) tasks_stolen_from: Thefts,
    pub(crate) sparks_stolen_from: Thefts,
    pub(crate) pool: Pool,
    pub(crate) spark_samples: SparkSampleBuffer,
    pub(crate) samples: SampleBuffer,
    pub(crate) kernel: KernelRecord,
    pub(crate) thread: Mutex<Option<JoinHandle<()>>>,
    /// True from before a thread is started for this worker until it has made its last write here.
    /// So stand-ins can follow one another under one index, and its counters still have one writer.
    occupied: AtomicBool,
    /// The timer's request that a stand-in retire.
    pub(crate) dismissed: AtomicBool,
}

impl Remote {
    pub(crate) fn new(started: Instant, settings: &Settings) -> Self {
        Self {
            counters: CounterBlock::default(),
            activity: CachePadded::default(),
            timesheet: Timesheet::starting(started),
            tasks_stolen_from: Thefts::among(settings.processors),
            sparks_stolen_from: Thefts::among(settings.processors),
            pool: Pool::new(settings.spark_pool),
            spark_samples: SparkSampleBuffer::default(),
            samples: SampleBuffer::default(),
            kernel: KernelRecord::default(),
            thread: Mutex::default(),
            occupied: AtomicBool::new(false),
            dismissed: AtomicBool::new(false),
        }
    }

    /// Calls of `join` and `Thunk::spark` so far.
    pub(crate) fn sparks_made(&self) -> u64 {
        let counted: u64 = Counter::SPARK_CALLS.iter().map(|&it| self.counters.get(it)).sum();
        counted + self.pool.halves.ever_created()
    }

    pub(crate) fn sample_fate(&self, spark: &ThunkSpark, fate: Fate) {
        if let Some(picked) = spark.picked {
            self.spark_samples.record(picked.sample(Some(fate), None));
        }
    }

    pub(crate) fn is_occupied(&self) -> bool {
        self.occupied.load(Acquire)
    }

    pub(crate) fn set_occupied(&self, occupied: bool) {
        self.occupied.store(occupied, Release);
    }
}

/// One worker's thefts, by the processor that was robbed.
pub(crate) struct Thefts(Box<[AtomicU64]>);

impl Thefts {
    fn among(processors: usize) -> Self {
        Self((0..processors).map(|_| AtomicU64::new(0)).collect())
    }

    /// For the thief only. A stand-in has no column, so a theft from one is left out.
    pub(crate) fn count(&self, victim: usize) {
        if let Some(thefts) = self.0.get(victim) {
            thefts.store(thefts.load(Relaxed) + 1, Relaxed);
        }
    }

    pub(crate) fn add_to(&self, by_victim: &mut BTreeMap<u32, u64>) {
        let thefts = (0..).zip(self.0.iter().map(|thefts| thefts.load(Relaxed)));
        for (victim, thefts) in thefts.filter(|&(_, thefts)| thefts > 0) {
            *by_victim.entry(victim).or_default() += thefts;
        }
    }
}
