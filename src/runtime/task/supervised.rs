//! The future around a user's future. It counts, catches panics, and carries out cancellation, so
//! that every way of ending goes through [`Supervised::end`].

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::atomic::Ordering::Acquire;
use std::task::{Context, Poll};

use async_task::WithInfo;
use pin_project_lite::pin_project;

use super::join::{JoinError, Output, drop_quietly};
use super::{Meta, Task};
use crate::runtime::context;
use crate::runtime::worker::Worker;
use crate::stats::catalogue::Counter;
use crate::trace::Mark;
use crate::trace::event::status;

/// Makes a task, in one allocation, that is not yet in any queue.
#[allow(unsafe_code)]
#[inline]
pub(super) fn allocate<F>(
    future: F,
    meta: Meta,
) -> (Task, async_task::Task<Output<F::Output>, Meta>)
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let builder = async_task::Builder::new().metadata(meta);
    let supervise = |meta| Supervised { meta, future: Some(future) };
    // SAFETY: the safe `spawn` would demand that the future, its output and the schedule function
    // are `Send + 'static`. They are, but for the borrow of the task's own metadata, which is
    // `Sync`. async-task allows that borrow, because it drops the future before the metadata.
    unsafe { builder.spawn_unchecked(supervise, WithInfo(super::schedule)) }
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<Meta>();
};

pin_project! {
    // `meta` comes first to share a cache line with what it points to.
    #[repr(C)]
    struct Supervised<'a, F> {
        meta: &'a Meta,
        #[pin]
        future: Option<F>,
    }
}

impl<F: Future> Future for Supervised<'_, F> {
    type Output = Output<F::Output>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let meta = self.meta;
        context::with(|context| {
            // Only its own cluster's workers run a task that has not been aborted.
            let result = match context.worker() {
                Some(worker)
                    if !meta.aborted.load(Acquire) && !worker.shared.bulletin.is_closed() =>
                {
                    std::task::ready!(self.as_mut().step(worker, cx))
                }
                _ => Err(JoinError::cancelled()),
            };
            Poll::Ready(Output::new(self.end(context.worker_of(&meta.home.shared), result)))
        })
    }
}

impl<F: Future> Supervised<'_, F> {
    #[inline]
    fn step(
        self: Pin<&mut Self>,
        worker: &Worker<'_>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, JoinError>> {
        let this = self.project();
        let meta = *this.meta;
        let future = this.future.as_pin_mut().expect("an ended task is never polled");
        let timing = worker.begin_poll(meta);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx)));
        worker.end_poll(meta, timing);
        if let Ok(Poll::Pending) = polled {
            worker.trace(|lane| lane.stop(status::BLOCKED));
        }
        match polled {
            Ok(Poll::Ready(value)) => Poll::Ready(Ok(value)),
            Err(payload) => Poll::Ready(Err(JoinError::panicked(payload))),
            Ok(Poll::Pending) if meta.ticket.is_issued() => Poll::Pending,
            Ok(Poll::Pending) if meta.home.registry().enrol(meta, cx.waker()) => Poll::Pending,
            Ok(Poll::Pending) => Poll::Ready(Err(JoinError::cancelled())),
        }
    }

    /// Drops the future, then counts the ending, and only then lets the handle know.
    #[inline(never)]
    fn end(
        self: Pin<&mut Self>,
        worker: Option<&Worker<'_>>,
        mut result: Result<F::Output, JoinError>,
    ) -> Result<F::Output, JoinError> {
        let mut this = self.project();
        let meta = *this.meta;
        if let Some(thread) = meta.traced.get()
            && result.as_ref().is_err_and(JoinError::is_cancelled)
        {
            meta.home.shared.trace(worker, |lane| lane.note_in_order(Mark::Cancelled { thread }));
        }
        // A drop can block as well as a poll can, so it runs under the task's name too.
        let activity = worker.map(|worker| &worker.seat.activity);
        let outer_site = activity.and_then(|activity| activity.set_site(Some(meta.site)));
        let dropped = panic::catch_unwind(AssertUnwindSafe(|| this.future.set(None)));
        if let Some(activity) = activity {
            activity.set_site(outer_site);
        }
        if let Err(payload) = dropped {
            let in_drop = Err(JoinError::panicked(payload));
            let first_panic_stands = result.as_ref().is_err_and(JoinError::is_panic);
            drop_quietly(if first_panic_stands {
                in_drop
            } else {
                std::mem::replace(&mut result, in_drop)
            });
        }

        if meta.ticket.is_issued() {
            meta.home.registry().remove(meta);
        }
        let ending = match &result {
            Ok(_) => Counter::TasksCompleted,
            Err(error) if error.is_panic() => Counter::TasksPanicked,
            Err(_) => Counter::TasksCancelled,
        };
        if !meta.refused {
            super::count(&meta.home.shared, worker, ending);
        }
        result
    }
}
