//! The halves of joins: offering one, stealing one, and waiting for it, behind a safe interface.
//!
//! Note "Leapfrog": a join whose half was stolen helps only with halves that descend from it. A
//! worker has no pending half of its own when it starts a stolen one, so until that ends, all that it
//! offers descends from it. It names that half as its *lineage*, under the lock that thieves take.
//! The waiter may rob any worker whose lineage has the awaited half in its chain of scopes. Whatever
//! runs on top of a waiting join is therefore work that the join needs, and that it could have run
//! there itself: it takes no unexpected lock, and the stack grows only with the depth of the joins.

#![allow(unsafe_code)]

mod deque;
mod fork;
mod job;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;
pub(crate) mod scope;

use std::ptr;

use sparktop_model::catalogue::Counter;
use sparktop_model::values::Counters;

use self::deque::Deque;
pub use self::fork::next_join_is_unfenced;
pub(crate) use self::fork::{Forker, Host, fork_unfenced, leave_fast_path};
pub(crate) use self::job::{Awaited, JobRef, run_elsewhere};
use self::scope::Scope;

/// Null, or the stolen job that the worker is running. It is replaced before that job is half_done.
struct Lineage(*const Scope);

// SAFETY: scopes never change, and others follow the pointer only under the deque's lock.
unsafe impl Send for Lineage {}

impl Lineage {
    fn descends_from(&self, awaited: Awaited<'_>) -> bool {
        // SAFETY: our borrow of the lineage keeps it from being replaced, and so keeps its job live.
        unsafe { Scope::chain(self.0) }.any(|scope| awaited.is(scope))
    }
}

/// One worker's pending halves.
pub(crate) struct Halves(Deque<Lineage>);

impl Halves {
    pub(crate) fn new(capacity: usize) -> Self {
        Self(Deque::new(capacity, Lineage(ptr::null())))
    }

    /// Joins count their halves here, beside what they touch anyway, and not in a counter block.
    pub(crate) fn add_counts_to(&self, counters: &mut Counters) {
        let (inlined, created) = (self.0.taken_back(), self.0.pushed());
        counters.add(Counter::SparksFizzled, inlined);
        counters.add(Counter::SparksInlined, inlined);
        counters.add(Counter::SparksCreated, created);
    }

    pub(crate) fn ever_created(&self) -> u64 {
        self.0.pushed()
    }

    /// Has the owner's next push end its unfenced joins. See Note "Unfenced".
    pub(crate) fn force_slow_path(&self) {
        self.0.force_slow_path();
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there seems to be a half for an idle thief, or for one that waits for `awaited`.
    pub(crate) fn has_one_for(&self, awaited: Option<Awaited<'_>>) -> bool {
        let related = |awaited| self.0.peek(|lineage| lineage.descends_from(awaited)) == Some(true);
        self.len() > 0 && awaited.is_none_or(related)
    }

    /// Whether the oldest half is still there after `pause`.
    pub(crate) fn oldest_outlasts(&self, pause: impl FnOnce()) -> bool {
        self.0.oldest_outlasts(pause)
    }

    /// Takes the oldest half. A thief that waits for `awaited` gets only one that descends from it.
    pub(crate) fn steal(&self, awaited: Option<Awaited<'_>>) -> Option<JobRef> {
        self.0.steal(
            |lineage| awaited.is_none_or(|awaited| lineage.descends_from(awaited)),
            // SAFETY: only `fork` pushes. By Note "Deque" its pop will fail, after we have let go of
            // the lock, and it then waits.
            |half| unsafe { JobRef::new(half.cast_const().cast()) },
        )
    }
}
