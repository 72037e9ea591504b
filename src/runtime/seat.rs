//! What other threads may know about one worker.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::monitor::{KernelRecord, SampleBuffer};
use crate::stats::block::Block;
use crate::stats::frame::Doing;
use crate::stats::site::SiteId;
use crate::stats::timesheet::Timesheet;

pub(crate) struct Seat {
    pub(crate) counters: Block,
    pub(crate) activity: CachePadded<Activity>,
    pub(crate) timesheet: Timesheet,
    /// Successful helps, steals and searches, by victim.
    pub(crate) stolen_from: Box<[AtomicU64]>,
    pub(crate) samples: SampleBuffer,
    pub(crate) kernel: KernelRecord,
    pub(crate) thread: Mutex<Option<JoinHandle<()>>>,
    /// True from before a thread is started for this seat until it has made its last write here.
    /// So stand-ins can follow one another in a seat, and its counters still have one writer.
    occupied: AtomicBool,
    /// The timer's request that a stand-in retire.
    pub(crate) dismissed: AtomicBool,
}

impl Seat {
    pub(crate) fn new(started: Instant, processors: usize) -> Self {
        Self {
            counters: Block::default(),
            activity: CachePadded::default(),
            timesheet: Timesheet::starting(started),
            stolen_from: (0..processors).map(|_| AtomicU64::new(0)).collect(),
            samples: SampleBuffer::default(),
            kernel: KernelRecord::default(),
            thread: Mutex::default(),
            occupied: AtomicBool::new(false),
            dismissed: AtomicBool::new(false),
        }
    }

    pub(crate) fn is_occupied(&self) -> bool {
        self.occupied.load(Acquire)
    }

    pub(crate) fn set_occupied(&self, occupied: bool) {
        self.occupied.store(occupied, Release);
    }
}

/// Identifies one piece of work on one worker, and says what kind it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stint(u64);

impl Stint {
    const KIND_BITS: u32 = 3;
    const KIND_MASK: u64 = (1 << Self::KIND_BITS) - 1;

    /// `None` while the worker has no work.
    pub(crate) fn doing(self) -> Option<Doing> {
        Doing::ALL.get(((self.0 & Self::KIND_MASK) as usize).checked_sub(1)?).copied()
    }

    #[inline]
    fn next(self, doing: Option<Doing>) -> Self {
        Self((self.0 | Self::KIND_MASK) + 1 + doing.map_or(0, |doing| doing as u64 + 1))
    }
}

/// What a worker is running, published without reading a clock. The timer tells how long a poll
/// lasts by seeing the same [`Stint`] again.
#[derive(Default)]
pub(crate) struct Activity {
    stint: AtomicU64,
    site: AtomicU32,
    /// The preemption flag: the stint that the timer asked to yield. It needs no clearing, and a
    /// late write cannot hit the next poll.
    asked_to_yield: AtomicU64,
}

impl Activity {
    #[inline]
    pub(crate) fn stint(&self) -> Stint {
        Stint(self.stint.load(Acquire))
    }

    /// For the worker only.
    #[inline]
    pub(crate) fn begin(&self, doing: Option<Doing>) {
        self.stint.store(self.stint().next(doing).0, Release);
    }

    /// For the worker only. Returns the site that it replaces.
    #[inline]
    pub(crate) fn set_site(&self, site: Option<SiteId>) -> Option<SiteId> {
        let earlier = SiteId::unpack(self.site.load(Relaxed));
        self.site.store(SiteId::pack(site), Release);
        earlier
    }

    /// The site now running. It belongs to the stint unless that has just ended.
    pub(crate) fn site(&self) -> Option<SiteId> {
        SiteId::unpack(self.site.load(Acquire))
    }

    pub(crate) fn ask_to_yield(&self, stint: Stint) {
        self.asked_to_yield.store(stint.0, Relaxed);
    }

    #[inline]
    pub(crate) fn is_asked_to_yield(&self) -> bool {
        self.asked_to_yield.load(Relaxed) == self.stint().0
    }
}
