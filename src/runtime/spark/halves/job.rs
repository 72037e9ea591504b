//! A borrowing closure on one thread's stack that another thread may run.
//!
//! Note "Job": the rules that make this sound.
//!
//! 1. A job's closure is taken once: by whoever holds its one [`JobRef`], or by its maker if there is
//!    no `JobRef` and can never be one.
//! 2. While a `JobRef` is out, the maker neither moves the job, nor returns, nor unwinds.
//! 3. A `JobRef` ends with a `Release` store to `done`, and touches nothing after that. The maker reads
//!    the result only after an `Acquire` load that saw it.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::{process, ptr, thread};

use super::scope::{self, Scope, ScopeKind};
use crate::runtime::spark::CallSite;
use crate::runtime::sync::atomic::AtomicBool;
use crate::runtime::sync::atomic::Ordering::{Acquire, Release};

/// `repr(C)` makes a pointer to the job also one to its header and its scope.
#[repr(C)]
pub(super) struct Job<F, R> {
    header: JobHeader,
    work: ManuallyDrop<UnsafeCell<F>>,
    result: UnsafeCell<MaybeUninit<thread::Result<R>>>,
}

#[repr(C)]
struct JobHeader {
    scope: Scope,
    /// Written first when a `JobRef` is made, which spares a job that is never stolen one store.
    done: UnsafeCell<MaybeUninit<AtomicBool>>,
}

impl JobHeader {
    /// # Safety
    /// The making of the job's `JobRef` happened before this call.
    unsafe fn done(&self) -> &AtomicBool {
        // SAFETY: `JobRef::new` has initialised it, and nothing but atomic accesses follow.
        unsafe { (*self.done.get()).assume_init_ref() }
    }
}

impl<F: FnOnce() -> R + Send, R: Send> Job<F, R> {
    #[inline]
    pub(super) fn new(site: Option<CallSite>, work: F) -> Self {
        let scope = Scope::new(ScopeKind::Job { run: Self::run, site });
        Self {
            header: JobHeader { scope, done: UnsafeCell::new(MaybeUninit::uninit()) },
            work: ManuallyDrop::new(UnsafeCell::new(work)),
            result: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline]
    pub(super) fn as_scope(&self) -> *const Scope {
        ptr::from_ref(self).cast()
    }

    /// # Safety
    /// Rule 1 of Note "Job" gives the closure to the caller.
    #[inline]
    pub(super) unsafe fn take_work(&self) -> F {
        // SAFETY: by the contract this is the only read, and the field is never dropped.
        unsafe { self.work.get().read() }
    }

    /// # Safety
    /// `scope` is [`Self::as_scope`] of a job of this type, and the caller holds its `JobRef`.
    unsafe fn run(scope: *const Scope) {
        // SAFETY: the `JobRef` keeps the job in place (rule 2), and gives us its closure (rule 1) and
        // its result (rule 3). Both are `Send`.
        unsafe {
            let job = &*scope.cast::<Self>();
            let _inside = Scope::enter(scope);
            let result = panic::catch_unwind(AssertUnwindSafe(job.take_work()));
            (*job.result.get()).write(result);
        }
    }

    /// Calls `wait` until the `JobRef` has ended, and takes the result.
    ///
    /// # Safety
    /// The job's `JobRef` has been made, and this is the only call.
    #[cold]
    pub(super) unsafe fn collect(&self, mut wait: impl FnMut(Awaited<'_>)) -> thread::Result<R> {
        let awaited = Awaited(&self.header);
        let waiting = AssertUnwindSafe(|| {
            wait(awaited);
            while !awaited.is_done() {
                wait(awaited);
            }
        });
        if panic::catch_unwind(waiting).is_err() {
            // Only our own code waits, so this is a bug of ours. Unwinding would break rule 2.
            process::abort();
        }
        // SAFETY: only a `JobRef` that has run sets `done`, and by rule 3 the result is now ours.
        unsafe { (*self.result.get()).assume_init_read() }
    }
}

/// A job that its maker is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Awaited<'a>(&'a JobHeader);

impl Awaited<'_> {
    pub(crate) fn is_done(self) -> bool {
        // SAFETY: only `Job::collect` makes an `Awaited`, and its contract is the same.
        unsafe { self.0.done() }.load(Acquire)
    }

    pub(crate) fn is_behind(self, job_ref: &JobRef) -> bool {
        self.is(job_ref.scope())
    }

    /// Whether the other job was made inside this one, which therefore cannot end before it.
    pub(crate) fn needs(self, job_ref: &JobRef) -> bool {
        // SAFETY: the job stays in place while its `JobRef` exists (rule 2).
        unsafe { Scope::chain(job_ref.0) }.skip(1).any(|scope| self.is(scope))
    }

    pub(super) fn is(self, scope: &Scope) -> bool {
        ptr::eq(&self.0.scope, scope)
    }
}

/// The right, and the duty, to run another thread's job. Its maker waits for ever if this is lost.
#[must_use]
pub(crate) struct JobRef(*const Scope);

// SAFETY: a job's closure and result are `Send`, and its chain of scopes is only read.
unsafe impl Send for JobRef {}

/// A job that has run. Dropping this lets its maker go on.
pub(crate) struct DoneGuard(*const JobHeader);

impl JobRef {
    /// # Safety
    /// `job` is [`Job::as_scope`] of a job that has no other `JobRef`, and whose maker keeps to
    /// Note "Job" and learns of the `JobRef` only after this call.
    pub(super) unsafe fn new(job: *const Scope) -> Self {
        // SAFETY: by the contract the job is live, and nobody else touches this field yet.
        unsafe { (*(*job.cast::<JobHeader>()).done.get()).write(AtomicBool::new(false)) };
        Self(job)
    }

    pub(super) fn as_scope(&self) -> *const Scope {
        self.0
    }

    fn scope(&self) -> &Scope {
        // SAFETY: the job stays in place while we exist (rule 2).
        unsafe { &*self.0 }
    }

    /// The call of `join` that made it.
    pub(crate) fn site(&self) -> Option<CallSite> {
        if let ScopeKind::Job { site, .. } = self.scope().kind { site } else { None }
    }

    /// Whether it was made inside a closure that yet another thread is waiting for.
    pub(crate) fn is_inside_install(&self) -> bool {
        // SAFETY: the job stays in place while we exist (rule 2).
        unsafe { Scope::chain(self.0) }.skip(1).any(|scope| scope.kind.is_install())
    }

    /// The depth at which that call was made.
    pub(crate) fn depth(&self) -> usize {
        // SAFETY: the job stays in place while we exist (rule 2).
        let chain = unsafe { Scope::chain(self.0) };
        scope::depth_of(&mut chain.skip(1).map(|node| node.kind))
    }

    /// Runs the closure. Its panic, if any, goes to the maker.
    pub(crate) fn run(self) -> DoneGuard {
        let ScopeKind::Job { run, .. } = self.scope().kind else {
            unreachable!("only jobs have a JobRef")
        };
        // SAFETY: `run` was made for this job's type, and we are its `JobRef`.
        unsafe { run(self.0) };
        DoneGuard(self.0.cast())
    }
}

impl Drop for DoneGuard {
    fn drop(&mut self) {
        // SAFETY: the job stays in place until this store, which is our last access (rule 3).
        unsafe { (*self.0).done().store(true, Release) };
    }
}

/// Has another thread run `work`. `send` passes it on, and `wait` blocks for a while.
pub(crate) fn run_elsewhere<R: Send>(
    work: impl FnOnce() -> R + Send,
    send: impl FnOnce(JobRef),
    mut wait: impl FnMut(Awaited<'_>),
) -> R {
    let job = Job::new(None, work);
    // SAFETY: this is the job's only `JobRef`, and it stays with us until we are inside `collect`.
    let mut unsent = Some((send, unsafe { JobRef::new(job.as_scope()) }));
    let send_and_wait = |awaited: Awaited<'_>| match unsent.take() {
        Some((send, job_ref)) => send(job_ref),
        None => wait(awaited),
    };
    // SAFETY: the `JobRef` has been made, and the first call of the closure gives it out.
    unsafe { job.collect(send_and_wait) }.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
