//! Who is asleep or about to look for work, and whether new work needs a wake-up.

use std::time::Duration;

/// How many workers are in each state, as 12-bit fields of one word.
#[derive(Clone, Copy)]
pub(super) struct Census(pub(super) u64);

pub(super) const SEARCHING: u64 = 1;
pub(super) const WAKING: u64 = 1 << 12;
pub(super) const IN_BED: u64 = 1 << 24;
/// Those of the workers in bed that doze.
const DOZING: u64 = 1 << 36;
/// Those of the workers in bed that would run a spark, which stand-ins do not.
const TAKES_SPARKS: u64 = 1 << 48;
const FIELD: u64 = (1 << 12) - 1;

impl Census {
    #[inline]
    pub(super) fn of(self, field: u64) -> usize {
        ((self.0 / field) & FIELD) as usize
    }

    /// Whether anyone is in any of these fields.
    #[inline]
    pub(super) fn any(self, fields: u64) -> bool {
        self.0 & (fields * FIELD) != 0
    }

    #[inline]
    pub(super) fn leaves_uncovered(self, work: Work) -> bool {
        let dozers = if work.can_await_a_dozer() { DOZING } else { 0 };
        self.any(work.takers()) && !self.any(SEARCHING | WAKING | dozers)
    }
}

/// What a pusher has queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// The only task in the pusher's own queue, which it will most likely run itself.
    Lone,
    /// Anything else.
    Any,
    /// A task in this processor's queue, so that it is the best one to wake.
    For(usize),
    /// A spark, which is only a hint.
    Spark,
}

impl Work {
    #[inline]
    fn can_await_a_dozer(self) -> bool {
        matches!(self, Self::Lone | Self::Spark)
    }

    /// The field of the sleepers that could do it.
    #[inline]
    pub(super) fn takers(self) -> u64 {
        if self == Self::Spark { TAKES_SPARKS } else { IN_BED }
    }
}

/// How to sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    UntilWoken,
    /// At most this long, and never woken for a spark. It is how stand-ins sleep.
    AtMost(Duration),
    /// At most this long, and answering for lone tasks and sparks meanwhile.
    Doze(Duration),
}

impl Rest {
    /// Whether a last look that sees `work` must call this rest off.
    pub(crate) fn is_cut_short_by(self, work: Work) -> bool {
        match self {
            Self::UntilWoken => true,
            Self::AtMost(_) => work != Work::Spark,
            Self::Doze(_) => !work.can_await_a_dozer(),
        }
    }

    /// Its share of the census.
    pub(super) fn entry(self) -> u64 {
        match self {
            Self::UntilWoken => IN_BED + TAKES_SPARKS,
            Self::AtMost(_) => IN_BED,
            Self::Doze(_) => IN_BED + TAKES_SPARKS + DOZING,
        }
    }
}
