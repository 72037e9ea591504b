//! What a worker notes down. It is small and quick to make, and the writer turns it into events.

use sparktop_model::sparks::Fate;
use sparktop_model::trace::event::SparkCounts;

use crate::stats::site::SiteId;

pub(super) struct Stamped {
    pub(super) ticks: u64,
    pub(super) mark: Mark,
}

/// What a thread of the trace stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadKind {
    Task,
    Install,
    Spark,
}

/// See `Event` for those that are not explained here.
#[derive(Debug)]
// With a one-byte tag it is copied at odd offsets, and each load stalls on the stores before it.
#[repr(u32)]
pub(crate) enum Mark {
    Create {
        thread: u32,
        kind: ThreadKind,
        site: SiteId,
    },
    Run {
        thread: u32,
        has_moved: bool,
    },
    Stop {
        thread: u32,
        status: u16,
    },
    /// The task that has just stopped was woken before that.
    Requeued {
        thread: u32,
    },
    Wake {
        thread: u32,
        on: u16,
    },
    Label {
        thread: u32,
        site: SiteId,
    },
    Cancelled {
        thread: u32,
    },
    Awaited {
        thread: u32,
    },
    Halt,
    Rise,
    StealTasks {
        victim: u16,
        tasks: u32,
    },
    StandInBegins,
    StandInEnds,
    Shutdown,
    SparkCreated,
    SparkConverted {
        from: u16,
    },
    SparkEnded(Fate),
    Counters(Box<SparkCounts>),
    Fork {
        site: SiteId,
    },
    SecondHalf,
    Joined {
        thief: u32,
    },
    /// Its lengths are in ticks.
    Folded {
        site: SiteId,
        joins: u32,
        elapsed: u32,
        work: u32,
        span: u32,
    },
    ThunkSparked {
        thunk: u32,
        site: SiteId,
    },
    ThunkBegins {
        thunk: u32,
    },
    ThunkEnds {
        thunk: u32,
    },
    ThunkNeeded {
        thunk: u32,
    },
    Outsider {
        outsider: u32,
    },
    CpuWait {
        ns: u64,
    },
    OutsiderWaits,
    OutsiderResumes,
    WakeOutsider {
        outsider: u32,
    },
}

impl Mark {
    /// How many events it stands for, when it is dropped.
    #[inline(always)]
    pub(super) fn events(&self) -> u64 {
        match self {
            Self::Requeued { .. } => 0,
            Self::Create { kind: ThreadKind::Task, .. } => 2,
            Self::Create { .. } => 3,
            Self::Run { has_moved: true, .. } | Self::Fork { .. } | Self::SecondHalf => 2,
            _ => 1,
        }
    }
}
