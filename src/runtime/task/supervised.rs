//! The job around a user's future. It counts, catches panics, and carries out cancellation, so
//! that every way of ending goes through [`Supervised::end`].

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use sparktop_model::catalogue::Counter;
use sparktop_model::trace::event::status;

use super::Meta;
use super::cell::{Job, TaskRef};
use super::join::JoinError;
use super::panics::drop_quietly;
use crate::runtime::context;
use crate::runtime::worker::Worker;
use crate::trace::Mark;

pin_project! {
    pub(super) struct Supervised<F> {
        #[pin]
        pub(super) future: Option<F>,
    }
}

impl<F: Future<Output: Send + 'static> + Send + 'static> Job<Meta> for Supervised<F> {
    type Output = Result<F::Output, JoinError>;

    #[inline]
    fn poll(
        mut self: Pin<&mut Self>,
        task: &TaskRef<Meta>,
        cx: &mut Context<'_>,
    ) -> Poll<Self::Output> {
        context::with(|context| {
            let worker = context.worker().expect("only its own cluster's workers poll a task");
            let polled = self.as_mut().step(worker, task, cx);
            polled.map(|result| self.end(Some(worker), task.metadata(), result))
        })
    }

    #[cold]
    fn cancel(self: Pin<&mut Self>, task: &TaskRef<Meta>) -> Self::Output {
        let meta = task.metadata();
        context::with(|it| {
            self.end(it.worker_of(&meta.home.shared), meta, Err(JoinError::cancelled()))
        })
    }
}

impl<F: Future> Supervised<F> {
    #[inline]
    fn step(
        self: Pin<&mut Self>,
        worker: &Worker<'_>,
        task: &TaskRef<Meta>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, JoinError>> {
        let meta = task.metadata();
        let future = self.project().future.as_pin_mut().expect("an ended task is never polled");
        let timing = worker.begin_poll(meta);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx)));
        worker.end_poll(meta, timing);
        if let Ok(Poll::Pending) = polled {
            worker.trace(|lane| lane.stop(status::BLOCKED));
        }
        match polled {
            Ok(Poll::Ready(value)) => Poll::Ready(Ok(value)),
            Err(payload) => Poll::Ready(Err(JoinError::panicked(payload))),
            Ok(Poll::Pending) if meta.registry_key.is_issued() => Poll::Pending,
            Ok(Poll::Pending) if meta.home.registry().enrol(task) => Poll::Pending,
            Ok(Poll::Pending) => Poll::Ready(Err(JoinError::cancelled())),
        }
    }

    /// Drops the future, then counts the ending, and only then lets the handle know.
    #[inline]
    fn end(
        self: Pin<&mut Self>,
        worker: Option<&Worker<'_>>,
        meta: &Meta,
        mut result: Result<F::Output, JoinError>,
    ) -> Result<F::Output, JoinError> {
        let mut this = self.project();
        if let Some(thread) = meta.traced.get()
            && result.as_ref().is_err_and(JoinError::is_cancelled)
        {
            meta.home.shared.trace(worker, |lane| lane.note_in_order(Mark::Cancelled { thread }));
        }
        // A drop can block as well as a poll can, so it runs under the task's name too.
        let activity = worker.map(|worker| &worker.remote.activity);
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

        if meta.registry_key.is_issued() {
            meta.home.registry().remove(meta);
        }
        let ending = match &result {
            Ok(_) => Counter::TasksCompleted,
            Err(error) if error.is_panic() => Counter::TasksPanicked,
            Err(_) => Counter::TasksCancelled,
        };
        if !meta.refused {
            meta.home.shared.count(worker, ending, 1);
        }
        result
    }
}
