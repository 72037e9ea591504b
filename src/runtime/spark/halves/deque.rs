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
//! See Note "Asymmetric" for the fences.

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::compiler_fence;

use crossbeam_utils::CachePadded;

use crate::lock::Unpoisoned;
use crate::runtime::spark::fence;
use crate::runtime::sync::Mutex;
use crate::runtime::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::runtime::sync::atomic::{self, AtomicPtr, AtomicUsize};

/// Set in a slot's pointer by a thief that wants to know whether the half stays.
const WATCHED: usize = 1;

/// `G` is more data for the lock to guard.
pub(super) struct Deque<G> {
    ends: CachePadded<Ends>,
    /// A ring, made by the first owner. Its length is a power of two.
    slots: OnceLock<Box<[AtomicPtr<()>]>>,
    capacity: usize,
    guarded: Mutex<Guarded<G>>,
}

struct Ends {
    bottom: AtomicUsize,
    /// Written only under the lock, like `top`, which it equals except during a theft.
    claimed: AtomicUsize,
    top: AtomicUsize,
}

struct Guarded<G> {
    has_owner: bool,
    owner_fences: bool,
    extra: G,
}

pub(super) struct Owner<'a, G> {
    pub(super) deque: &'a Deque<G>,
    slots: &'a [AtomicPtr<()>],
    /// Pushes below this position cannot overwrite a slot that a thief may yet read.
    ceiling: Cell<usize>,
    fences: Cell<bool>,
}

/// Where a half was pushed.
#[derive(Clone, Copy)]
pub(super) struct Position(usize);

#[inline]
fn slot(slots: &[AtomicPtr<()>], position: usize) -> &AtomicPtr<()> {
    &slots[position & slots.len().wrapping_sub(1)]
}

impl<G> Deque<G> {
    pub(super) fn new(capacity: usize, extra: G) -> Self {
        let [bottom, claimed, top] = [0; 3].map(AtomicUsize::new);
        Self {
            ends: CachePadded::new(Ends { bottom, claimed, top }),
            slots: OnceLock::new(),
            capacity,
            guarded: Mutex::new(Guarded { has_owner: false, owner_fences: true, extra }),
        }
    }

    /// Panics if there is an owner already. The new one fences, and has no room yet.
    pub(super) fn owner(&self) -> Owner<'_, G> {
        let mut guarded = self.guarded.lock().unpoisoned();
        assert!(!std::mem::replace(&mut guarded.has_owner, true), "a deque has one owner");
        guarded.owner_fences = true;
        let slots = self.slots.get_or_init(|| {
            (0..self.capacity.next_power_of_two())
                .map(|_| AtomicPtr::new(ptr::null_mut()))
                .collect()
        });
        Owner { deque: self, slots, ceiling: Cell::new(0), fences: Cell::new(true) }
    }

    pub(super) fn len(&self) -> usize {
        let top = self.ends.top.load(Acquire);
        self.ends.bottom.load(Acquire).saturating_sub(top).min(self.capacity)
    }

    /// Whether the oldest half is still there after `pause`, or after an earlier thief's. The mark
    /// costs the owner nothing: its next push into that slot wipes it.
    pub(super) fn oldest_outlasts(&self, pause: impl FnOnce()) -> bool {
        let Some(slots) = self.slots.get() else { return false };
        let oldest = || slot(slots, self.ends.top.load(Acquire));
        let half = oldest().load(Relaxed);
        if half.addr() & WATCHED == 0 {
            let _ =
                oldest().compare_exchange(half, half.map_addr(|it| it | WATCHED), Relaxed, Relaxed);
            pause();
        }
        self.len() > 0 && oldest().load(Relaxed).addr() & WATCHED != 0
    }

    /// Looks at the guarded data, unless somebody else has the lock.
    pub(super) fn peek<R>(&self, look: impl FnOnce(&G) -> R) -> Option<R> {
        self.guarded.try_lock().ok().map(|guarded| look(&guarded.extra))
    }

    /// Takes the oldest half, if `permits` says so under the lock.
    pub(super) fn steal(&self, permits: impl FnOnce(&G) -> bool) -> Option<*mut ()> {
        let guarded = self.guarded.try_lock().ok()?;
        if self.len() == 0 || !permits(&guarded.extra) {
            return None;
        }
        let (slots, top) = (self.slots.get()?, self.ends.top.load(Relaxed));
        self.ends.claimed.store(top + 1, Relaxed);
        atomic::fence(SeqCst);
        let fenced = guarded.owner_fences || fence::heavy();
        if !fenced || self.ends.bottom.load(Acquire) <= top {
            self.ends.claimed.store(top, Relaxed);
            return None;
        }
        let half = slot(slots, top).load(Relaxed);
        // Pairs with `Owner::allow`: the slot is reused only after our read.
        self.ends.top.store(top + 1, Release);
        Some(half.map_addr(|it| it & !WATCHED))
    }
}

impl<G> Owner<'_, G> {
    /// Lets pushes go on until the deque holds `most` halves, or is full.
    pub(super) fn allow(&self, most: usize) {
        self.ceiling.set(self.deque.ends.top.load(Acquire) + most.min(self.deque.capacity));
    }

    /// Chooses who pays for the fences from now on.
    pub(super) fn set_fences(&self, fences: bool) {
        if self.fences.get() != fences {
            self.deque.guarded.lock().unpoisoned().owner_fences = fences;
            self.fences.set(fences);
        }
    }

    pub(super) fn with_extra<R>(&self, change: impl FnOnce(&mut G) -> R) -> R {
        change(&mut self.deque.guarded.lock().unpoisoned().extra)
    }

    /// Where the next push goes, if it is allowed.
    #[inline]
    pub(super) fn vacancy(&self) -> Option<Position> {
        let bottom = self.deque.ends.bottom.load(Relaxed);
        (bottom < self.ceiling.get()).then_some(Position(bottom))
    }

    /// Fills the latest [`Self::vacancy`], and fences.
    #[inline]
    pub(super) fn push(&self, Position(position): Position, half: *mut ()) {
        slot(self.slots, position).store(half, Relaxed);
        self.deque.ends.bottom.store(position + 1, Release);
        self.fence();
    }

    /// Takes back the newest half. Returns false if it was stolen.
    #[inline]
    pub(super) fn pop(&self, Position(position): Position) -> bool {
        // `Release`, because a thief that reads this value goes on to read the slots above it.
        self.deque.ends.bottom.store(position, Release);
        self.fence();
        self.deque.ends.claimed.load(Relaxed) <= position || self.settle(position)
    }

    #[cold]
    fn settle(&self, position: usize) -> bool {
        let _thieves_out = self.deque.guarded.lock().unpoisoned();
        let ends = &self.deque.ends;
        if ends.top.load(Relaxed) <= position {
            return true;
        }
        // All older halves are stolen too, so the deque is empty, and begins anew here.
        ends.top.store(position, Release);
        ends.claimed.store(position, Relaxed);
        self.ceiling.set(0);
        false
    }

    #[inline]
    fn fence(&self) {
        if self.fences.get() {
            std::hint::cold_path();
            atomic::fence(SeqCst);
        }
        compiler_fence(SeqCst);
    }
}

impl<G> Drop for Owner<'_, G> {
    fn drop(&mut self) {
        self.deque.guarded.lock().unpoisoned().has_owner = false;
    }
}
