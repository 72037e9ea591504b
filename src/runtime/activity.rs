//! What a worker is running, for the timer to see.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::atomic::AtomicCell;
use sparktop_model::frame::Doing;

use super::spark::CallSite;
use crate::stats::site::SiteId;

/// Identifies one piece of work on one worker, and says what kind it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WorkId(u64);

impl WorkId {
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
/// lasts by seeing the same [`WorkId`] again.
#[derive(Default)]
pub(crate) struct Activity {
    work_id: AtomicU64,
    site: AtomicU32,
    /// Where the spark or `install` now running was made. It has no id yet, as that would allocate.
    call_site: AtomicCell<Option<CallSite>>,
    /// Tells a label that is entered again and again from one that is never left.
    labels_entered: AtomicU64,
    /// The latest work_id that made a fenced join or sparked a thunk.
    forked_in: AtomicU64,
    /// The preemption flag: the work_id that the timer asked to yield. It needs no clearing, and a
    /// late write cannot hit the next poll.
    asked_to_yield: AtomicU64,
}

impl Activity {
    #[inline]
    pub(crate) fn work_id(&self) -> WorkId {
        WorkId(self.work_id.load(Acquire))
    }

    /// For the worker only.
    #[inline]
    pub(crate) fn begin(&self, doing: Option<Doing>) {
        self.work_id.store(self.work_id().next(doing).0, Release);
    }

    /// For the worker only. Returns the site that it replaces.
    #[inline]
    pub(crate) fn set_site(&self, site: Option<SiteId>) -> Option<SiteId> {
        let earlier = SiteId::unpack(self.site.load(Relaxed));
        self.site.store(SiteId::pack(site), Release);
        earlier
    }

    /// For the worker only. Runs a spark or an `install` under the name of its call site.
    pub(crate) fn at<R>(&self, call_site: Option<CallSite>, work: impl FnOnce() -> R) -> R {
        let (outer_site, outer_call_site) = (self.set_site(None), self.call_site.load());
        self.call_site.store(call_site);
        let result = work();
        self.call_site.store(outer_call_site);
        self.set_site(outer_site);
        result
    }

    /// For the worker only.
    pub(crate) fn note_label_entered(&self) {
        self.labels_entered.store(self.labels_entered() + 1, Relaxed);
    }

    pub(crate) fn labels_entered(&self) -> u64 {
        self.labels_entered.load(Relaxed)
    }

    /// For the worker only.
    #[inline]
    pub(crate) fn note_fork(&self) {
        self.forked_in.store(self.work_id.load(Relaxed), Relaxed);
    }

    pub(crate) fn has_forked(&self) -> bool {
        self.forked_in.load(Relaxed) == self.work_id().0
    }

    /// The site now running. It belongs to the work_id unless that has just ended.
    pub(crate) fn site(&self) -> Option<SiteId> {
        let named = SiteId::unpack(self.site.load(Acquire));
        named.or_else(|| self.call_site.load().map(SiteId::of_location))
    }

    pub(crate) fn ask_to_yield(&self, work_id: WorkId) {
        self.asked_to_yield.store(work_id.0, Relaxed);
    }

    #[inline]
    pub(crate) fn is_asked_to_yield(&self) -> bool {
        self.asked_to_yield.load(Relaxed) == self.work_id().0
    }
}
