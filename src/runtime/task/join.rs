//! A task's result, and the handle that waits for it.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};

use super::Meta;
use super::cell::Handle;
use super::panics::{Payload, panic_message};
use crate::lock::Unpoisoned;
use crate::trace::Mark;

/// Waits for a task. Dropping it detaches the task, which runs on.
pub struct JoinHandle<T> {
    pub(super) task: Handle<Meta, Result<T, JoinError>>,
}

impl<T> JoinHandle<T> {
    /// Cancels the task: its future is dropped at its next turn, and is not polled again.
    ///
    /// A poll in progress runs to its end. If that ends the task, the handle gives its result.
    /// A blocking call is cancelled only if it has not begun.
    pub fn abort(&self) {
        if !self.task.metadata().home.shared.origin.is_inherited() {
            self.task.abort();
        }
    }

    /// Whether the task has ended, so that awaiting the handle would not wait.
    pub fn is_finished(&self) -> bool {
        self.task.has_ended()
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let polled = self.task.poll(cx.waker());
        let Meta { home, traced, .. } = self.task.metadata();
        let Poll::Ready(output) = polled else {
            home.shared.origin.refuse_if_inherited("cluster");
            return Poll::Pending;
        };
        if let Some(thread) = traced.get() {
            home.shared.trace_from_here(|lane| lane.note_in_order(Mark::Awaited { thread }));
        }
        Poll::Ready(output.expect("a JoinHandle was polled after it gave its result"))
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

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

impl From<JoinError> for std::io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
