//! A bounded first-in first-out ring that one thread fills and any thread empties.
//!
//! Note "Ring": `head` and `tail` count all items ever taken and put, in 64 bits, so they never
//! wrap. The rules:
//!
//! 1. Only the one [`Producer`] writes slots and `tail`. It writes a slot only while the slot is
//!    outside `head..tail`, and publishes it with a `Release` store of `tail`.
//! 2. A consumer copies pointers out of `head..tail` and then moves `head` past them with a
//!    compare-and-swap. Until that succeeds the copies may be stale, and are not followed.
//! 3. If it succeeds, `head` has not moved since the copy, so by rule 1 nobody overwrote those
//!    slots, and no other consumer can claim them: the consumer now owns the items.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;

use crate::runtime::sync::MODELLING;
use crate::runtime::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::runtime::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

pub(crate) const CAPACITY: u64 = if MODELLING { 4 } else { 1024 };

/// An owned value that fits in one pointer.
pub(crate) trait Pointer: Send {
    fn into_raw(self) -> NonNull<()>;

    /// # Safety
    /// `raw` came from [`Self::into_raw`], and is turned back only once.
    unsafe fn from_raw(raw: NonNull<()>) -> Self;
}

#[cfg(test)]
impl<T: Send> Pointer for Box<T> {
    fn into_raw(self) -> NonNull<()> {
        NonNull::from(Box::leak(self)).cast()
    }

    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        // SAFETY: by the contract, this is a leaked box that nobody else will free.
        unsafe { Box::from_raw(raw.cast().as_ptr()) }
    }
}

pub(crate) struct Ring<T: Pointer> {
    ends: CachePadded<Ends>,
    slots: Box<[AtomicPtr<()>; CAPACITY as usize]>,
    has_producer: AtomicBool,
    /// Items only ever move between threads, so `T: Send` makes the ring `Sync`.
    items: PhantomData<fn(T) -> T>,
}

/// They share a cache line because the owner, which uses them most, uses both.
struct Ends {
    head: AtomicU64,
    tail: AtomicU64,
}

/// The right to fill a ring. It cannot be shared between threads.
pub(crate) struct Producer<'a, T: Pointer> {
    ring: &'a Ring<T>,
    not_sync: PhantomData<Cell<()>>,
}

impl<T: Pointer> Ring<T> {
    pub(crate) fn new() -> Self {
        Self {
            ends: CachePadded::new(Ends { head: AtomicU64::new(0), tail: AtomicU64::new(0) }),
            slots: Box::new(std::array::from_fn(|_| AtomicPtr::new(ptr::null_mut()))),
            has_producer: AtomicBool::new(false),
            items: PhantomData,
        }
    }

    /// Panics on a second call.
    pub(crate) fn producer(&self) -> Producer<'_, T> {
        assert!(!self.has_producer.swap(true, Relaxed), "a ring has one producer");
        Producer { ring: self, not_sync: PhantomData }
    }

    /// The positions of the items now in the ring.
    #[inline]
    pub(crate) fn span(&self) -> std::ops::Range<u64> {
        // Whoever moved `head` had seen `tail` at least as far, so this order keeps head ≤ tail.
        let head = self.ends.head.load(Acquire);
        head..self.ends.tail.load(Acquire)
    }

    #[inline]
    pub(crate) fn len(&self) -> u64 {
        let span = self.span();
        (span.end - span.start).min(CAPACITY)
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        self.take(|_| 1, |_, _| {}).map(|(item, _)| item)
    }

    /// Also starts to load the next item into the cache. A task that was woken here but last ran on
    /// another core then arrives while this one runs. A stale pointer does no harm.
    #[inline]
    pub(crate) fn pop_and_prefetch(&self) -> Option<T> {
        // First, since a load of `head` would stall behind the pop's compare-and-swap.
        if !MODELLING {
            let next = self.slot(self.ends.head.load(Relaxed) + 1).load(Relaxed).cast::<u8>();
            [0, 64, 128]
                .into_iter()
                .for_each(|offset| crate::sys::prefetch(next.wrapping_add(offset)));
        }
        self.pop()
    }

    /// Takes the oldest `how_many(len)` items. It returns the first and the number of others, whose
    /// pointers went to `copy_other`, which may be called again for a later try.
    #[inline]
    fn take(
        &self,
        how_many: impl Fn(u64) -> u64,
        copy_other: impl Fn(u64, *mut ()),
    ) -> Option<(T, u64)> {
        loop {
            let span = self.span();
            if span.is_empty() {
                return None;
            }
            let len = span.end - span.start;
            let count = how_many(len).clamp(1, len);
            let first = self.slot(span.start).load(Relaxed);
            for other in 0..count - 1 {
                copy_other(other, self.slot(span.start + 1 + other).load(Relaxed));
            }
            // The `Release` half pairs with the producer's load of `head`: it reuses these slots
            // only after our copies.
            let head = &self.ends.head;
            if head.compare_exchange(span.start, span.start + count, AcqRel, Relaxed).is_ok() {
                // SAFETY: by rule 3 of Note "Ring", `first` is what `Producer::push` got from
                // `into_raw`, and is ours alone.
                return Some((unsafe { T::from_raw(NonNull::new_unchecked(first)) }, count - 1));
            }
        }
    }

    #[inline]
    fn slot(&self, position: u64) -> &AtomicPtr<()> {
        &self.slots[(position % CAPACITY) as usize]
    }
}

impl<T: Pointer> Drop for Ring<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

impl<T: Pointer> Producer<'_, T> {
    /// How many items fit. Only this producer can make it shrink.
    #[inline]
    pub(crate) fn room(&self) -> u64 {
        CAPACITY - self.ring.len()
    }

    /// Returns the new length, or the item if the ring is full.
    #[inline]
    pub(crate) fn push(&self, item: T) -> Result<u64, T> {
        // First, so that no foreign code runs between reading `tail` and writing it.
        let raw = item.into_raw();
        let span = self.ring.span();
        let len = span.end - span.start;
        if len == CAPACITY {
            // SAFETY: it came from `into_raw` just now, and went nowhere.
            return Err(unsafe { T::from_raw(raw) });
        }
        self.ring.slot(span.end).store(raw.as_ptr(), Relaxed);
        self.ring.ends.tail.store(span.end + 1, Release);
        Ok(len + 1)
    }

    /// Takes the older half of `victim`, as far as it fits. Returns the oldest item and the number
    /// of others, which are now in this ring.
    pub(crate) fn steal_half(&self, victim: &Ring<T>) -> Option<(T, u64)> {
        let tail = self.ring.ends.tail.load(Relaxed);
        let room = self.room();
        // The copies land beyond our `tail`, where nobody looks until they are ours (rule 1).
        let (first, others) = victim.take(
            |len| len.div_ceil(2).min(room + 1),
            |other, raw| self.ring.slot(tail + other).store(raw, Relaxed),
        )?;
        self.ring.ends.tail.store(tail + others, Release);
        Some((first, others))
    }
}
