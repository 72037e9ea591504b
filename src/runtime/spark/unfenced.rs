//! Joins that make no fence, and how a worker that goes to sleep still hears of their halves.
//!
//! Note "Unfenced": a join has two races, each of which needs a store-load fence on both sides.
//! Its *pop* races with a thief's claim (Note "Deque"). Its *push* races with a worker that parks
//! (Note "Sleep"). While joins are dense, their owner makes only light fences, and the other side
//! makes a heavy one (Note "Asymmetric"). Such a join also skips the slow-path checks: room in the
//! pool, the next sample, and whether a sleeper needs waking. One comparison after the push, of
//! `pushed` against the deque's `unfenced_until`, stands for all three. The rules:
//!
//! 1. Before its first unfenced join, the owner sets `owner_is_unfenced` under the deque's lock. It
//!    clears that only while no half is pending. A thief reads it under the same lock, and if it is
//!    set makes a heavy fence between its claim and its look at the bottom.
//! 2. `unfenced_until` allows no more pushes than the deque has free slots. The push that reaches it
//!    sends the thread's next join down the slow path, makes a real fence, and announces its half.
//! 3. The owner adds itself to [`UnfencedWorkers`] and sets `unfenced_until` inside a join that then
//!    makes a real fence and announces its half. It leaves only between pieces of work.
//! 4. A last look that finds no half, while any worker is counted there, sets every `unfenced_until`
//!    to zero, makes a heavy fence, and looks again.
//!
//! By rule 1 each half is popped or stolen, never both. And no half stays unseen by a worker that
//! parks. If the fence of rule 3 comes after the sleeper's, that join sees the sleeper and wakes it.
//! If it comes before, the sleeper sees the count, and its zero replaces the owner's limit. For each
//! later push, either the light fence comes first and the second look sees the half, or the heavy
//! one does, and the owner reads the zero and announces the half by rule 2.
//!
//! A worker in backoff skips rule 4, since it comes back by itself. The timer and a thunk from
//! outside also zero the limit, but need no fence: their checks may come late.

use crossbeam_utils::CachePadded;

use super::halves::Forker;
use crate::runtime::fence;
use crate::runtime::sync::atomic::AtomicUsize;
use crate::runtime::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many of a cluster's workers may be offering halves without a fence.
#[derive(Default)]
pub(crate) struct UnfencedWorkers(CachePadded<AtomicUsize>);

impl UnfencedWorkers {
    /// Rule 3. Of the `joins`, the first is the caller's own, which it must make with fences.
    pub(crate) fn enter(&self, forker: &Forker<'_>, joins: u64) {
        if !forker.is_counted.replace(true) {
            // The fence after the caller's push orders this before any later last look.
            self.0.fetch_add(1, Relaxed);
        }
        forker.allow_unfenced(joins);
    }

    /// Spares other workers their heavy fences. For between pieces of work only.
    #[inline]
    pub(crate) fn leave(&self, forker: &Forker<'_>) {
        if forker.is_counted.take() {
            forker.require_fences();
            // Pairs with `any`: who sees us gone also sees our last pop.
            self.0.fetch_sub(1, Release);
        }
    }

    pub(crate) fn any(&self) -> bool {
        self.0.load(Acquire) > 0
    }

    /// Rule 4: whether `look` finds a spark. If not, the next one will be announced.
    pub(crate) fn last_look(
        &self,
        look: impl Fn() -> bool,
        force_slow_paths: impl FnOnce(),
    ) -> bool {
        let after_handshake = || {
            force_slow_paths();
            fence::heavy() && look()
        };
        look() || (self.any() && after_handshake())
    }
}
