//! The pointer to a task that gets its output.

use std::marker::PhantomData;
use std::task::{Poll, Waker};

use super::state::{Snapshot, State};
use super::{Metadata, RawTask};
use crate::runtime::task::panics::drop_quietly;

/// `T` is the job's output. To drop it is to detach the task.
pub(crate) struct Handle<M: Metadata, T>(pub(super) RawTask, pub(super) PhantomData<(M, T)>);

// SAFETY: only the output moves with it.
unsafe impl<M: Metadata, T: Send> Send for Handle<M, T> {}
// SAFETY: a shared one reaches only the state and the metadata.
unsafe impl<M: Metadata, T> Sync for Handle<M, T> {}
impl<M: Metadata, T> Unpin for Handle<M, T> {}

impl<M: Metadata, T> Handle<M, T> {
    #[inline]
    fn state(&self) -> &State {
        // SAFETY: `HANDLE` keeps it alive.
        unsafe { &self.0.header().state }
    }

    #[inline]
    pub(crate) fn metadata(&self) -> &M {
        // SAFETY: `HANDLE` keeps it alive.
        unsafe { self.0.metadata() }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state().load().has_ended()
    }

    pub(crate) fn abort(&self) {
        // SAFETY: it is of our own change.
        unsafe { self.0.go_on(self.state().abort()) }
    }

    /// `None` if the output has been taken before.
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Option<T>> {
        let seen = self.state().load();
        if !seen.has_ended() && self.leave_awaiter(seen, Some(waker.clone())) {
            return Poll::Pending;
        }
        // SAFETY: in both cases we have seen it ended.
        Poll::Ready(unsafe { self.take_output() })
    }

    /// Returns false if the task has ended instead.
    fn leave_awaiter(&mut self, seen: Snapshot, waker: Option<Waker>) -> bool {
        if seen.is_awaited() && !self.state().set_awaited(false) {
            return false;
        }
        // SAFETY: `AWAITED` is clear at both calls, so the awaiter is ours (rule 4 of Note "Task cell").
        let swap = |waker| unsafe { self.0.header().awaiter.with_mut(|it| it.replace(waker)) };
        let is_empty = waker.is_none();
        let _earlier = swap(waker);
        let is_left = is_empty || self.state().set_awaited(true);
        if !is_left {
            swap(None);
        }
        is_left
    }

    /// # Safety
    /// The caller has seen that the task has ended.
    #[inline]
    unsafe fn take_output(&mut self) -> Option<T> {
        let mut output = None::<T>;
        // SAFETY: the stage is ours (rule 3 of Note "Task cell"), and `allocate` chose `T`.
        unsafe { (self.0.header().vtable.take_output)(self.0, (&raw mut output).cast()) };
        output
    }
}

impl<M: Metadata, T> Drop for Handle<M, T> {
    #[inline]
    fn drop(&mut self) {
        let mut seen = self.state().load();
        if seen.is_awaited() {
            self.leave_awaiter(seen, None);
            seen = self.state().load();
        }
        loop {
            if seen.has_ended() {
                // SAFETY: as just seen.
                drop_quietly(unsafe { self.take_output() });
            }
            match self.state().detach(seen) {
                // SAFETY: it is of our own change.
                Ok(next) => return unsafe { self.0.go_on(next) },
                Err(latest) => seen = latest,
            }
        }
    }
}
