//! A task's state, in one word.
//!
//! Note "Task state": a wake is one read-modify-write, and so is the end of a poll. The beginning of a
//! poll is none, because the state does not tell a task that is queued from one that runs.
//!
//! | Bit | Means | Set by | Cleared by |
//! |---|---|---|---|
//! | `SCHEDULED` | its one `Runnable` exists, in a queue or in a poll. Excludes `ENDED` | the spawn, or a wake that finds it clear | the end of a poll |
//! | `NOTIFIED` | it was woken while `SCHEDULED`, and only then | that wake | the beginning or end of a poll |
//! | `ABORTED` | it is to be cancelled, so it stays `SCHEDULED` until it ends | an abort | nobody |
//! | `ENDED` | its job has been dropped | the last poll | nobody |
//! | `HANDLE` | its `Handle` exists | the spawn | the handle's drop |
//! | `AWAITED` | the handle has left a waker. Needs `HANDLE`, unless `ENDED` | the handle | the handle, unless `ENDED` |
//!
//! The upper bits count wakers and `TaskRef`s. Until the task has ended that count does not keep it
//! alive, so a poll may add its own clones and drops at its end, and the count may be negative meanwhile.
//!
//! No wake is lost: each one writes the word, with `Release`, even if it changes nothing. If that write
//! comes before the one that parks the task, then either the beginning of this poll cleared `NOTIFIED`
//! and acquired the waker's data, or its end finds `NOTIFIED` and polls again. If it comes after, the
//! wake finds `SCHEDULED` clear and queues the task itself.

use crate::runtime::sync::atomic::AtomicU64;
use crate::runtime::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

// `sparktop why` reads these from outside, and debug info has no constants: do not renumber them.
const SCHEDULED: u64 = 1;
const NOTIFIED: u64 = 1 << 1;
const ABORTED: u64 = 1 << 2;
const ENDED: u64 = 1 << 3;
const HANDLE: u64 = 1 << 4;
const AWAITED: u64 = 1 << 5;
const REFERENCE_SHIFT: u32 = 6;
/// Only leaked clones can come to so many. It is far enough from a wrap for all threads to notice.
const MOST_REFERENCES: i64 = 1 << 55;

pub(super) struct State(AtomicU64);

/// The state at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot(u64);

/// What a change of the state leaves to whoever made it.
#[must_use]
#[derive(PartialEq, Eq)]
pub(super) enum Next {
    Nothing,
    Schedule,
    Free,
}

impl Snapshot {
    #[inline]
    pub(super) fn is_aborted(self) -> bool {
        self.0 & ABORTED != 0
    }

    #[inline]
    pub(super) fn has_ended(self) -> bool {
        self.0 & ENDED != 0
    }

    #[inline]
    pub(super) fn has_handle(self) -> bool {
        self.0 & HANDLE != 0
    }

    #[inline]
    pub(super) fn is_awaited(self) -> bool {
        self.0 & AWAITED != 0
    }

    #[inline]
    fn references(self) -> i64 {
        self.0 as i64 >> REFERENCE_SHIFT
    }

    #[inline]
    fn plus(self, references: i32) -> Self {
        Self(self.0.wrapping_add_signed(i64::from(references) << REFERENCE_SHIFT))
    }

    #[inline]
    fn checked(self) -> Self {
        if self.references() > MOST_REFERENCES {
            std::process::abort();
        }
        self
    }

    #[inline]
    fn next_after_release(self) -> Next {
        let is_unused = self.0 & (ENDED | HANDLE) == ENDED && self.references() == 0;
        if is_unused { Next::Free } else { Next::Nothing }
    }
}

impl State {
    #[inline]
    pub(super) fn spawned() -> Self {
        Self(AtomicU64::new(SCHEDULED | HANDLE))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Returns the states before and after.
    #[inline]
    fn update(&self, change: impl Fn(Snapshot) -> Snapshot) -> (Snapshot, Snapshot) {
        let mut before = Snapshot(self.0.load(Relaxed));
        loop {
            let after = change(before);
            match self.replace(before, after) {
                Ok(()) => return (before, after),
                Err(latest) => before = latest,
            }
        }
    }

    #[inline]
    fn replace(&self, before: Snapshot, after: Snapshot) -> Result<(), Snapshot> {
        self.0.compare_exchange(before.0, after.0, AcqRel, Acquire).map(drop).map_err(Snapshot)
    }

    /// As with `Arc`, the reference that is being cloned gives all the ordering that is needed.
    #[inline]
    pub(super) fn add_references(&self, references: i32) {
        Snapshot(self.0.fetch_add(Snapshot(0).plus(references).0, Relaxed)).checked();
    }

    #[inline]
    pub(super) fn release(&self) -> Next {
        Snapshot(self.0.fetch_sub(1 << REFERENCE_SHIFT, AcqRel)).plus(-1).next_after_release()
    }

    /// A waker that is used up gives back its reference in the same step.
    #[inline]
    pub(super) fn wake(&self, is_used_up: bool) -> Next {
        self.wake_with(0, -i32::from(is_used_up))
    }

    pub(super) fn abort(&self) -> Next {
        self.wake_with(ABORTED, 0)
    }

    #[inline]
    fn wake_with(&self, bits: u64, references: i32) -> Next {
        let (before, after) = self.update(|state| {
            let woken = match state.0 & (SCHEDULED | ENDED) {
                0 => SCHEDULED,
                SCHEDULED => NOTIFIED,
                _ => 0,
            };
            Snapshot(state.0 | woken | bits).plus(references)
        });
        if before.0 & (SCHEDULED | ENDED) == 0 {
            Next::Schedule
        } else {
            after.next_after_release()
        }
    }

    #[inline]
    pub(super) fn begin_poll(&self) {
        if self.0.load(Relaxed) & NOTIFIED != 0 {
            self.0.fetch_and(!NOTIFIED, AcqRel);
        }
    }

    /// Ends a poll that did not wake its own task. Returns false if the task must run again all the same.
    #[inline]
    pub(super) fn park(&self, references: i32) -> bool {
        let (_, after) = self.update(|state| {
            let cleared = if state.0 & (NOTIFIED | ABORTED) != 0 { NOTIFIED } else { SCHEDULED };
            Snapshot(state.0 & !cleared).plus(references).checked()
        });
        after.0 & SCHEDULED == 0
    }

    /// Ends the task if its state is still `seen`. If it is awaited, the caller gains a reference.
    #[inline]
    pub(super) fn end(&self, seen: Snapshot, references: i32) -> Result<Next, Snapshot> {
        let ended = Snapshot(seen.0 & !(SCHEDULED | NOTIFIED) | ENDED);
        let ended = ended.plus(references).plus(seen.is_awaited().into());
        match ended.next_after_release() {
            // Nobody else can reach the task, so nobody need be told.
            Next::Free => Ok(Next::Free),
            next => self.replace(seen, ended).map(|()| next),
        }
    }

    /// Returns false, and changes nothing, if the task has ended.
    #[inline]
    pub(super) fn set_awaited(&self, is_awaited: bool) -> bool {
        let bit = if is_awaited { AWAITED } else { 0 };
        let change = |state| (state & ENDED == 0).then_some(state & !AWAITED | bit);
        self.0.fetch_update(AcqRel, Acquire, change).is_ok()
    }

    /// Gives up the handle if the state is still `seen`.
    #[inline]
    pub(super) fn detach(&self, seen: Snapshot) -> Result<Next, Snapshot> {
        let detached = Snapshot(seen.0 & !HANDLE);
        self.replace(seen, detached).map(|()| detached.next_after_release())
    }
}
