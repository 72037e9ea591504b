//! The pending halves of one worker's joins, as pointers that this module never follows.
//!
//! Note "Deque": joins nest, so the owner pushes and pops at the *bottom* of a stack, and thieves
//! take the oldest from its `top`, one thief at a time under a lock. It is Cilk's THE protocol:
//!
//! - The owner lowers the bottom, **fences**, and reads `claimed`. If no claim reaches its half, the
//!   half is its own. Otherwise it takes the lock, where `top` says whether the claim succeeded.
//! - A thief raises `claimed`, **fences**, and reads the bottom. If the half is still there, it raises
//!   `top`. Otherwise it withdraws its claim.
//!
//! At least one side sees the other's write, so each half is either popped or stolen, never both.
//!
//! A join's speed is set by its number of instructions and stores. So the bottom is not stored: it lies
//! `pushed` slots past `origin`, and these two count the pushes and pops, which is needed anyway. Others read
//! them in that order, and so can only find the bottom too low, which at worst loses them a theft.

#![allow(unsafe_code)]

use std::ptr;

use crate::lock::Unpoisoned;
use crate::runtime::fence;
use crate::runtime::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::runtime::sync::atomic::{self, AtomicPtr, AtomicU64};
use crate::runtime::sync::{self, MODELLING, Mutex, MutexGuard};

/// Set in a slot's pointer by a thief that wants to know whether the half stays.
const WATCHED: usize = 1;
/// A stolen half keeps its slot until its join ends, though it no longer counts as in the pool.
const SLOTS_FOR_STOLEN: usize = if MODELLING { 1 } else { 256 };

type Slot = AtomicPtr<()>;

/// `G` is more data for the lock to guard. All that an unfenced join touches is in the first line.
#[repr(C, align(128))]
pub(super) struct Deque<G> {
    pushed: AtomicU64,
    /// The first slot, less one for every pop, also those that find their half stolen. It is never followed.
    origin: AtomicPtr<Slot>,
    /// Written only under the lock, like `top`, whose slot it is except during a theft.
    claimed: AtomicPtr<Slot>,
    /// The value of `pushed` at which the owner must take the slow path.
    unfenced_until: AtomicU64,
    /// Not a `Box`, which would claim to be the only pointer to them.
    slots: Vec<Slot>,
    top: AtomicU64,
    guarded: Mutex<Guarded<G>>,
}

pub(super) struct Guarded<G> {
    pub(super) has_owner: bool,
    /// Whether a pending half may have been pushed unfenced. See Note "Unfenced".
    pub(super) owner_is_unfenced: bool,
    pub(super) extra: G,
    /// Halves that were stolen or discarded.
    lost: u64,
}

/// Who makes the owner's fences.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fence {
    Own,
    LeftToOthers,
}

impl Fence {
    #[inline(always)]
    pub(super) fn make(self) {
        if self == Self::Own { atomic::fence(SeqCst) } else { fence::light() }
    }
}

/// For any thread.
impl<G> Deque<G> {
    pub(super) fn new(capacity: usize, extra: G) -> Self {
        let [pushed, unfenced_until, top] = [0; 3].map(AtomicU64::new);
        let slots =
            Vec::from_iter((0..capacity + SLOTS_FOR_STOLEN).map(|_| Slot::new(ptr::null_mut())));
        let [origin, claimed] = [slots.as_ptr().cast_mut(); 2].map(AtomicPtr::new);
        let guarded =
            Mutex::new(Guarded { has_owner: false, owner_is_unfenced: false, extra, lost: 0 });
        Self { pushed, origin, claimed, unfenced_until, slots, top, guarded }
    }

    pub(super) fn pushed(&self) -> u64 {
        self.pushed.load(Acquire)
    }

    fn slot(&self, index: u64) -> *mut Slot {
        self.slots.as_ptr().cast_mut().wrapping_add(index as usize)
    }

    /// The pushes, and the pops as of a little later.
    fn pushed_and_popped(&self) -> (u64, u64) {
        let pushed = self.pushed();
        // `origin` wraps round sooner than the counts do, so only their difference is taken from it.
        let bottom = self.origin.load(Acquire).wrapping_add(pushed as usize);
        let bytes = bottom.addr().wrapping_sub(self.slots.as_ptr().addr()).cast_signed();
        (pushed, pushed.wrapping_sub_signed((bytes / size_of::<Slot>().cast_signed()) as i64))
    }

    fn bottom(&self) -> u64 {
        let (pushed, popped) = self.pushed_and_popped();
        pushed.saturating_sub(popped)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        let top = self.top.load(Acquire);
        self.bottom().saturating_sub(top) as usize
    }

    /// How many halves the owner has popped to run them.
    pub(super) fn taken_back(&self) -> u64 {
        let guarded = self.lock();
        // Those that have left were popped, or are stolen and lie below `top`. One is both while its
        // owner waits for this lock. Then none is pending, and so all that were pushed have left.
        let left = (self.pushed_and_popped().1 + self.top.load(Relaxed)).min(self.pushed());
        left - guarded.lost
    }

    pub(super) fn force_slow_path(&self) {
        if self.unfenced_until.load(Relaxed) != 0 {
            self.unfenced_until.store(0, Relaxed);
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
        let Some(oldest) = self.slots.get(self.top.load(Acquire) as usize) else { return false };
        if oldest.load(Relaxed).addr() & WATCHED == 0 {
            // Not a compare-and-swap: a later half may have the same address, and must not get the
            // dead one's pointer.
            sync::set_tag(oldest, WATCHED);
            pause();
        }
        self.len() > 0 && oldest.load(Relaxed).addr() & WATCHED != 0
    }

    /// Takes the oldest half if `permits` says so, and passes it to `receive`. Both run under the
    /// lock, so before the owner can learn of the theft.
    pub(super) fn steal<R>(
        &self,
        permits: impl FnOnce(&G) -> bool,
        receive: impl FnOnce(*mut ()) -> R,
    ) -> Option<R> {
        let mut guarded = self.guarded.try_lock().ok()?;
        if self.len() == 0 || !permits(&guarded.extra) {
            return None;
        }
        let top = self.top.load(Relaxed);
        self.claimed.store(self.slot(top + 1), Relaxed);
        atomic::fence(SeqCst);
        let fenced = !guarded.owner_is_unfenced || fence::heavy();
        if !fenced || self.bottom() <= top {
            self.claimed.store(self.slot(top), Relaxed);
            return None;
        }
        self.top.store(top + 1, Release);
        guarded.lost += 1;
        Some(receive(self.slots[top as usize].load(Relaxed).map_addr(|it| it & !WATCHED)))
    }
}

/// For the owner only.
impl<G> Deque<G> {
    #[inline]
    pub(super) fn free_slots(&self) -> u64 {
        self.slots.len() as u64 - self.bottom()
    }

    /// Has [`Self::push`] return false at the last of so many more pushes.
    pub(super) fn allow_unfenced(&self, pushes: u64) {
        self.unfenced_until.store(self.pushed() + pushes, Relaxed);
    }

    /// Returns whether the owner may go on unfenced.
    ///
    /// # Safety
    /// The caller is the owner, and a slot is free.
    #[inline(always)]
    pub(super) unsafe fn push(&self, half: *mut (), fence: Fence) -> bool {
        let pushed = self.pushed.load(Relaxed);
        let bottom = self.origin.load(Relaxed).wrapping_add(pushed as usize);
        // SAFETY: the owner reads the bottom exactly, and by the contract it is within the slots.
        unsafe { &*bottom }.store(half, Relaxed);
        self.pushed.store(pushed + 1, Release);
        fence.make();
        pushed + 1 < self.unfenced_until.load(Relaxed)
    }

    /// Takes back the newest half, to run it. Returns false if it was stolen.
    #[inline(always)]
    pub(super) fn pop(&self, fence: Fence) -> bool {
        let bottom = self.lower_bottom();
        fence.make();
        self.claimed.load(Relaxed) <= bottom || self.pop_contested()
    }

    /// Takes back the newest half, to drop it. Returns false if it was stolen.
    pub(super) fn discard(&self) -> bool {
        let mut guarded = self.lock();
        self.lower_bottom();
        let is_ours = self.settle(&guarded);
        guarded.lost += u64::from(is_ours);
        is_ours
    }

    #[inline(always)]
    fn lower_bottom(&self) -> *mut Slot {
        let origin = self.origin.load(Relaxed).wrapping_sub(1);
        self.origin.store(origin, Release);
        origin.wrapping_add(self.pushed.load(Relaxed) as usize)
    }

    #[cold]
    #[inline(never)]
    fn pop_contested(&self) -> bool {
        self.settle(&self.lock())
    }

    fn settle(&self, _thieves_out: &Guarded<G>) -> bool {
        let bottom = self.bottom();
        if self.top.load(Relaxed) <= bottom {
            return true;
        }
        // All older halves are stolen too, so the deque is empty, and begins anew here.
        self.top.store(bottom, Release);
        self.claimed.store(self.slot(bottom), Relaxed);
        false
    }
}
