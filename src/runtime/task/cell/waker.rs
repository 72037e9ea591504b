//! The counted pointers to a task. What a poll does with those of its own task is noted in a
//! thread-local, and reaches the state at the end of the poll.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::{Header, Metadata, RawTask};
use crate::finally::Finally;
use crate::runtime::sync::const_thread_local;

/// What a poll has done to its own task.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    pub(super) references: i32,
    pub(super) is_woken: bool,
}

struct Running {
    task: Cell<*const Header>,
    references: Cell<i32>,
    is_woken: Cell<bool>,
}

const_thread_local! {
    /// The task that this thread is polling, if any. `sparktop why` reads it.
    static RUNNING: Running =
        Running { task: Cell::new(ptr::null()), references: Cell::new(0), is_woken: Cell::new(false) };
}

/// Polls can nest: one may cancel another task, or a join in it may help with another's work.
#[inline(always)]
pub(super) fn while_running<R>(task: RawTask, turn: impl FnOnce() -> R) -> (R, Noted) {
    // SAFETY: it has no destructor, so it lasts as long as this thread. To look it up again would be a call.
    let running = unsafe { &*RUNNING.with(ptr::from_ref) };
    let Running { task: current, references, is_woken } = running;
    let outer = (current.replace(task.0.as_ptr()), references.replace(0), is_woken.replace(false));
    let _restore = Finally(move || {
        current.set(outer.0);
        references.set(outer.1);
        is_woken.set(outer.2);
    });
    (turn(), Noted { references: references.get(), is_woken: is_woken.get() })
}

/// Returns false if this thread is not polling the task, or has no room for more.
#[inline(always)]
fn note(task: RawTask, references: i32, wakes: bool) -> bool {
    // It has no destructor, so only loom's can be gone.
    let noted = RUNNING.try_with(|it| {
        ptr::eq(it.task.get(), task.0.as_ptr()).then_some(())?;
        it.references.set(it.references.get().checked_add(references)?);
        it.is_woken.set(it.is_woken.get() | wakes);
        Some(())
    });
    noted.is_ok_and(|it| it.is_some())
}

/// A static has one address, which `Waker::will_wake` needs.
static WAKER: RawWakerVTable = RawWakerVTable::new(clone, wake::<true>, wake::<false>, release);

/// # Safety
/// The result is used only during the caller's poll of the task.
#[inline(always)]
pub(super) unsafe fn lend(task: RawTask) -> ManuallyDrop<Waker> {
    // SAFETY: the task lives during its poll, and a waker that is only borrowed gives back no reference.
    ManuallyDrop::new(unsafe { Waker::new(task.0.as_ptr().cast(), &WAKER) })
}

/// # Safety
/// For this and the three below: `data` is of a task that the caller keeps alive.
#[inline(always)]
unsafe fn task_of(data: *const ()) -> RawTask {
    // SAFETY: it came from a `RawTask`.
    RawTask(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: by the contract.
    unsafe {
        if !note(task_of(data), 1, false) {
            task_of(data).header().state.add_references(1);
        }
    }
    RawWaker::new(data, &WAKER)
}

unsafe fn wake<const IS_USED_UP: bool>(data: *const ()) {
    // SAFETY: by the contract. A waker that is used up has a reference to give back.
    unsafe {
        let task = task_of(data);
        if !note(task, -i32::from(IS_USED_UP), true) {
            task.go_on(task.header().state.wake(IS_USED_UP));
        }
    }
}

unsafe fn release(data: *const ()) {
    // SAFETY: by the contract, with a reference to give back.
    unsafe {
        let task = task_of(data);
        if !note(task, -1, false) {
            task.go_on(task.header().state.release());
        }
    }
}

/// A counted pointer, as a waker is, but half its size and with the metadata.
pub(crate) struct TaskRef<M>(pub(super) RawTask, pub(super) PhantomData<M>);

// SAFETY: it reaches only the state and the metadata, or frees a cell that has nothing else left.
unsafe impl<M: Metadata> Send for TaskRef<M> {}

impl<M: Metadata> TaskRef<M> {
    #[inline]
    pub(crate) fn metadata(&self) -> &M {
        // SAFETY: we keep it alive.
        unsafe { self.0.metadata() }
    }

    pub(crate) fn is_aborted(&self) -> bool {
        // SAFETY: we keep it alive.
        unsafe { self.0.header() }.state.load().is_aborted()
    }

    pub(crate) fn has_handle(&self) -> bool {
        // SAFETY: we keep it alive.
        unsafe { self.0.header() }.state.load().has_handle()
    }

    pub(crate) fn abort(&self) {
        // SAFETY: we keep it alive.
        unsafe { self.0.go_on(self.0.header().state.abort()) }
    }
}

impl<M> Clone for TaskRef<M> {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: we keep it alive.
        let _counted = unsafe { clone(self.0.0.as_ptr().cast()) };
        Self(self.0, PhantomData)
    }
}

impl<M> Drop for TaskRef<M> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each one that is dropped came from `clone`.
        unsafe { release(self.0.0.as_ptr().cast()) }
    }
}
