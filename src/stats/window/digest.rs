//! The little of a window that graphs need, so that many can be kept without their frames.

use super::{Change, LatencyKind, Percentiles, Window};
use crate::stats::catalogue::Counter;
use crate::stats::values::Gauges;

/// One point of every graph.
#[derive(Clone, Debug)]
pub struct Digest {
    /// The window's length.
    pub elapsed_ns: u64,
    /// How the totals changed.
    pub total: Change,
    /// The levels at the window's end.
    pub gauges: Gauges,
    /// How hard each processor worked.
    pub loads: Vec<Load>,
    /// The estimated share of busy time that went to making sparks.
    pub making_share: Option<f64>,
    ready_wait: Option<Percentiles>,
    run: Option<Percentiles>,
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
}

impl Digest {
    /// The percentiles of the samples in the window, if there were any.
    pub fn percentiles(&self, kind: LatencyKind) -> Option<Percentiles> {
        match kind {
            LatencyKind::ReadyWait => self.ready_wait,
            LatencyKind::Run => self.run,
        }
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
        });
        Some(Digest {
            elapsed_ns: self.elapsed_ns()?,
            total: self.total(),
            gauges: self.later.gauges.clone(),
            loads: loads.collect(),
            making_share: self.making_share(),
            ready_wait: percentiles(LatencyKind::ReadyWait),
            run: percentiles(LatencyKind::Run),
        })
    }
}
