//! A borrowing closure on one thread's stack that another thread may run.
//!
//! Note "Job": the rules that make this sound.
//!
//! 1. A job's closure is taken once: by whoever holds its one [`Loan`], or by its maker if there is
//!    no loan and can never be one.
//! 2. While a loan is out, the maker neither moves the job, nor returns, nor unwinds.
//! 3. A loan ends with a `Release` store to `done`, and touches nothing after that. The maker reads
//!    the result only after an `Acquire` load that saw it.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::{process, ptr, thread};

use super::scope::{self, Kind, Scope};
use crate::runtime::spark::CallSite;
use crate::runtime::sync::atomic::AtomicBool;
use crate::runtime::sync::atomic::Ordering::{Acquire, Release};

/// `repr(C)` makes a pointer to the job also one to its header and its scope.
#[repr(C)]
pub(super) struct Job<F, R> {
    header: Header,
    work: ManuallyDrop<UnsafeCell<F>>,
    result: UnsafeCell<MaybeUninit<thread::Result<R>>>,
}

#[repr(C)]
struct Header {
    scope: Scope,
    /// Written first when a loan is made, which spares a job that is never lent one store.
    done: UnsafeCell<MaybeUninit<AtomicBool>>,
}

impl Header {
    /// # Safety
    /// The making of the job's loan happened before this call.
    unsafe fn done(&self) -> &AtomicBool {
        // SAFETY: `Loan::new` has initialised it, and nothing but atomic accesses follow.
        unsafe { (*self.done.get()).assume_init_ref() }
    }
}

impl<F: FnOnce() -> R + Send, R: Send> Job<F, R> {
    #[inline]
    pub(super) fn new(site: Option<CallSite>, work: F) -> Self {
        let scope = Scope::new(Kind::Job { run: Self::run, site });
        Self {
            header: Header { scope, done: UnsafeCell::new(MaybeUninit::uninit()) },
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
    /// `scope` is [`Self::as_scope`] of a job of this type, and the caller holds its loan.
    unsafe fn run(scope: *const Scope) {
        // SAFETY: the loan keeps the job in place (rule 2), and gives us its closure (rule 1) and
        // its result (rule 3). Both are `Send`.
        unsafe {
            let job = &*scope.cast::<Self>();
            let _inside = Scope::enter(scope);
            let result = panic::catch_unwind(AssertUnwindSafe(job.take_work()));
            (*job.result.get()).write(result);
        }
    }

    /// Calls `wait` until the loan has ended, and takes the result.
    ///
    /// # Safety
    /// The job's loan has been made, and this is the only call.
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
        // SAFETY: only a loan that has run sets `done`, and by rule 3 the result is now ours.
        unsafe { (*self.result.get()).assume_init_read() }
    }
}

/// A job that its maker is waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Awaited<'a>(&'a Header);

impl Awaited<'_> {
    pub(crate) fn is_done(self) -> bool {
        // SAFETY: only `Job::collect` makes an `Awaited`, and its contract is the same.
        unsafe { self.0.done() }.load(Acquire)
    }

    pub(crate) fn is_lent_as(self, loan: &Loan) -> bool {
        self.is(loan.scope())
    }

    pub(super) fn is(self, scope: &Scope) -> bool {
        ptr::eq(&self.0.scope, scope)
    }
}

/// The right, and the duty, to run another thread's job. Its maker waits for ever if this is lost.
#[must_use]
pub(crate) struct Loan(*const Scope);

// SAFETY: a job's closure and result are `Send`, and its chain of scopes is only read.
unsafe impl Send for Loan {}

/// A loan that has run. Dropping this lets its maker go on.
pub(crate) struct Repayment(*const Header);

impl Loan {
    /// # Safety
    /// `job` is [`Job::as_scope`] of a job that has no other loan, and whose maker keeps to
    /// Note "Job" and learns of the loan only after this call.
    pub(super) unsafe fn new(job: *const Scope) -> Self {
        // SAFETY: by the contract the job is live, and nobody else touches this field yet.
        unsafe { (*(*job.cast::<Header>()).done.get()).write(AtomicBool::new(false)) };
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
        if let Kind::Job { site, .. } = self.scope().kind { site } else { None }
    }

    /// The depth at which that call was made.
    pub(crate) fn depth(&self) -> usize {
        // SAFETY: the job stays in place while we exist (rule 2).
        let chain = unsafe { Scope::chain(self.0) };
        scope::depth_of(&mut chain.skip(1).map(|node| node.kind))
    }

    /// Runs the closure. Its panic, if any, goes to the maker.
    pub(crate) fn run(self) -> Repayment {
        let Kind::Job { run, .. } = self.scope().kind else { unreachable!("only jobs are lent") };
        // SAFETY: `run` was made for this job's type, and we are its loan.
        unsafe { run(self.0) };
        Repayment(self.0.cast())
    }
}

impl Drop for Repayment {
    fn drop(&mut self) {
        // SAFETY: the job stays in place until this store, which is our last access (rule 3).
        unsafe { (*self.0).done().store(true, Release) };
    }
}

/// Has another thread run `work`. `lend` passes it on, and `wait` blocks for a while.
pub(crate) fn run_elsewhere<R: Send>(
    work: impl FnOnce() -> R + Send,
    lend: impl FnOnce(Loan),
    mut wait: impl FnMut(Awaited<'_>),
) -> R {
    let job = Job::new(None, work);
    // SAFETY: this is the job's only loan, and it stays with us until we are inside `collect`.
    let mut unlent = Some((lend, unsafe { Loan::new(job.as_scope()) }));
    let lend_and_wait = |awaited: Awaited<'_>| match unlent.take() {
        Some((lend, loan)) => lend(loan),
        None => wait(awaited),
    };
    // SAFETY: the loan has been made, and the first call of the closure gives it out.
    unsafe { job.collect(lend_and_wait) }.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
