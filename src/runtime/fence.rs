//! A fence that one side gets for free.
//!
//! Note "Asymmetric": taking a spark back races with its theft, and offering a spark or a task with a halt.
//! Each race needs a store-load fence on each side. The owner's side runs millions of times as often,
//! so it only stops the compiler from reordering. The rare side calls Linux's `membarrier`, which
//! makes every running thread of the process execute a real fence at some point during the call.
//! Wherever that point falls in the owner's code, the pair acts as two `SeqCst` fences.
//!
//! Where the call is missing or forbidden, both sides use ordinary fences.
//! `SPARKTOP_MEMBARRIER=0` chooses it, for sandboxes that kill a process for trying.

use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

static WORKS: AtomicBool = AtomicBool::new(false);

/// Registers the process for [`heavy`]. With other threads running that takes some milliseconds,
/// so it is done when a cluster is built, and not at the first spark.
pub(crate) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| WORKS.store(system::register(), Relaxed));
}

/// Whether owners may leave their fences to the other side.
pub(crate) fn heavy_works() -> bool {
    WORKS.load(Relaxed)
}

/// The owner's side. It orders nothing but against a [`heavy`] fence.
#[inline(always)]
pub(crate) fn light() {
    #[cfg(all(test, sparktop_loom))]
    system::order(crate::runtime::sync::ModelledFence::Light);
    compiler_fence(SeqCst);
}

/// Fences every thread of the process, and returns whether it did. A program can forbid the call
/// at any time by sandboxing itself. Owners then go back to fences of their own.
#[must_use]
pub(crate) fn heavy() -> bool {
    let fenced = heavy_works() && system::fence_all_threads();
    if !fenced {
        WORKS.store(false, Relaxed);
    }
    fenced
}

#[cfg(all(target_os = "linux", not(all(test, sparktop_loom))))]
mod system {
    use rustix::thread::{MembarrierCommand, membarrier};

    pub(super) fn register() -> bool {
        membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
    }

    pub(super) fn fence_all_threads() -> bool {
        membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(not(any(target_os = "linux", all(test, sparktop_loom))))]
mod system {
    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn fence_all_threads() -> bool {
        false
    }
}

/// Loom has no `membarrier`. Here each of the two fences updates one atomic, which orders them
/// against each other as real fences are. Unlike `SeqCst` fences they pair with no other fence,
/// so a model fails if the heavy one is left out beside an ordinary one.
#[cfg(all(test, sparktop_loom))]
mod system {
    use loom::sync::atomic::AtomicU32;
    use loom::sync::atomic::Ordering::AcqRel;

    use crate::runtime::sync::ModelledFence;

    loom::lazy_static! {
        static ref FENCES: AtomicU32 = AtomicU32::new(0);
    }

    pub(super) fn register() -> bool {
        true
    }

    pub(super) fn order(fence: ModelledFence) {
        if !fence.is_weakened() {
            FENCES.fetch_add(1, AcqRel);
        }
    }

    pub(super) fn fence_all_threads() -> bool {
        order(ModelledFence::Heavy);
        true
    }
}
