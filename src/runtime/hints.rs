//! What a task can tell the scheduler. All of these also work on other runtimes and in `block_on`.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::context;
use super::worker::Worker;
use crate::stats::site::SiteId;

/// Goes to the back of the ready queue, so that other tasks run first.
pub fn yield_now() -> impl Future<Output = ()> {
    yield_once_if(|| true)
}

/// Yields only if this poll has used up its time slice. Otherwise it costs a few loads.
///
/// Put one in every loop that can compute for long.
pub fn checkpoint() -> impl Future<Output = ()> {
    yield_once_if(|| context::with(|it| it.worker().is_some_and(Worker::yields_at_checkpoint)))
}

fn yield_once_if(should_yield: impl Fn() -> bool) -> impl Future<Output = ()> {
    let mut has_yielded = false;
    poll_fn(move |cx| {
        if has_yielded || !should_yield() {
            return Poll::Ready(());
        }
        has_yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Runs `future` so that the [`checkpoint`]s inside it do not yield.
///
/// This is no lock: other processors go on, and a stand-in may run other tasks meanwhile.
pub fn no_preempt<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Hinted { future: future.into_future(), hint: Hint::NoPreempt }
}

/// Names the work that `future` does, in place of the task's spawn site.
///
/// The name holds while `future` is being polled, and the innermost label wins. A process keeps
/// 1,024 distinct labels of up to 200 bytes; later ones all show as `(other labels)`.
///
/// On a Tokio runtime that is being watched it also times each poll, with no hooks or flags.
pub fn label<N, F>(name: N, future: F) -> Labelled<F::IntoFuture>
where
    N: AsRef<str>,
    F: IntoFuture,
{
    Labelled::new(SiteId::of_label(name.as_ref()), future.into_future())
}

pin_project! {
    /// The future that [`label`] returns. It does not borrow the name.
    #[must_use = "futures do nothing unless they are awaited or spawned"]
    pub struct Labelled<F> {
        #[pin]
        inner: Hinted<F>,
    }
}

impl<F> Labelled<F> {
    pub(crate) fn new(label: SiteId, future: F) -> Self {
        Self { inner: Hinted { future, hint: Hint::Label(label) } }
    }
}

impl<F: Future> Future for Labelled<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().inner.poll(cx)
    }
}

enum Hint {
    NoPreempt,
    Label(SiteId),
}

pin_project! {
    struct Hinted<F> {
        #[pin]
        future: F,
        hint: Hint,
    }
}

impl<F: Future> Future for Hinted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        #[cfg(feature = "tokio")]
        let waker = cx.waker();
        let poll = || this.future.poll(cx);
        context::with(|context| match (context.worker(), this.hint) {
            #[cfg(feature = "tokio")]
            (None, Hint::Label(label)) => {
                let _entered = crate::tokio::enter_label(*label, waker);
                poll()
            }
            (None, _) => poll(),
            (Some(worker), Hint::NoPreempt) => worker.without_preemption(poll),
            (Some(worker), Hint::Label(label)) => worker.labelled(*label, poll),
        })
    }
}
