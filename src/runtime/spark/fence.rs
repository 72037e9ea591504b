//! A fence that one side gets for free.
//!
//! Note "Asymmetric": taking a spark back races with its theft, and offering one races with a halt.
//! Both races need a store-load fence on each side. The owner's side runs millions of times as often,
//! so it only stops the compiler from reordering. The rare side calls Linux's `membarrier`, which
//! makes every running thread of the process execute a real fence at some point during the call.
//! Wherever that point falls in the owner's code, the pair acts as two `SeqCst` fences.
//!
//! Where the call is missing or forbidden, both sides use ordinary fences. Loom checks that form.
//! `SPARKTOP_MEMBARRIER=0` chooses it, for sandboxes that kill a process for trying.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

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

#[cfg(target_os = "linux")]
mod system {
    use rustix::thread::{MembarrierCommand, membarrier};

    pub(super) fn register() -> bool {
        membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
    }

    pub(super) fn fence_all_threads() -> bool {
        membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn fence_all_threads() -> bool {
        false
    }
}
