//! The owner's side of a join.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::{mem, panic, ptr};

use super::deque::{Deque, Fence};
use super::job::{Awaited, DoneGuard, Job, JobRef};
use super::scope::Scope;
use super::{Halves, Lineage};
use crate::runtime::spark::CallSite;
use crate::runtime::sync::const_thread_local;
use crate::runtime::task::drop_quietly;

const_thread_local! {
    /// Null, or the deque of a [`Forker`] further up this stack whose joins may be unfenced. See Note "Unfenced".
    static UNFENCED: Cell<*const Deque<Lineage>> = Cell::new(ptr::null());
}

/// What a join needs of its worker. No method may panic.
pub(crate) trait Host {
    /// Makes sure that an idle worker hears of the half. It follows a fence, and an unfenced join skips it.
    fn announce_half(&self);
    /// Waits for the stolen half.
    fn await_thief(&self, half: Awaited<'_>);
    /// The half is dropped unstarted, because the other one panicked.
    fn half_pruned(&self);
}

/// Sends this thread's next join to its [`Forker`].
#[inline]
pub(crate) fn leave_fast_path() {
    UNFENCED.with(|deque| deque.set(ptr::null()));
}

/// Whether this thread's next join will make no fences. Tests use it to know which path they take.
pub fn next_join_is_unfenced() -> bool {
    !UNFENCED.with(Cell::get).is_null()
}

/// Offers `b`, runs `a`, and then runs `b` or waits for it, if this thread may skip its fences.
/// Otherwise it gives both to `slowly`.
///
/// Kept out of line, it becomes the recursive function, with its caller's test for a leaf inlined
/// into it. A leaf then pays for no stack frame.
#[inline(never)]
pub(crate) fn fork_unfenced<A, B, RA, RB>(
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
    // stack borrows and owns, and which `Forker::allow_unfenced` has marked. By rule 2 of
    // Note "Unfenced" it has a free slot.
    unsafe {
        match UNFENCED.with(Cell::get).as_ref() {
            Some(deque) => fork(deque, Fence::LeftToOthers, &host, site, (a, b)),
            None => slowly(site, a, b),
        }
    }
}

/// # Safety
/// This thread owns `deque`, which has a free slot, and leaves its fences to others only if the deque
/// is marked for that.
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
    let stays_unfenced = unsafe { deque.push(job.as_scope().cast_mut().cast(), fence) };
    // A guard, and not `catch_unwind`, which is only inlined if it lands in the same codegen unit.
    let on_panic = Unwinding { job: &job, deque, host };
    match (fence, stays_unfenced) {
        (Fence::LeftToOthers, true) => {}
        (Fence::LeftToOthers, false) => fence_and_announce(host),
        (Fence::Own, true) => host.announce_half(),
        (Fence::Own, false) => {
            leave_fast_path();
            host.announce_half();
        }
    }
    let value_a = a();
    mem::forget(on_panic);
    // Every fork inside has popped what it pushed.
    if deque.pop(fence) {
        // SAFETY: the pop succeeded, so there is no `JobRef`, and the pointer has left the deque.
        (value_a, unsafe { job.take_work() }())
    } else {
        // SAFETY: the pop failed, so a thief has the `JobRef`.
        unsafe { finish_stolen(&job, host, value_a) }
    }
}

#[cold]
#[inline(never)]
fn fence_and_announce(host: &impl Host) {
    leave_fast_path();
    Fence::Own.make();
    host.announce_half();
}

/// # Safety
/// A thief has the job's `JobRef`.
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

/// Ends a join whose first half has panicked. That panic wins over the second's, as it would
/// without a theft. Only [`fork`] makes one, for a job that it has pushed and not popped.
struct Unwinding<'a, F: FnOnce() -> R + Send, R: Send, H: Host> {
    job: &'a Job<F, R>,
    deque: &'a Deque<Lineage>,
    host: &'a H,
}

impl<F: FnOnce() -> R + Send, R: Send, H: Host> Drop for Unwinding<'_, F, R, H> {
    /// The guard's address does not escape, so it takes no stores on the way in.
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the job's one pop, since `fork` forgets the guard before it makes its own.
        unsafe { unwind(self.job, self.deque, self.host) }
    }
}

/// # Safety
/// The job is the latest that was pushed on `deque` and not popped, and nobody else will pop it.
#[cold]
#[inline(never)]
unsafe fn unwind<F: FnOnce() -> R + Send, R: Send>(
    job: &Job<F, R>,
    deque: &Deque<Lineage>,
    host: &impl Host,
) {
    if deque.discard() {
        host.half_pruned();
        // SAFETY: there is no `JobRef`, and the pointer has left the deque.
        drop_quietly(unsafe { job.take_work() });
    } else {
        // SAFETY: a thief has the `JobRef`.
        drop_quietly(unsafe { job.collect(|half| host.await_thief(half)) });
    }
}

/// A thread's hold on its own [`Halves`]. It cannot leave that thread.
pub(crate) struct Forker<'a> {
    deque: &'a Deque<Lineage>,
    /// Our copy of the deque's `owner_is_unfenced`.
    marked: Cell<bool>,
    /// Whether it is among its cluster's unfenced workers.
    pub(in crate::runtime::spark) is_counted: Cell<bool>,
}

impl Halves {
    /// Makes this thread their owner while `body` runs. Panics if they have one already.
    pub(crate) fn own<R>(&self, body: impl FnOnce(&Forker<'_>) -> R) -> R {
        let mut guarded = self.0.lock();
        assert!(!std::mem::replace(&mut guarded.has_owner, true), "a deque has one owner");
        guarded.owner_is_unfenced = false;
        drop(guarded);
        body(&Forker { deque: &self.0, marked: Cell::new(false), is_counted: Cell::new(false) })
    }
}

impl Drop for Forker<'_> {
    fn drop(&mut self) {
        leave_fast_path();
        self.deque.lock().has_owner = false;
    }
}

impl Forker<'_> {
    /// Lets up to this many of the thread's next joins go by [`fork_unfenced`].
    pub(crate) fn allow_unfenced(&self, joins: u64) {
        let joins = joins.min(self.deque.free_slots());
        if joins == 0 {
            return leave_fast_path();
        }
        if !self.marked.replace(true) {
            self.deque.lock().owner_is_unfenced = true;
        }
        self.deque.allow_unfenced(joins);
        UNFENCED.with(|deque| deque.set(self.deque));
    }

    /// Spares thieves the heavy fence, as soon as no unfenced half is pending.
    #[inline]
    pub(crate) fn require_fences(&self) {
        leave_fast_path();
        if self.marked.get() && self.deque.len() == 0 {
            self.deque.lock().owner_is_unfenced = false;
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
    pub(crate) fn adopt(&self, half: JobRef) -> DoneGuard {
        let set = |lineage| std::mem::replace(&mut self.deque.lock().extra, lineage);
        let earlier = set(Lineage(half.as_scope()));
        let done = half.run();
        set(earlier);
        done
    }
}
