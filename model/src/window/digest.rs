//! The little of a window that graphs need, so that many can be kept without their frames.

use super::{Change, LatencyKind, Percentiles, Window};
use crate::catalogue::{Counter, Gauge};
use crate::values::Gauges;

/// One point of every graph.
#[derive(Clone, Debug)]
pub struct Digest {
    /// The window's length.
    pub elapsed_ns: u64,
    /// How the totals changed.
    pub total: Change,
    /// The levels at the window's end.
    pub gauges: Gauges,
    /// How hard each processor worked, in the order of their ids.
    pub loads: Vec<Load>,
    /// See [`Window::cpu_share`].
    pub cpu_share: Option<f64>,
    /// The resident memory at the window's end.
    pub rss_bytes: Option<u64>,
    /// See [`Window::throttled_share`].
    pub throttled_share: Option<f64>,
    /// The estimated share of busy time that went to making sparks.
    pub making_share: Option<f64>,
    percentiles: [Option<Percentiles>; LatencyKind::ALL.len()],
}

/// How hard one processor worked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    /// The processor.
    pub id: u32,
    /// The share of its time that it ran work.
    pub busy: Option<f32>,
    /// Its polls per second.
    pub runs: Option<f32>,
    /// The sparks that it made per second.
    pub sparks: Option<f32>,
    /// The tasks in its queue at the end.
    pub ready: Option<f32>,
    /// The share of the time that its thread had a CPU.
    pub cpu: Option<f32>,
    /// The share that it waited for one.
    pub waiting: Option<f32>,
    /// How often it left its CPU, per second.
    pub switches: Option<f32>,
}

impl Digest {
    /// That of one processor, if it was there.
    pub fn load(&self, id: u32) -> Option<&Load> {
        self.loads.get(self.loads.binary_search_by_key(&id, |load| load.id).ok()?)
    }

    /// The percentiles of the samples in the window, if there were any.
    pub fn percentiles(&self, kind: LatencyKind) -> Option<Percentiles> {
        self.percentiles[kind as usize]
    }
}

impl Window<'_> {
    /// `None` if no time passed.
    pub fn digest(&self) -> Option<Digest> {
        let percentiles = |kind| self.latency(kind)?.percentiles();
        let loads = self.processors().map(|(processor, change)| Load {
            id: processor.id,
            busy: change.share_of_time(Counter::TimeBusy).map(|share| share as f32),
            runs: change.rate(&[Counter::TasksRuns]).map(|rate| rate as f32),
            sparks: change.rate(&Counter::SPARK_CALLS).map(|rate| rate as f32),
            ready: processor.gauges.get(Gauge::TasksReady).map(|tasks| tasks as f32),
            cpu: change.cores(Counter::OsCpu).map(|share| share as f32),
            waiting: change.cores(Counter::OsWait).map(|share| share as f32),
            switches: change.rate(&Counter::SWITCHES).map(|rate| rate as f32),
        });
        let mut loads: Vec<_> = loads.collect();
        loads.sort_by_key(|load| load.id);
        Some(Digest {
            elapsed_ns: self.elapsed_ns()?,
            total: self.total(),
            gauges: self.later.gauges.clone(),
            loads,
            cpu_share: self.cpu_share(),
            rss_bytes: self.later.process.as_ref().and_then(|it| it.rss_bytes),
            throttled_share: self.throttled_share(),
            making_share: self.making_share(),
            percentiles: LatencyKind::ALL.map(percentiles),
        })
    }
}
