//! What the current thread is to a cluster.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::thread::LocalKey;

use super::cluster::Handle;
use super::monitor::SparkSample;
use super::shared::Shared;
use super::shutdown::Reaper;
use super::spark::halves::stop_hurrying;
use super::worker::Worker;
use crate::finally::Finally;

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
    /// Null, or the worker of the latest context on this stack that has one.
    static OWN_WORKER: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl<'a, 'w> Context<'a, 'w> {
    /// Makes this the thread's context while `body` runs.
    pub(crate) fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        // A hurry belongs to the context in which it began.
        stop_hurrying();
        let set = |key: &'static LocalKey<Cell<*const ()>>, value| {
            let earlier = key.replace(value);
            Finally(move || {
                key.set(earlier);
                stop_hurrying();
            })
        };
        let worker = self.worker().map(|worker| ptr::from_ref(worker).cast());
        let _restore = (
            set(&CURRENT, ptr::from_ref(self).cast()),
            worker.map(|worker| set(&OWN_WORKER, worker)),
        );
        body()
    }

    #[inline]
    pub(crate) fn worker(self) -> Option<&'a Worker<'w>> {
        match self {
            Self::Worker(worker) => Some(worker),
            _ => None,
        }
    }

    /// Hands a spark's sample to the cluster that this thread is in, if any.
    pub(crate) fn record_spark(self, sample: SparkSample) {
        match self {
            Self::Worker(worker) => worker.seat.spark_samples.record(sample),
            Self::Visitor(handle) => handle.home.shared.seats[0].spark_samples.record(sample),
            Self::Outside | Self::Reaper(_) => {}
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

/// Runs `body` in the context of this thread's own worker, even inside another cluster's `block_on`.
pub(crate) fn within_own_worker<R>(body: impl FnOnce() -> R) -> R {
    // SAFETY: as in `with`.
    match unsafe { OWN_WORKER.get().cast::<Worker<'_>>().as_ref() } {
        Some(worker) => Context::Worker(worker).enter(body),
        None => body(),
    }
}
