//! The owner's side of a join.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use super::deque::{Deque, Fence};
use super::job::{Awaited, Job, Loan, Repayment};
use super::scope::Scope;
use super::{Halves, Lineage};
use crate::runtime::spark::CallSite;
use crate::runtime::sync::const_thread_local;
use crate::runtime::task::drop_quietly;

const_thread_local! {
    /// Null, or the deque of a [`Forker`] further up this stack that may hurry. See Note "Hurry".
    static HURRYING: Cell<*const Deque<Lineage>> = Cell::new(ptr::null());
}

/// What a join needs of its worker. No method may panic.
pub(crate) trait Host {
    /// Makes sure that an idle worker hears of the half. It follows a fence, and a hurry skips it.
    fn announce_half(&self);
    /// Waits for the stolen half.
    fn await_thief(&self, half: Awaited<'_>);
    /// The half is dropped unstarted, because the other one panicked.
    fn half_pruned(&self);
}

/// Sends this thread's next join to its [`Forker`].
#[inline]
pub(crate) fn stop_hurrying() {
    HURRYING.with(|hurrying| hurrying.set(ptr::null()));
}

/// Offers `b`, runs `a`, and then runs `b` or waits for it, if this thread is in a hurry. Otherwise
/// it gives both to `slowly`.
///
/// Kept out of line, it becomes the recursive function, with its caller's test for a leaf inlined
/// into it. A leaf then pays for no stack frame.
#[inline(never)]
pub(crate) fn fork_in_a_hurry<A, B, RA, RB>(
    host: impl Host,
    site: CallSite,
    a: A,
    b: B,
    slowly: impl FnOnce(CallSite, A, B) -> (RA, RB),
) -> (RA, RB)
where
    A: FnOnce() -> RA,
    B: FnOnce() -> RB + Send,
    RB: Send,
{
    // SAFETY: a pointer that is not null is to a deque which a call of `Halves::own` further up this
    // stack borrows and owns, and which `Forker::hurry` has marked as hurrying. It had a free slot
    // for each push of the hurry, and the last of those clears the pointer.
    unsafe {
        match HURRYING.with(Cell::get).as_ref() {
            Some(deque) => fork(deque, Fence::LeftToOthers, &host, site, (a, b)),
            None => slowly(site, a, b),
        }
    }
}

/// # Safety
/// This thread owns `deque`, which has a free slot, and leaves its fences to others only if the deque
/// is marked as hurrying.
#[inline(always)]
unsafe fn fork<RA, RB: Send>(
    deque: &Deque<Lineage>,
    fence: Fence,
    host: &impl Host,
    site: CallSite,
    (a, b): (impl FnOnce() -> RA, impl FnOnce() -> RB + Send),
) -> (RA, RB) {
    let job = Job::new(Some(site), b);
    // SAFETY: `job` is declared first, so it is dropped last, and it is a child of the current scope.
    let _inside = unsafe { Scope::enter_child(job.as_scope()) };
    // SAFETY: by the contract.
    let hurries_on = unsafe { deque.push(job.as_scope().cast_mut().cast(), fence) };
    // Nothing unwinds from here to the pop, and every fork inside has popped what it pushed.
    let result_a = panic::catch_unwind(AssertUnwindSafe(|| {
        match (fence, hurries_on) {
            (Fence::LeftToOthers, true) => {}
            (Fence::LeftToOthers, false) => end_hurry(host),
            (Fence::Own, true) => host.announce_half(),
            (Fence::Own, false) => {
                stop_hurrying();
                host.announce_half();
            }
        }
        a()
    }));
    match result_a {
        Ok(value_a) if deque.pop(fence) => {
            // SAFETY: the pop succeeded, so there is no loan, and the pointer has left the deque.
            (value_a, unsafe { job.take_work() }())
        }
        // SAFETY: the pop failed, so a thief has the loan.
        Ok(value_a) => unsafe { finish_stolen(&job, host, value_a) },
        // SAFETY: this is the job's pop.
        Err(payload) => unsafe { unwind(&job, deque.discard(), host, payload) },
    }
}

#[cold]
#[inline(never)]
fn end_hurry(host: &impl Host) {
    stop_hurrying();
    Fence::Own.make();
    host.announce_half();
}

/// # Safety
/// A thief has the job's loan.
#[cold]
#[inline(never)]
unsafe fn finish_stolen<F, RA, RB>(job: &Job<F, RB>, host: &impl Host, value_a: RA) -> (RA, RB)
where
    F: FnOnce() -> RB + Send,
    RB: Send,
{
    // SAFETY: by the contract.
    match unsafe { job.collect(|half| host.await_thief(half)) } {
        Ok(value_b) => (value_a, value_b),
        Err(payload) => {
            drop_quietly(value_a);
            panic::resume_unwind(payload)
        }
    }
}

/// Lets the first half's panic go on. It wins over the second's, as it would without a theft.
///
/// # Safety
/// `popped` is what the job's pop returned.
#[cold]
#[inline(never)]
unsafe fn unwind<F, R>(
    job: &Job<F, R>,
    popped: bool,
    host: &impl Host,
    payload: Box<dyn Any + Send>,
) -> !
where
    F: FnOnce() -> R + Send,
    R: Send,
{
    if popped {
        host.half_pruned();
        // SAFETY: there is no loan, and the pointer has left the deque.
        drop_quietly(unsafe { job.take_work() });
    } else {
        // SAFETY: a thief has the loan.
        drop_quietly(unsafe { job.collect(|half| host.await_thief(half)) });
    }
    panic::resume_unwind(payload)
}

/// A thread's hold on its own [`Halves`]. It cannot leave that thread.
pub(crate) struct Forker<'a> {
    deque: &'a Deque<Lineage>,
    /// Our copy of the deque's `owner_hurries`.
    marked: Cell<bool>,
}

impl Halves {
    /// Makes this thread their owner while `body` runs. Panics if they have one already.
    pub(crate) fn own<R>(&self, body: impl FnOnce(&Forker<'_>) -> R) -> R {
        let mut guarded = self.0.lock();
        assert!(!std::mem::replace(&mut guarded.has_owner, true), "a deque has one owner");
        guarded.owner_hurries = false;
        drop(guarded);
        body(&Forker { deque: &self.0, marked: Cell::new(false) })
    }
}

impl Drop for Forker<'_> {
    fn drop(&mut self) {
        stop_hurrying();
        self.deque.lock().has_owner = false;
    }
}

impl Forker<'_> {
    /// Lets up to this many of the thread's next joins go by [`fork_in_a_hurry`].
    pub(crate) fn hurry(&self, joins: u64) {
        let joins = joins.min(self.deque.free_slots());
        if joins == 0 {
            return stop_hurrying();
        }
        if !self.marked.replace(true) {
            self.deque.lock().owner_hurries = true;
        }
        self.deque.hurry_for(joins);
        HURRYING.with(|hurrying| hurrying.set(self.deque));
    }

    /// Spares thieves the heavy fence, as soon as no half from a hurry is pending.
    #[inline]
    pub(crate) fn never_hurry(&self) {
        stop_hurrying();
        if self.marked.get() && self.deque.len() == 0 {
            self.deque.lock().owner_hurries = false;
            self.marked.set(false);
        }
    }

    /// For how many more nested halves [`Self::fork`] has a slot.
    #[inline]
    pub(crate) fn free_slots(&self) -> u64 {
        self.deque.free_slots()
    }

    /// Offers `b`, runs `a`, and then runs `b` or waits for it. Panics if there is no slot.
    pub(crate) fn fork<RA, RB: Send>(
        &self,
        host: &impl Host,
        site: CallSite,
        halves: (impl FnOnce() -> RA, impl FnOnce() -> RB + Send),
    ) -> (RA, RB) {
        assert!(self.free_slots() > 0, "the caller checks for a slot");
        // SAFETY: we are the owner, have a slot, and make our own fences.
        unsafe { fork(self.deque, Fence::Own, host, site, halves) }
    }

    /// Runs a stolen half as our lineage. See Note "Leapfrog".
    pub(crate) fn adopt(&self, half: Loan) -> Repayment {
        let set = |lineage| std::mem::replace(&mut self.deque.lock().extra, lineage);
        let earlier = set(Lineage(half.as_scope()));
        let repayment = half.run();
        set(earlier);
        repayment
    }
}
