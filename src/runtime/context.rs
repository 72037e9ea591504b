//! What the current thread is to a cluster.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::cluster::Handle;
use super::monitor::SparkSample;
use super::shared::Shared;
use super::shutdown::Reaper;
use super::spark::halves::leave_fast_path;
use super::task::Home;
use super::worker::Worker;
use crate::finally::Finally;

#[derive(Clone, Copy)]
pub(crate) enum Context<'a, 'w> {
    Outside,
    /// Inside `block_on`, or a blocking call.
    BlockOn(&'a Handle),
    Worker(&'a Worker<'w>),
    /// Dropping tasks for shutdown.
    Reaper(&'a Reaper),
}

// `sparktop why` reads `CURRENT`, and needs its type.
thread_local! {
    /// Null, or the `Context` that a live call of `enter` on this thread borrows.
    static CURRENT: Cell<*const Context<'static, 'static>> = const { Cell::new(ptr::null()) };
    /// Null, or the worker of the latest context on this stack that has one.
    static OWN_WORKER: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

impl<'a, 'w> Context<'a, 'w> {
    /// Makes this the thread's context while `body` runs.
    pub(crate) fn enter<R>(&self, body: impl FnOnce() -> R) -> R {
        // Unfenced joins do not look at the context, so they must not outlast it.
        leave_fast_path();
        let outer = (CURRENT.replace(ptr::from_ref(self).cast()), OWN_WORKER.get());
        if let Some(worker) = self.worker() {
            OWN_WORKER.set(ptr::from_ref(worker).cast());
        }
        let _restore = Finally(|| {
            CURRENT.set(outer.0);
            OWN_WORKER.set(outer.1);
            leave_fast_path();
        });
        body()
    }

    #[inline]
    pub(crate) fn worker(self) -> Option<&'a Worker<'w>> {
        match self {
            Self::Worker(worker) => Some(worker),
            _ => None,
        }
    }

    /// The link to the cluster that this thread is in.
    #[inline]
    pub(crate) fn home(self) -> Option<&'a Arc<Home>> {
        match self {
            Self::Outside => None,
            Self::BlockOn(handle) => Some(&handle.home),
            Self::Worker(worker) => Some(&worker.home),
            Self::Reaper(reaper) => Some(&reaper.home),
        }
    }

    /// Hands a spark's sample to the cluster that this thread is in, if any.
    pub(crate) fn record_spark(self, sample: SparkSample) {
        match self {
            Self::Worker(worker) => worker.remote.spark_samples.record(sample),
            Self::BlockOn(handle) => handle.home.shared.remotes[0].spark_samples.record(sample),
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

/// Whether timers and blocking calls can be had here.
pub(crate) fn is_in_a_cluster() -> bool {
    with(|context| context.home().is_some_and(|it| !it.shared.notices.is_closed()))
}
