//! A lazy shared value that a spark may evaluate ahead of need.

mod cycle;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;
mod spark;

use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, OnceLock};

pub(crate) use self::spark::{Claimed, ThunkSpark, deaths};
use self::spark::{EvalClaim, Evaluate};
use super::halves::scope;
use super::{CallSite, Notifier};
use crate::lock::Unpoisoned;
use crate::runtime::sync::Mutex;
use crate::runtime::task::{Payload, panic_message};
use crate::runtime::{context, worker};

/// A value that is computed at most once, by whoever gets to it first. Clones share it.
///
/// ```
/// use sparktop::Thunk;
///
/// let cluster = sparktop::Cluster::builder().build().unwrap();
/// let total = cluster.install(|| {
///     let squares = Thunk::new(|| (1..=1000_u64).map(|n| n * n).sum::<u64>());
///     squares.spark(); // an idle processor may start on it now
///     let cubes: u64 = (1..=1000_u64).map(|n| n * n * n).sum();
///     cubes + squares.force()
/// });
/// assert_eq!(total, 250_834_083_500);
/// ```
pub struct Thunk<T>(Arc<Inner<T>>);

struct Inner<T> {
    eval_claim: Arc<EvalClaim>,
    work: Mutex<Option<Box<dyn FnOnce() -> T + Send>>>,
    result: OnceLock<Result<T, SharedPanic>>,
    evaluated: Notifier,
}

/// A panic, in a form that can reach any number of forcers.
struct SharedPanic {
    message: String,
    /// Kept for the first forcer, because it cannot be cloned.
    payload: Mutex<Option<Payload>>,
}

impl<T: Send + Sync + 'static> Thunk<T> {
    /// Wraps `work` without running it. If every clone is dropped first, it never runs.
    pub fn new(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Arc::new(Inner {
            eval_claim: Arc::default(),
            work: Mutex::new(Some(Box::new(work))),
            result: OnceLock::new(),
            evaluated: Notifier::default(),
        }))
    }

    /// Hints that an idle processor could evaluate this now. Outside a cluster it does nothing.
    #[track_caller]
    pub fn spark(&self) {
        let site = Location::caller();
        context::with(|context| worker::offer_thunk(context, || self.new_spark(site)));
    }

    /// The value. This evaluates it here if nobody has begun to, and otherwise blocks the thread
    /// until they have finished.
    ///
    /// # Panics
    /// If the evaluation panicked: the first forcer gets that panic, and the others its message.
    /// Also if the evaluation needs its own value, even by way of other thunks and threads.
    #[track_caller]
    pub fn force(&self) -> &T {
        let inner = &*self.0;
        if inner.result.get().is_none() {
            if inner.eval_claim.claim_by_force() {
                inner.evaluate();
            } else {
                inner.wait();
            }
        }
        inner.eval_claim.trace_need();
        match inner.result.get().expect("it has been evaluated") {
            Ok(value) => value,
            Err(failure) => {
                let original = failure.payload.lock().unpoisoned().take();
                panic::resume_unwind(original.unwrap_or_else(|| Box::new(failure.message.clone())))
            }
        }
    }

    pub(super) fn new_spark(&self, site: CallSite) -> ThunkSpark {
        ThunkSpark::new(Arc::clone(&self.0.eval_claim), Arc::<Inner<T>>::downgrade(&self.0), site)
    }
}

impl<T> Inner<T> {
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[track_caller]
    fn wait(&self) {
        let is_done = || self.result.get().is_some();
        let _waiting = cycle::wait_for(self.id()).expect(
            "a Thunk was forced during its own evaluation: it needs its own value, directly or \
             through other thunks",
        );
        context::with(|context| worker::await_thunk(context, &self.evaluated, is_done));
    }
}

impl<T: Send + Sync> Evaluate for Inner<T> {
    fn evaluate(&self) {
        let work = self.work.lock().unpoisoned().take().expect("a thunk is claimed once");
        let timed = || {
            let _traced = self.eval_claim.trace_evaluation();
            self.eval_claim.timing(work)
        };
        let result = scope::evaluating(self.id(), || panic::catch_unwind(AssertUnwindSafe(timed)));
        self.result.get_or_init(|| {
            result.map_err(|payload| SharedPanic {
                message: panic_message(&*payload)
                    .unwrap_or("a Thunk's evaluation panicked")
                    .to_owned(),
                payload: Mutex::new(Some(payload)),
            })
        });
        self.evaluated.notify();
    }
}

impl<T> Drop for Inner<T> {
    fn drop(&mut self) {
        self.eval_claim.abandon();
    }
}

impl<T> Clone for Thunk<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: fmt::Debug> fmt::Debug for Thunk<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.result.get() {
            Some(Ok(value)) => f.debug_tuple("Thunk").field(value).finish(),
            Some(Err(_)) => f.write_str("Thunk(<panicked>)"),
            None => f.write_str("Thunk(<not evaluated>)"),
        }
    }
}
