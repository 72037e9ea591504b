//! What is wrong with a source, as frames carry it. `findings` works it out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stack::{Group, Location, Stack};
use super::units;
use super::words::words;
use crate::lenient;
use crate::process_name::ProcessName;

words! {
    /// A kind of fault, the most serious first. `docs/findings.md` has the thresholds.
    #[derive(PartialOrd, Ord)]
    FindingKind {
        /// Threads or tasks wait for what only they can release.
        Deadlock "deadlock",
        /// Nothing will wake a task.
        Stuck "stuck",
        /// One poll held a processor for many slices, or blocking calls add up.
        Hog "hog",
        /// Blocking calls queue behind a full pool, or make threads without bound.
        PoolFull "pool-full",
        /// CPU goes on polling and yielding, and almost none on work.
        Spin "spin",
        /// Much time goes on waiting for one lock.
        Contention "contention",
        /// Those that wait at one place keep growing.
        Leak "leak",
        /// Collection takes a large share of the run.
        GcBound "gc-bound",
        /// Many sparks are dropped at a full pool.
        SparkOverflow "spark-overflow",
        /// Making sparks is much of the work.
        TinySparks "tiny-sparks",
        /// Most sparks are collected or fizzle.
        SparkWaste "spark-waste",
        /// Ready tasks wait long, or a queue keeps growing.
        Backlog "backlog",
        /// The kernel keeps the threads waiting.
        CpuStarved "cpu-starved",
        /// About one processor works while the others have nothing to do.
        Serial "serial",
        /// Halting, waking and searching take a large share of the CPU.
        SleepThrash "sleep-thrash",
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// The measured value, the threshold and a next step, for people.
    pub message: Arc<str>,
    /// The label or `file:line` to look at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Arc<str>>,
    /// Its process, if that is a descendant of the one that is watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessName>,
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
    /// How often it recurred.
    #[serde(default = "once")]
    pub count: u64,
    /// The end of `message`, which says what to try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<Arc<str>>,
    /// The place of its cause, in the program's own code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<Location>,
    /// The stack of that cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
    /// The victims, or the other parties to a deadlock.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub others: Vec<Group>,
    /// Who holds what and waits for what, a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub story: Vec<String>,
    /// The kinds of finding that followed from it, and were folded into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::words")]
    pub consequences: Vec<FindingKind>,
    /// Whether what comes next may disprove it. It then vanishes, without a frame that has it inactive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// The text of the blamed line. It is shown, and never stored.
    #[serde(skip)]
    pub source_text: Option<Arc<str>>,
}

fn once() -> u64 {
    1
}

impl Finding {
    /// An active one at time 0, with no figures or place.
    pub fn new(kind: FindingKind, message: Arc<str>) -> Self {
        Self {
            kind,
            message,
            site: None,
            process: None,
            value: 0.0,
            threshold: 0.0,
            unit: Measure::Count,
            active: true,
            from_ns: 0,
            until_ns: 0,
            from_unix_ms: None,
            until_unix_ms: None,
            from: None,
            until: None,
            count: 1,
            advice: None,
            blame: None,
            stack: None,
            others: Vec::new(),
            story: Vec::new(),
            consequences: Vec::new(),
            provisional: false,
            source_text: None,
        }
    }

    /// The message without its advice.
    pub fn fact(&self) -> &str {
        let advice = self.advice.as_deref().unwrap_or_default();
        self.message.strip_suffix(advice).unwrap_or(&self.message).trim_end()
    }

    /// Whether it is of this kind, or one that was folded into it is.
    pub fn involves(&self, kind: FindingKind) -> bool {
        self.kind == kind || self.consequences.contains(&kind)
    }

    /// That of [`Self::process`].
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(|it| it.pid)
    }

    /// The blamed line, or else the site.
    pub fn place(&self) -> Option<String> {
        self.blame.as_ref().map(Location::place).or_else(|| Some(self.site.as_deref()?.to_owned()))
    }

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
        (self.kind, self.from_ns, self.pid()) == (other.kind, other.from_ns, other.pid())
            && is_same_place
    }
}
