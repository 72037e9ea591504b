//! The spark of a thunk. It does not keep the thunk alive, so one that nobody can force is pruned.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_utils::CachePadded;
use sparktop_model::sparks::Fate;

use crate::finally::Finally;
use crate::runtime::monitor::{Picked, Stopwatch};
use crate::runtime::spark::CallSite;
use crate::runtime::sync::atomic::AtomicBool;
use crate::runtime::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::runtime::task::drop_quietly;
use crate::runtime::{context, tracing};
use crate::stats::site::SiteId;
use crate::trace::{Lane, Mark};

static DEATHS: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

/// Changes whenever a spark dies inside any pool. Without it, every spark offered to a pool that is
/// full of live ones would search the whole pool.
pub(crate) fn deaths() -> u64 {
    DEATHS.load(Acquire)
}

pub(super) trait Evaluate: Send + Sync {
    /// Only for whoever has the claim. It does not unwind.
    fn evaluate(&self);
}

/// The right to evaluate a thunk. Its sparks share it, so they can tell afterwards whether the
/// thunk was evaluated or abandoned.
#[derive(Default)]
pub(super) struct EvalClaim {
    claimed: AtomicBool,
    picked: OnceLock<Picked>,
    /// The thunk's id, from its first event in a trace.
    traced: OnceLock<u32>,
}

impl EvalClaim {
    pub(super) fn claim_by_force(self: &Arc<Self>) -> bool {
        self.claim(1)
    }

    /// `holders` is how many references are not in a pool.
    fn claim(self: &Arc<Self>, holders: usize) -> bool {
        let won = !self.claimed.swap(true, AcqRel);
        if won {
            self.note_death(holders);
        }
        won
    }

    pub(super) fn abandon(self: &Arc<Self>) {
        if !self.claimed.load(Relaxed) {
            self.note_death(1);
        }
    }

    fn note_death(self: &Arc<Self>, holders: usize) {
        if Arc::strong_count(self) > holders {
            DEATHS.fetch_add(1, Release);
        }
    }

    fn id_in(&self, lane: &mut Lane) -> u32 {
        *self.traced.get_or_init(|| lane.fresh_id())
    }

    /// Notes the start of the evaluation, and its end when the result is dropped.
    pub(super) fn trace_evaluation(&self) -> impl Sized {
        let note = |mark: fn(u32) -> Mark| {
            tracing::here(|lane| {
                let thunk = self.id_in(lane);
                lane.note_in_order(mark(thunk));
            })
        };
        let is_traced = note(|thunk| Mark::ThunkBegins { thunk });
        Finally(move || _ = is_traced.and_then(|()| note(|thunk| Mark::ThunkEnds { thunk })))
    }

    #[inline]
    pub(super) fn trace_need(&self) {
        if let Some(&thunk) = self.traced.get() {
            tracing::here(|lane| lane.note_in_order(Mark::ThunkNeeded { thunk }));
        }
    }

    /// Runs the thunk's work, and records its size if one of its sparks was picked as a sample.
    pub(super) fn timing<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(picked) = self.picked.get() else { return work() };
        let stopwatch = Stopwatch::start();
        let value = work();
        let sample = picked.sample(None, Some(stopwatch.elapsed_ns()));
        context::with(|context| context.record_spark(sample));
        value
    }
}

pub(crate) struct ThunkSpark {
    eval_claim: Arc<EvalClaim>,
    thunk: Weak<dyn Evaluate>,
    pub(crate) site: CallSite,
    /// Set if this spark is a sample.
    pub(crate) picked: Option<Picked>,
}

/// A thunk whose spark has left its pool. Ours may be its last reference by now, so even one that a
/// forcer won at the last moment is work to do: its value's destructor may run.
#[must_use]
pub(crate) struct Claimed {
    thunk: Arc<dyn Evaluate>,
    pub(crate) won: bool,
}

impl ThunkSpark {
    pub(super) fn new(
        eval_claim: Arc<EvalClaim>,
        thunk: Weak<dyn Evaluate>,
        site: CallSite,
    ) -> Self {
        Self { eval_claim, thunk, site, picked: None }
    }

    pub(crate) fn pick(&mut self, picked: Picked) {
        self.picked = Some(picked);
        self.eval_claim.picked.get_or_init(|| picked);
    }

    pub(crate) fn trace_in(&self, lane: &mut Lane) {
        let (thunk, site) = (self.eval_claim.id_in(lane), SiteId::of_location(self.site));
        lane.note(Mark::ThunkSparked { thunk, site });
    }

    /// Why running this spark would be pointless, if it would.
    pub(crate) fn death(&self) -> Option<Fate> {
        let abandoned = self.thunk.strong_count() == 0;
        if self.eval_claim.claimed.load(Acquire) {
            Some(Fate::Fizzled)
        } else {
            abandoned.then_some(Fate::Pruned)
        }
    }

    pub(crate) fn claim(&self) -> Result<Claimed, Fate> {
        let Some(thunk) = self.death().is_none().then(|| self.thunk.upgrade()).flatten() else {
            return Err(self.death().unwrap_or(Fate::Pruned));
        };
        Ok(Claimed { won: self.eval_claim.claim(2), thunk })
    }
}

impl Claimed {
    pub(crate) fn evaluate(self) {
        if self.won {
            self.thunk.evaluate();
        }
        drop_quietly(self.thunk);
    }
}
