//! A task's result, and the handle that waits for it.

use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};

use super::Meta;
use crate::lock::Unpoisoned;
use crate::trace::Mark;

type Payload = Box<dyn Any + Send>;

/// Waits for a task. Dropping it detaches the task, which runs on.
pub struct JoinHandle<T> {
    /// `None` only during drop.
    task: Option<async_task::Task<Output<T>, Meta>>,
}

impl<T> JoinHandle<T> {
    pub(super) fn new(task: async_task::Task<Output<T>, Meta>) -> Self {
        Self { task: Some(task) }
    }

    /// Cancels the task: its future is dropped at its next turn, and is not polled again.
    ///
    /// A poll in progress runs to its end. If that ends the task, the handle gives its result.
    pub fn abort(&self) {
        if let Some(task) = &self.task {
            let meta = task.metadata();
            meta.home.registry().abort(meta);
        }
    }

    /// Whether the task has ended, so that awaiting the handle would not wait.
    pub fn is_finished(&self) -> bool {
        self.task.as_ref().is_none_or(async_task::Task::is_finished)
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let task = self.task.as_mut().expect("the task is taken only by drop");
        let mut output = std::task::ready!(Pin::new(&mut *task).poll(cx));
        if let Some(thread) = task.metadata().traced.get() {
            task.metadata()
                .home
                .shared
                .trace_from_here(|lane| lane.note_in_order(Mark::Awaited { thread }));
        }
        Poll::Ready(output.0.take().expect("an output is taken once"))
    }
}

impl<T> Drop for JoinHandle<T> {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.detach();
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}

/// A result that nobody may ever collect. async-task aborts the process if dropping one panics.
pub(super) struct Output<T>(Option<Result<T, JoinError>>);

impl<T> Output<T> {
    pub(super) fn new(result: Result<T, JoinError>) -> Self {
        Self(Some(result))
    }
}

impl<T> Drop for Output<T> {
    #[inline]
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

/// Drops a value whose panic nobody could be told of. The panic hook has already printed it.
#[inline]
pub(crate) fn drop_quietly<T>(value: T) {
    let dropped = panic::catch_unwind(AssertUnwindSafe(|| drop(value)));
    // A payload is a value too, and may panic in turn. That one's payload is leaked.
    if let Err(payload) = dropped
        && let Err(again) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        std::mem::forget(again);
    }
}

/// Why a task gave no value: it was cancelled, or it panicked in a poll or in its drop.
pub struct JoinError {
    /// The lock makes the error `Sync`, and the box keeps every task's result small.
    panic: Option<Box<Mutex<Payload>>>,
}

impl JoinError {
    pub(super) fn cancelled() -> Self {
        Self { panic: None }
    }

    pub(super) fn panicked(payload: Payload) -> Self {
        Self { panic: Some(Box::new(Mutex::new(payload))) }
    }

    /// Whether [`JoinHandle::abort`] or shutdown ended the task.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// What the task panicked with, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    /// If the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        self.panic.expect("the task was cancelled; it did not panic").into_inner().unpoisoned()
    }
}

/// The text of a panic, if it has one.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(payload) = &self.panic else { return f.write_str("the task was cancelled") };
        match panic_message(&**payload.lock().unpoisoned()) {
            Some(message) => write!(f, "the task panicked: {message}"),
            None => f.write_str("the task panicked"),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}
