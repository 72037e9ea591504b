//! A task's one allocation, and the three kinds of pointer to it.
//!
//! Note "Task cell": Note "Task state" has the bits. The rules for who may touch what:
//!
//! 1. The cell lives until it has `ENDED`, with no `HANDLE` and no references. Whoever brings that about frees it.
//! 2. Until it has `ENDED`, the stage is for the holder of the [`Runnable`] alone.
//! 3. From then on it is the handle's. If the handle is gone, the output is dropped before `ENDED` is set.
//! 4. The awaiter is the handle's while `AWAITED` is clear. While it is set it is nobody's, until whoever
//!    sets `ENDED` takes it.
//! 5. The metadata and the vtable never change.

#![allow(unsafe_code)]

mod handle;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;
mod state;
mod waker;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, Waker};

pub(crate) use self::handle::Handle;
use self::state::{Next, State};
pub(crate) use self::waker::TaskRef;
use super::panics::{drop_quietly, quietly};
use crate::runtime::queue::Pointer;
use crate::runtime::sync::UnsafeCell;

/// What a scheduler keeps with each task.
pub(crate) trait Metadata: Send + Sync + Sized + 'static {
    /// Takes a task that was parked, and has been woken.
    fn schedule(task: Runnable<Self>);

    /// Takes the metadata of a task that is being freed.
    fn recycle(self) {}
}

/// What a task does. If either call unwinds, the task never ends.
pub(crate) trait Job<M>: Send + 'static {
    type Output: Send + 'static;

    fn poll(self: Pin<&mut Self>, task: &TaskRef<M>, cx: &mut Context<'_>) -> Poll<Self::Output>;
    fn cancel(self: Pin<&mut Self>, task: &TaskRef<M>) -> Self::Output;
}

#[repr(C)]
struct TaskCell<M, J: Job<M>> {
    head: Head<M>,
    stage: UnsafeCell<Stage<J, J::Output>>,
}

/// The part that is the same for every job.
#[repr(C)]
struct Head<M> {
    header: Header,
    metadata: M,
}

#[repr(C)]
struct Header {
    awaiter: UnsafeCell<Option<Waker>>,
    state: State,
    vtable: &'static Vtable,
}

enum Stage<J, T> {
    Running(J),
    Finished(T),
    Consumed,
}

struct Vtable {
    /// Polls, or else cancels. Returns whether the task must run again.
    run: unsafe fn(RawTask, bool) -> bool,
    schedule: unsafe fn(RawTask),
    /// Moves the output, if it is still there, to the `Option` behind the pointer.
    take_output: unsafe fn(RawTask, *mut ()),
    free: unsafe fn(RawTask),
}

/// Points to a cell, and says nothing of whether that is alive.
#[derive(Clone, Copy)]
struct RawTask(NonNull<Header>);

impl RawTask {
    /// # Safety
    /// The cell lives for as long as the result is used.
    #[inline(always)]
    unsafe fn header<'a>(self) -> &'a Header {
        // SAFETY: by the contract.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// As for [`Self::header`], and the cell was made with an `M`.
    #[inline(always)]
    unsafe fn metadata<'a, M>(self) -> &'a M {
        // SAFETY: by the contract, and a cell begins with its head.
        unsafe { &self.0.cast::<Head<M>>().as_ref().metadata }
    }

    /// # Safety
    /// `next` is what the caller's change of this task's state returned.
    #[inline(always)]
    unsafe fn go_on(self, next: Next) {
        // SAFETY: the task has either not ended, and cannot without us, or is ours to free (rule 1).
        unsafe {
            match next {
                Next::Nothing => {}
                Next::Schedule => (self.header().vtable.schedule)(self),
                Next::Free => (self.header().vtable.free)(self),
            }
        }
    }
}

/// The right to poll a task once. To drop it is to leak the task.
#[must_use]
pub(crate) struct Runnable<M>(RawTask, PhantomData<M>);

// SAFETY: jobs and outputs are `Send`, and metadata is `Send` and `Sync`.
unsafe impl<M: Metadata> Send for Runnable<M> {}

/// Makes a task that is not yet in any queue.
#[inline(always)]
pub(crate) fn allocate<M: Metadata, J: Job<M>>(
    job: J,
    metadata: impl FnOnce() -> M,
) -> (Runnable<M>, Handle<M, J::Output>) {
    let vtable = const {
        &Vtable {
            run: run::<M, J>,
            schedule: schedule::<M>,
            take_output: take_output::<M, J>,
            free: free::<M, J>,
        }
    };
    // Allocated first, so that the parts are written in place and not copied from the stack.
    let room = Box::new_uninit();
    let header = Header { awaiter: UnsafeCell::new(None), state: State::spawned(), vtable };
    let head = Head { header, metadata: metadata() };
    let cell = Box::write(room, TaskCell { head, stage: UnsafeCell::new(Stage::Running(job)) });
    let task = RawTask(NonNull::from(Box::leak(cell)).cast());
    (Runnable(task, PhantomData), Handle(task, PhantomData))
}

impl<M: Metadata> Runnable<M> {
    #[inline]
    pub(crate) fn metadata(&self) -> &M {
        // SAFETY: it has not ended.
        unsafe { self.0.metadata() }
    }

    /// If so, the caller is expected to [`cancel`](Self::cancel) it.
    #[inline]
    pub(crate) fn is_aborted(&self) -> bool {
        // SAFETY: it has not ended.
        unsafe { self.0.header() }.state.load().is_aborted()
    }

    /// Gives the task back if it was woken or aborted meanwhile.
    #[inline]
    pub(crate) fn run(self) -> Option<Self> {
        // SAFETY: we hold the `Runnable`, and keep it only if the task is still `SCHEDULED`.
        unsafe { (self.0.header().vtable.run)(self.0, false) }.then_some(self)
    }

    /// Ends the task on this thread.
    pub(crate) fn cancel(self) {
        // SAFETY: we give up the `Runnable`.
        unsafe { (self.0.header().vtable.run)(self.0, true) };
    }
}

impl<M: Metadata> Pointer for Runnable<M> {
    #[inline]
    fn into_raw(self) -> NonNull<()> {
        self.0.0.cast()
    }

    #[inline]
    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(RawTask(raw.cast()), PhantomData)
    }
}

/// # Safety
/// The caller has just set `SCHEDULED`, in a cell that was made with an `M`.
unsafe fn schedule<M: Metadata>(task: RawTask) {
    M::schedule(Runnable(task, PhantomData));
}

/// # Safety
/// The cell is of this type, and the caller holds its `Runnable`.
unsafe fn run<M: Metadata, J: Job<M>>(task: RawTask, cancels: bool) -> bool {
    // SAFETY: it lives until we end it, or until we park it and somebody else does. Both are our last use.
    let cell = unsafe { task.0.cast::<TaskCell<M, J>>().as_ref() };
    let state = &cell.head.header.state;
    state.begin_poll();
    let turn = |stage: *mut Stage<J, J::Output>| {
        // SAFETY: the stage is ours (rule 2), and is `Running` until a turn has given the output. The job
        // is dropped in place. The waker is only lent, within this turn.
        unsafe {
            let Stage::Running(job) = &mut *stage else {
                unreachable!("an ended task is never run")
            };
            let (job, own) =
                (Pin::new_unchecked(job), ManuallyDrop::new(TaskRef(task, PhantomData)));
            let polled = match cancels {
                true => Poll::Ready(job.cancel(&own)),
                false => job.poll(&own, &mut Context::from_waker(&waker::lend(task))),
            };
            polled.map(|output| match state.load().has_handle() {
                true => *stage = Stage::Finished(output),
                false => {
                    *stage = Stage::Consumed;
                    drop_quietly(output);
                }
            })
        }
    };
    let (polled, noted) = waker::while_running(task, || cell.stage.with_mut(turn));
    match polled {
        Poll::Pending if noted.is_woken => {
            if noted.references != 0 {
                state.add_references(noted.references);
            }
            true
        }
        Poll::Pending => !state.park(noted.references),
        Poll::Ready(()) => {
            // SAFETY: by our own contract.
            unsafe { end::<M, J>(task, noted.references) };
            false
        }
    }
}

/// # Safety
/// As for [`run`], and the job has been dropped.
#[inline]
unsafe fn end<M: Metadata, J: Job<M>>(task: RawTask, references: i32) {
    // SAFETY: it lives until we end it.
    let header = unsafe { task.header() };
    let mut seen = header.state.load();
    let next = loop {
        if !seen.has_handle() {
            let mut output = None::<J::Output>;
            // SAFETY: the stage is still ours (rules 2 and 3).
            unsafe { take_output::<M, J>(task, (&raw mut output).cast()) };
            drop_quietly(output);
        }
        match header.state.end(seen, references) {
            Ok(next) => break next,
            Err(latest) => seen = latest,
        }
    };
    // SAFETY: each `Next` is of our own change. If the task is awaited, we have gained a reference and
    // the awaiter (rule 4).
    unsafe {
        if !seen.is_awaited() {
            return task.go_on(next);
        }
        let awaiter = header.awaiter.with_mut(|it| (*it).take());
        task.go_on(header.state.release());
        quietly(|| awaiter.into_iter().for_each(Waker::wake));
    }
}

/// # Safety
/// The cell is of this type, its job has been dropped, and its stage is the caller's. `to` points to
/// an `Option` of its output.
#[inline]
unsafe fn take_output<M: Metadata, J: Job<M>>(task: RawTask, to: *mut ()) {
    // SAFETY: by the contract. The stage forgets the output as it is moved out.
    unsafe {
        task.0.cast::<TaskCell<M, J>>().as_ref().stage.with_mut(|stage| {
            if let Stage::Finished(output) = &*stage {
                *to.cast() = Some(std::ptr::read(output));
                stage.write(Stage::Consumed);
            }
        });
    }
}

/// # Safety
/// The cell is of this type, and is the caller's to free (rule 1).
unsafe fn free<M: Metadata, J: Job<M>>(task: RawTask) {
    // SAFETY: `allocate` leaked this box.
    let cell = unsafe { Box::from_raw(task.0.cast::<TaskCell<M, J>>().as_ptr()) };
    // For loom, which then checks that every other access came before.
    cell.stage.with_mut(drop);
    cell.head.header.awaiter.with_mut(drop);
    cell.head.metadata.recycle();
}
