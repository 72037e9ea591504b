//! What the current thread is to a cluster.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::cluster::Handle;
use super::shared::Shared;
use super::shutdown::Reaper;
use super::worker::Worker;

#[derive(Clone, Copy)]
pub(crate) enum Context<'a, 'w> {
    Outside,
    /// Inside `block_on`.
    Visitor(&'a Handle),
    Worker(&'a Worker<'w>),
    /// Dropping tasks for shutdown.
    Reaper(&'a Reaper),
}

thread_local! {
    /// Null, or the `Context` that a live call of `enter` on this thread borrows.
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl<'a, 'w> Context<'a, 'w> {
    /// Makes this the thread's context while `body` runs.
    pub(crate) fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(*const ());

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }

        let _restore = Restore(CURRENT.replace(ptr::from_ref(self).cast()));
        body()
    }

    #[inline]
    pub(crate) fn worker(self) -> Option<&'a Worker<'w>> {
        match self {
            Self::Worker(worker) => Some(worker),
            _ => None,
        }
    }

    /// The worker, if this thread is one of that cluster's.
    #[inline]
    pub(crate) fn worker_of(self, cluster: &Shared) -> Option<&'a Worker<'w>> {
        self.worker().filter(|worker| ptr::eq(worker.shared, cluster))
    }
}

/// Calls `body` with the current thread's context.
#[inline]
pub(crate) fn with<R>(body: impl FnOnce(Context<'_, '_>) -> R) -> R {
    // SAFETY: a pointer that is not null is borrowed by a call of `enter` further up this thread's
    // stack, which resets it before it returns or unwinds. `body` must accept any lifetimes, so it
    // can neither keep the context nor store a shorter borrow in it.
    let current = unsafe { CURRENT.get().cast::<Context<'_, '_>>().as_ref() };
    body(current.copied().unwrap_or(Context::Outside))
}
