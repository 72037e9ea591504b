//! The latency samples that fell within a window.

use std::ops::Range;

use super::Window;
use crate::frame::FrameData;
use crate::latency::Latency;

/// One of the latencies in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LatencyKind {
    /// From a task's becoming ready to the start of its poll.
    ReadyWait,
    /// The length of one poll.
    Run,
    /// The length of one garbage collection.
    GcPause,
    /// From a timer's deadline to its wake.
    TimerLate,
}

impl LatencyKind {
    /// Every kind, in order.
    pub const ALL: [Self; 4] = [Self::ReadyWait, Self::Run, Self::GcPause, Self::TimerLate];

    pub(super) fn of(self, frame: &FrameData) -> Option<&Latency> {
        match self {
            Self::ReadyWait => frame.latency.ready_wait.as_ref(),
            Self::Run => frame.latency.run.as_ref(),
            Self::GcPause => frame.latency.gc_pause.as_ref(),
            Self::TimerLate => frame.latency.timer_late.as_ref(),
        }
    }
}

/// The samples of one latency in one window.
#[derive(Clone, Debug)]
pub struct Distribution(Latency);

/// The landmarks of a [`Distribution`] that has samples, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Percentiles {
    pub min: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}

impl Window<'_> {
    /// The samples taken in this window, if the source measures this latency.
    pub fn latency(&self, kind: LatencyKind) -> Option<Distribution> {
        self.elapsed_ns()?;
        let later = kind.of(self.later)?;
        let Some(earlier) = self.earlier else { return Some(Distribution(later.clone())) };
        later.since(kind.of(earlier)?).map(Distribution)
    }
}

impl Latency {
    /// Percentiles cannot be subtracted, so without both histograms there is nothing to say.
    pub(super) fn since(&self, was: &Self) -> Option<Self> {
        let mut histogram = self.histogram()?.clone();
        histogram.subtract(was.histogram()?).ok()?;
        Some(histogram.into())
    }
}

impl Distribution {
    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.0.count()
    }

    /// `None` without samples.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let at = |share| self.0.quantile_ns(share);
        Some(Percentiles {
            min: at(0.0)?,
            p50: at(0.5)?,
            p90: at(0.9)?,
            p99: at(0.99)?,
            max: at(1.0)?,
        })
    }

    /// Counts the samples in `bins` equal steps of a logarithmic scale, which runs between two
    /// powers of ten of nanoseconds. The bins at the ends also take what lies beyond them.
    pub fn log_bins(&self, decades: Range<u32>, bins: usize) -> Vec<u64> {
        let mut counts = vec![0_u64; bins];
        let Some(last) = bins.checked_sub(1) else { return counts };
        let per_decade = bins as f64 / decades.len().max(1) as f64;
        for step in self.0.histogram().into_iter().flat_map(|it| it.iter_recorded()) {
            let decade =
                (step.value_iterated_to().max(1) as f64).log10() - f64::from(decades.start);
            let count = &mut counts[((decade * per_decade) as usize).min(last)];
            *count = count.saturating_add(step.count_at_value());
        }
        counts
    }
}
