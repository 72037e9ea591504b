//! Who is asleep or about to look for work, and whether new work needs a wake-up.

use std::time::Duration;

/// How many workers are in each state, as 12-bit fields of one word.
#[derive(Clone, Copy)]
pub(super) struct IdleCounts(pub(super) u64);

pub(super) const SEARCHING: u64 = 1;
pub(super) const WAKING: u64 = 1 << 12;
pub(super) const PARKED: u64 = 1 << 24;
/// Those of the workers parked that are in backoff.
const IN_BACKOFF: u64 = 1 << 36;
/// Those of the workers parked that would run a spark, which stand-ins do not.
const TAKES_SPARKS: u64 = 1 << 48;
const FIELD: u64 = (1 << 12) - 1;
/// The rest are single bits. See Note "Driver".
pub(super) const DRIVING: u64 = 1 << 60;
pub(super) const WATCHING: u64 = 1 << 61;
pub(super) const DRIVER_IN_USE: u64 = 1 << 62;
/// See Note "All busy".
pub(super) const ALL_BUSY: u64 = 1 << 63;

impl IdleCounts {
    #[inline]
    pub(super) fn of(self, field: u64) -> usize {
        ((self.0 / field) & FIELD) as usize
    }

    /// Whether anyone is in any of these fields.
    #[inline]
    pub(super) fn any(self, fields: u64) -> bool {
        self.0 & (fields * FIELD) != 0
    }

    /// Whether any of these single bits is set.
    #[inline]
    pub(super) fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// Whether a pusher that reads this may leave out its fence. See Note "All busy".
    #[inline]
    pub(super) fn spares_the_fence(self) -> bool {
        self.0 & !DRIVER_IN_USE == ALL_BUSY
    }

    #[inline]
    pub(super) fn leaves_uncovered(self, work: Work) -> bool {
        let can_wait = || match work {
            Work::Lone => self.any(IN_BACKOFF) || self.has(WATCHING),
            Work::Spark => self.any(IN_BACKOFF),
            Work::Driver => {
                !self.has(DRIVER_IN_USE) || self.any(IN_BACKOFF) || self.has(DRIVING | WATCHING)
            }
            Work::Any | Work::For(_) => false,
        };
        self.any(work.takers()) && !self.any(SEARCHING | WAKING) && !can_wait()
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
    /// Waiting for timers and sockets.
    Driver,
}

impl Work {
    #[inline]
    fn can_wait_for_backoff(self) -> bool {
        matches!(self, Self::Lone | Self::Spark)
    }

    /// The field of the sleepers that could do it.
    #[inline]
    pub(super) fn takers(self) -> u64 {
        if self == Self::Spark { TAKES_SPARKS } else { PARKED }
    }
}

/// How to sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SleepKind {
    UntilWoken,
    /// At most this long, and never woken for a spark. It is how stand-ins sleep.
    AtMost(Duration),
    /// At most this long, and answering for lone tasks and sparks meanwhile.
    Backoff(Duration),
}

impl SleepKind {
    /// Whether a last look that sees `work` must call this sleep off.
    pub(crate) fn is_cut_short_by(self, work: Work) -> bool {
        match self {
            Self::UntilWoken => true,
            Self::AtMost(_) => work != Work::Spark,
            Self::Backoff(_) => !work.can_wait_for_backoff(),
        }
    }

    pub(super) fn limit(self) -> Option<Duration> {
        match self {
            Self::UntilWoken => None,
            Self::AtMost(limit) | Self::Backoff(limit) => Some(limit),
        }
    }

    /// Its share of the idle counts.
    pub(super) fn entry(self) -> u64 {
        match self {
            Self::UntilWoken => PARKED + TAKES_SPARKS,
            Self::AtMost(_) => PARKED,
            Self::Backoff(_) => PARKED + TAKES_SPARKS + IN_BACKOFF,
        }
    }
}
