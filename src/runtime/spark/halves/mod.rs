//! The halves of joins: offering one, stealing one, and waiting for it, behind a safe interface.
//!
//! Note "Leapfrog": a join whose half was stolen helps only with halves that descend from it. A
//! worker has no pending half of its own when it starts a stolen one, so until that ends, all that it
//! offers descends from it. It names that half as its *lineage*, under the lock that thieves take.
//! The waiter may rob any worker whose lineage has the awaited half in its chain of scopes. Whatever
//! runs on top of a waiting join is therefore work that the join needs, and that it could have run
//! there itself: it takes no unexpected lock, and the stack grows only with the depth of the joins.

#![allow(unsafe_code)]

mod deque;
mod job;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;
pub(crate) mod scope;

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, thread};

use self::deque::Deque;
use self::job::Job;
pub(crate) use self::job::{Awaited, Loan, Repayment, run_elsewhere};
use self::scope::Scope;
use super::CallSite;
use crate::runtime::task::drop_quietly;
use crate::stats::block::{Block, Count};
use crate::stats::catalogue::Counter;

/// Null, or the stolen job that the worker is running. It is replaced before that job is repaid.
struct Lineage(*const Scope);

// SAFETY: scopes never change, and others follow the pointer only under the deque's lock.
unsafe impl Send for Lineage {}

impl Lineage {
    fn descends_from(&self, awaited: Awaited<'_>) -> bool {
        // SAFETY: our borrow of the lineage keeps it from being replaced, and so keeps its job live.
        unsafe { Scope::chain(self.0) }.any(|scope| awaited.is(scope))
    }
}

/// One worker's pending halves.
pub(crate) struct Halves(Deque<Lineage>);

impl Halves {
    pub(crate) fn new(capacity: usize) -> Self {
        Self(Deque::new(capacity, Lineage(ptr::null())))
    }

    /// Panics if they have an owner already. `counters` are the owner's own.
    pub(crate) fn owner<'a>(&'a self, counters: &'a Block) -> Forker<'a> {
        Forker { owner: self.0.owner(), counters }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there seems to be a half for an idle thief, or for one that waits for `awaited`.
    pub(crate) fn has_one_for(&self, awaited: Option<Awaited<'_>>) -> bool {
        let related = |awaited| self.0.peek(|lineage| lineage.descends_from(awaited)) == Some(true);
        self.len() > 0 && awaited.is_none_or(related)
    }

    /// Whether the oldest half is still there after `pause`.
    pub(crate) fn oldest_outlasts(&self, pause: impl FnOnce()) -> bool {
        self.0.oldest_outlasts(pause)
    }

    /// Takes the oldest half. A thief that waits for `awaited` gets only one that descends from it.
    pub(crate) fn steal(&self, awaited: Option<Awaited<'_>>) -> Option<Loan> {
        let half = self.0.steal(|lineage| awaited.is_none_or(|it| lineage.descends_from(it)))?;
        // SAFETY: only `fork` pushes, and by Note "Deque" its pop now fails, so that it waits.
        Some(unsafe { Loan::new(half.cast_const().cast()) })
    }
}

/// What a join needs of its worker. Neither method may panic.
pub(crate) trait Host {
    /// Called once the half can be stolen, after the owner's fence.
    fn announce_half(&self);
    /// Waits for the stolen half.
    fn await_thief(&self, half: Awaited<'_>);
}

/// A worker's hold on its own [`Halves`].
pub(crate) struct Forker<'a> {
    owner: deque::Owner<'a, Lineage>,
    counters: &'a Block,
}

impl Forker<'_> {
    /// Lets joins go on until this many halves are pending. A theft may lower it to none.
    pub(crate) fn allow(&self, halves: usize) {
        self.owner.allow(halves);
    }

    /// Chooses whether we fence, or thieves do it for us.
    pub(crate) fn set_fences(&self, fences: bool) {
        self.owner.set_fences(fences);
    }

    /// Offers `b`, runs `a`, and then runs `b` or waits for it. If no more halves are allowed, it
    /// gives both to `refused`.
    #[inline(always)]
    pub(crate) fn fork<A, B, RA, RB>(
        &self,
        host: &impl Host,
        site: CallSite,
        (a, b): (A, B),
        refused: impl FnOnce(A, B) -> (RA, RB),
    ) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        let Some(position) = self.owner.vacancy() else { return refused(a, b) };
        let job = Job::new(Some(site), b);
        // SAFETY: `job` is declared first, so it is dropped last, and its parent is further up.
        let _inside = unsafe { Scope::enter(job.as_scope()) };
        self.counters.count(Counter::SparksCreated);
        self.owner.push(position, job.as_scope().cast_mut().cast());
        // Nothing unwinds from here to the pop, and every fork inside has popped what it pushed.
        let result_a = panic::catch_unwind(AssertUnwindSafe(|| {
            host.announce_half();
            a()
        }));
        if !self.owner.pop(position) {
            // SAFETY: a thief has the loan.
            return both(result_a, unsafe { job.collect(|half| host.await_thief(half)) });
        }
        // SAFETY: the pop succeeded, so there is no loan, and the pointer has left the deque.
        let b = unsafe { job.take_work() };
        match result_a {
            Ok(value_a) => {
                self.counters.count(Counter::SparksInlined);
                (value_a, b())
            }
            Err(payload) => {
                self.counters.count(Counter::SparksPruned);
                drop_quietly(b);
                panic::resume_unwind(payload)
            }
        }
    }

    /// Runs a stolen half as our lineage. See Note "Leapfrog".
    pub(crate) fn adopt(&self, half: Loan) -> Repayment {
        let set = |lineage| self.owner.with_extra(|it| std::mem::replace(it, lineage));
        let earlier = set(Lineage(half.as_scope()));
        let repayment = half.run();
        set(earlier);
        repayment
    }
}

/// If both panicked, the first half's panic goes on, as it would have without the theft.
#[cold]
fn both<RA, RB>(a: thread::Result<RA>, b: thread::Result<RB>) -> (RA, RB) {
    let payload = match (a, b) {
        (Ok(a), Ok(b)) => return (a, b),
        (Err(payload), b) => {
            drop_quietly(b);
            payload
        }
        (Ok(a), Err(payload)) => {
            drop_quietly(a);
            payload
        }
    };
    panic::resume_unwind(payload)
}
