//! Telling a forked child from the process that started our threads. The child has none of them.

use std::sync::Once;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys;

/// How many forks lie between the first process and this one. A load is far cheaper than `getpid`.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process in which something was made.
#[derive(Clone, Copy)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) fn here() -> Self {
        extern "C" fn count() {
            FORKS.fetch_add(1, Relaxed);
        }

        static COUNTING: Once = Once::new();
        COUNTING.call_once(|| sys::call_in_forked_child(count));
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_inherited(self) -> bool {
        FORKS.load(Relaxed) != self.0
    }

    /// For what would otherwise wait for ever.
    #[inline]
    #[track_caller]
    pub(crate) fn refuse_if_inherited(self, what: &str) {
        assert!(
            !self.is_inherited(),
            "this {what} was made before a fork, and its threads are only in the parent; \
             make a new one in the child"
        );
    }
}
