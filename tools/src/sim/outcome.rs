//! What one simulated run came to.

use serde::Serialize;
use sparktop_model::trace::event::SparkCounts;

use super::graph::Picoseconds;

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub(super) elapsed: Picoseconds,
    pub(super) statistics: Statistics,
    pub(super) processors: Vec<ProcessorTotals>,
}

impl Outcome {
    pub(super) fn elapsed_ns(&self) -> u64 {
        self.elapsed / 1000
    }

    /// The share of all the processors' time that this much work is.
    pub(super) fn utilisation(&self, work_ns: u64) -> f64 {
        (ratio(work_ns, self.elapsed_ns()) / self.processors.len() as f64).min(1.0)
    }
}

/// It is finite, so that JSON can hold it.
pub(super) fn ratio(one: u64, other: u64) -> f64 {
    one as f64 / other.max(1) as f64
}

/// What one processor did.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ProcessorTotals {
    /// The program's own work.
    pub work_ns: u64,
    /// Threads that began there.
    pub threads: u64,
    /// Its spark counters.
    pub sparks: SparkCounts,
}

/// GranSim's global statistics.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Statistics {
    /// Sparks that ran on another processor than they were made on.
    pub steals: u64,
    /// Runnable threads that were taken by another processor.
    pub migrations: u64,
    /// Requests for work.
    pub fishes: u64,
    /// Sparks that had been run by the time they reached their thief.
    pub withered: u64,
    /// Requests for data.
    pub fetches: u64,
    /// The packets of their answers.
    pub packets: u64,
    /// Times that a thread had to wait for another.
    pub blocks: u64,
    /// The things that were waited for.
    pub blocking_queues: u64,
    /// The most threads that waited for one of them.
    pub longest_blocking_queue: u64,
}
