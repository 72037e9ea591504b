//! The pending halves of one worker's joins, as pointers that this module never follows.
//!
//! Note "Deque": joins nest, so the owner pushes and pops at the `bottom` of a stack, and thieves
//! take the oldest from its `top`, one thief at a time under a lock. It is Cilk's THE protocol:
//!
//! - The owner lowers `bottom`, **fences**, and reads `claimed`. If no claim reaches its half, the
//!   half is its own. Otherwise it takes the lock, where `top` says whether the claim succeeded.
//! - A thief raises `claimed`, **fences**, and reads `bottom`. If the half is still there, it raises
//!   `top`. Otherwise it withdraws its claim.
//!
//! At least one side sees the other's write, so each half is either popped or stolen, never both.
//!
//! Note "Hurry": an owner may *hurry* for a number of pushes, leaving its fences to the other side
//! (Note "Asymmetric"). After each push it makes one check, of `pushed` against `hurry_until`. That
//! stands for all else that it would have to check: room in the pool, the next sample, and whether a
//! sleeper needs waking. Anyone who wants its attention sets `hurry_until` to zero.

use std::ptr;
use std::sync::atomic::compiler_fence;

use crate::lock::Unpoisoned;
use crate::runtime::spark::fence;
use crate::runtime::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::runtime::sync::atomic::{self, AtomicPtr, AtomicU64, AtomicUsize};
use crate::runtime::sync::{MODELLING, Mutex, MutexGuard};

/// Set in a slot's pointer by a thief that wants to know whether the half stays.
const WATCHED: usize = 1;
/// A stolen half keeps its slot until its join ends, though it no longer counts as in the pool.
const SLOTS_FOR_STOLEN: usize = if MODELLING { 1 } else { 256 };

/// `G` is more data for the lock to guard. All that a hurrying owner touches is in the first line.
#[repr(C, align(128))]
pub(super) struct Deque<G> {
    bottom: AtomicUsize,
    /// Written only under the lock, like `top`, which it equals except during a theft.
    claimed: AtomicUsize,
    pushed: AtomicU64,
    taken_back: AtomicU64,
    hurry_until: AtomicU64,
    slots: Box<[AtomicPtr<()>]>,
    top: AtomicUsize,
    guarded: Mutex<Guarded<G>>,
}

pub(super) struct Guarded<G> {
    pub(super) has_owner: bool,
    /// Whether a pending half may have been pushed in a hurry.
    pub(super) owner_hurries: bool,
    pub(super) extra: G,
}

/// Who makes the owner's fences.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fence {
    Own,
    LeftToOthers,
}

impl Fence {
    #[inline(always)]
    fn make(self) {
        if self == Self::Own { atomic::fence(SeqCst) } else { compiler_fence(SeqCst) }
    }
}

#[inline(always)]
fn increment(count: &AtomicU64) -> u64 {
    let raised = count.load(Relaxed) + 1;
    count.store(raised, Release);
    raised
}

/// For any thread.
impl<G> Deque<G> {
    pub(super) fn new(capacity: usize, extra: G) -> Self {
        let [bottom, claimed, top] = [0; 3].map(AtomicUsize::new);
        let [pushed, taken_back, hurry_until] = [0; 3].map(AtomicU64::new);
        let slots = (0..capacity + SLOTS_FOR_STOLEN).map(|_| AtomicPtr::new(ptr::null_mut())).collect();
        let guarded = Mutex::new(Guarded { has_owner: false, owner_hurries: false, extra });
        Self { bottom, claimed, pushed, taken_back, hurry_until, slots, top, guarded }
    }

    pub(super) fn len(&self) -> usize {
        let top = self.top.load(Acquire);
        self.bottom.load(Acquire).saturating_sub(top)
    }

    /// How many halves were ever taken back to be run, and how many were pushed, read in that order.
    pub(super) fn counts(&self) -> (u64, u64) {
        (self.taken_back.load(Acquire), self.pushed.load(Acquire))
    }

    pub(super) fn interrupt(&self) {
        if self.hurry_until.load(Relaxed) != 0 {
            self.hurry_until.store(0, Relaxed);
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Guarded<G>> {
        self.guarded.lock().unpoisoned()
    }

    /// Looks at the guarded data, unless somebody else has the lock.
    pub(super) fn peek<R>(&self, look: impl FnOnce(&G) -> R) -> Option<R> {
        self.guarded.try_lock().ok().map(|guarded| look(&guarded.extra))
    }

    /// Whether the oldest half is still there after `pause`, or after an earlier thief's. The mark
    /// costs the owner nothing: its next push into that slot wipes it.
    pub(super) fn oldest_outlasts(&self, pause: impl FnOnce()) -> bool {
        let Some(oldest) = self.slots.get(self.top.load(Acquire)) else { return false };
        let half = oldest.load(Relaxed);
        if half.addr() & WATCHED == 0 {
            let _ = oldest.compare_exchange(half, half.map_addr(|it| it | WATCHED), Relaxed, Relaxed);
            pause();
        }
        self.len() > 0 && oldest.load(Relaxed).addr() & WATCHED != 0
    }

    /// Takes the oldest half, if `permits` says so under the lock.
    pub(super) fn steal(&self, permits: impl FnOnce(&G) -> bool) -> Option<*mut ()> {
        let guarded = self.guarded.try_lock().ok()?;
        if self.len() == 0 || !permits(&guarded.extra) {
            return None;
        }
        let top = self.top.load(Relaxed);
        self.claimed.store(top + 1, Relaxed);
        atomic::fence(SeqCst);
        let fenced = !guarded.owner_hurries || fence::heavy();
        if !fenced || self.bottom.load(Acquire) <= top {
            self.claimed.store(top, Relaxed);
            return None;
        }
        self.top.store(top + 1, Release);
        Some(self.slots[top].load(Relaxed).map_addr(|it| it & !WATCHED))
    }
}

/// For the owner only.
impl<G> Deque<G> {
    pub(super) fn free_slots(&self) -> usize {
        self.slots.len() - self.bottom.load(Relaxed)
    }

    /// Has [`Self::push`] ask for attention at the last of so many more pushes.
    pub(super) fn hurry_for(&self, pushes: u64) {
        self.hurry_until.store(self.pushed.load(Relaxed) + pushes, Relaxed);
    }

    /// Returns whether the owner may go on hurrying. Panics, with nothing changed, if no slot is free.
    #[inline(always)]
    pub(super) fn push(&self, half: *mut (), fence: Fence) -> bool {
        let position = self.bottom.load(Relaxed);
        self.slots[position].store(half, Relaxed);
        let pushed = increment(&self.pushed);
        self.bottom.store(position + 1, Release);
        fence.make();
        pushed < self.hurry_until.load(Relaxed)
    }

    /// Takes back the newest half. Returns false if it was stolen.
    #[inline(always)]
    pub(super) fn pop(&self, fence: Fence) -> bool {
        let position = self.bottom.load(Relaxed) - 1;
        // `Release`, because a thief that reads this value goes on to read the slots above it.
        self.bottom.store(position, Release);
        fence.make();
        self.claimed.load(Relaxed) <= position || self.settle()
    }

    #[inline(always)]
    pub(super) fn count_taken_back(&self) {
        increment(&self.taken_back);
    }

    #[cold]
    #[inline(never)]
    fn settle(&self) -> bool {
        let _thieves_out = self.lock();
        let position = self.bottom.load(Relaxed);
        if self.top.load(Relaxed) <= position {
            return true;
        }
        // All older halves are stolen too, so the deque is empty, and begins anew here.
        self.top.store(position, Release);
        self.claimed.store(position, Relaxed);
        false
    }
}
