//! What a worker does differently while its cluster is traced.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sparktop_model::trace::event::status;

use super::Worker;
use crate::finally::Finally;
use crate::runtime::spark::CallSite;
use crate::runtime::task::drop_quietly;
use crate::runtime::{context, tracing};
use crate::stats::site::SiteId;
use crate::trace::Lane;

impl Worker<'_> {
    /// `action` must run no code of the user's.
    #[inline(always)]
    pub(crate) fn trace<R>(&self, action: impl FnOnce(&mut Lane) -> R) -> Option<R> {
        /// Keeps the tracing code out of the paths that it is called from.
        #[cold]
        #[inline(never)]
        fn apart<R>(action: impl FnOnce() -> R) -> R {
            action()
        }

        self.lane.as_ref().map(|lane| apart(|| action(&mut lane.borrow_mut())))
    }

    /// `at_once` is for before a halt, after which they would not come for long.
    pub(super) fn trace_spark_counters(&self, at_once: bool) {
        self.trace(|lane| {
            if (at_once || lane.are_counters_due()) && self.shared.sparks_in_use() {
                lane.counters(tracing::spark_counts(self.shared, self.index));
            }
        });
    }

    /// Out of line, so that an untraced join does not pay for its stack frame.
    #[inline(never)]
    pub(super) fn join_traced<RA, RB: Send>(
        &self,
        site: CallSite,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        let (mut a, mut b, mut value_a, mut value_b) = (Some(a), Some(b), None, None);
        let joined = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut run_a = || value_a = a.take().map(|a| a());
            self.join_erased(site, &mut run_a, &mut || value_b = b.take().map(|b| b()));
        }));
        if let Err(payload) = joined {
            // As in an untraced join, a destructor that panics too must not abort the process.
            drop_quietly(b);
            drop_quietly(value_a);
            drop_quietly(value_b);
            panic::resume_unwind(payload);
        }
        value_a.zip(value_b).expect("both halves have run")
    }

    /// The halves are type-erased, so that this is not compiled again for every call of `join`.
    fn join_erased(&self, site: CallSite, a: &mut dyn FnMut(), b: &mut (dyn FnMut() + Send)) {
        let (owner, thief) = (self.index, AtomicU32::new(0));
        self.trace(|lane| lane.fork(site));
        let _joined = Finally(|| {
            self.trace(|lane| lane.joined(thief.load(Relaxed)));
            self.trace_spark_counters(false);
        });
        let second_half = || {
            context::with(|context| {
                let worker = context.worker()?;
                worker.trace(|lane| match worker.index == owner {
                    true => lane.second_half(),
                    false => thief.store(lane.thread(), Relaxed),
                })
            });
            b();
        };
        self.join_untraced(site, a, second_half);
    }

    /// Runs a spark that came `from` this worker's pool as a thread of its own.
    pub(super) fn as_spark_thread<R>(
        &self,
        site: Option<CallSite>,
        from: usize,
        run: impl FnOnce() -> R,
    ) -> R {
        if let Some(site) = site {
            self.trace(|lane| lane.run_spark(SiteId::of_location(site), from as u16));
        }
        let result = run();
        self.trace(Lane::finish);
        self.trace_spark_counters(false);
        result
    }

    pub(super) fn trace_halt(&self, sleep: impl FnOnce()) {
        self.trace(Lane::halt);
        sleep();
        self.trace(Lane::end_halt);
    }

    /// Stops the thread in hand until the result is dropped.
    pub(super) fn trace_wait(&self) -> impl Sized {
        let stopped = self.trace(|lane| lane.stop(status::WAITS_FOR_SPARK)).flatten();
        Finally(move || _ = stopped.map(|stopped| self.trace(|lane| lane.resume(stopped))))
    }
}
