//! What is wrong with a source, as frames carry it. `findings` works it out.

use std::sync::Arc;

use serde::Serialize;

use super::frame::words;
use super::units;

words! {
    /// A kind of fault. `docs/findings.md` has the thresholds.
    FindingKind {
        /// One poll held a processor for many slices.
        Hog "hog",
        /// Ready tasks wait long, or a queue keeps growing.
        Backlog "backlog",
        /// About one processor works while the others have nothing to do.
        Serial "serial",
        /// Halting, waking and searching take a large share of the CPU.
        SleepThrash "sleep-thrash",
        /// Many sparks are dropped at a full pool.
        SparkOverflow "spark-overflow",
        /// Making sparks is much of the work.
        TinySparks "tiny-sparks",
        /// The kernel keeps the threads waiting.
        CpuStarved "cpu-starved",
        /// Collection takes a large share of the run.
        GcBound "gc-bound",
    }
}

words! {
    /// What a finding's value and threshold measure.
    Measure {
        /// A length of time.
        Nanoseconds "ns",
        /// A part of a whole, which is 1.
        Share "share",
        /// A number of things.
        Count "count",
        /// Events in a second.
        PerSecond "per_second",
    }
}

impl Measure {
    /// A value of this kind, as people read it.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Nanoseconds => units::time(value as u64),
            Self::Share => units::percent(value),
            Self::Count => units::count(value as u64),
            Self::PerSecond => units::rate(value),
        }
    }
}

/// One fault, for one stretch of time. Its figures are of its worst moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize))]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// The measured value, the threshold and a next step, for people.
    pub message: Arc<str>,
    /// The label or `file:line` to look at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Arc<str>>,
    /// What was measured.
    pub value: f64,
    /// The value from which that is a fault.
    pub threshold: f64,
    /// Of those two.
    pub unit: Measure,
    /// Whether it holds at this frame.
    pub active: bool,
    /// The source's time at which it began.
    pub from_ns: u64,
    /// The time at which it was last seen.
    pub until_ns: u64,
    /// When it began by the wall clock, if the source knows the date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_unix_ms: Option<u64>,
    /// When it was last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_unix_ms: Option<u64>,
    /// `from_unix_ms` as RFC 3339 has it. The tools add it, since that takes a time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The same for `until_unix_ms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

impl Finding {
    /// How long it has lasted.
    pub fn length_ns(&self) -> u64 {
        // One that began before a range did keeps only its date. That is rounded to a millisecond.
        let dated_ms = self
            .until_unix_ms
            .zip(self.from_unix_ms)
            .map_or(0, |(until, from)| until.saturating_sub(from));
        let dated_ns = dated_ms.saturating_sub(1).saturating_mul(1_000_000);
        self.until_ns.saturating_sub(self.from_ns).max(dated_ns)
    }

    /// Whether the two tell of the same stretch of the same fault, perhaps at different moments.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_same_place = self.kind != FindingKind::Hog || self.site == other.site;
        (self.kind, self.from_ns) == (other.kind, other.from_ns) && is_same_place
    }
}
