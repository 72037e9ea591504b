//! One deadline, from the side of whoever waits for it.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use sparktop_model::catalogue::Counter;

use super::heap::Key;
use super::timers::{Checked, Timers};
use crate::runtime::context::{self, Context};
use crate::runtime::task::Home;

/// It is set by its first poll, on the processor that polls it.
pub(crate) struct Timer {
    deadline: Instant,
    /// Where it is set, or else where it was made, for a poll outside any cluster.
    home: Option<Arc<Home>>,
    key: Option<Key>,
    has_elapsed: bool,
}

impl Timer {
    #[inline]
    pub(crate) fn at(deadline: Instant) -> Self {
        Self {
            deadline,
            home: context::with(|it| it.home().cloned()),
            key: None,
            has_elapsed: false,
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn has_elapsed(&self) -> bool {
        self.has_elapsed || self.deadline <= Instant::now()
    }

    /// Whoever waits for the old deadline is woken by the new one.
    pub(crate) fn reset(&mut self, deadline: Instant) {
        let waker = self.cancel();
        (self.deadline, self.has_elapsed) = (deadline, false);
        if let Some(waker) = waker {
            context::with(|context| self.set(context, waker));
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if let Some((home, key)) = self.home.as_deref().zip(self.key) {
            home.shared.origin.refuse_if_inherited("timer");
            let Checked::Gone { is_closed } = timers(home).check(key, waker) else {
                return Poll::Pending;
            };
            self.key = None;
            self.has_elapsed = !is_closed || self.has_elapsed();
        }
        if self.has_elapsed {
            return Poll::Ready(());
        }
        context::with(|context| {
            // On a worker, shutdown is about to cancel the task anyway.
            let is_served = self.set(context, waker.clone()) || context.worker().is_some();
            assert!(
                is_served,
                "a sparktop timer was polled outside a running cluster; await it in a task or in Cluster::block_on"
            );
        });
        Poll::Pending
    }

    /// Returns false if there is no running cluster to take it.
    #[inline]
    fn set(&mut self, context: Context<'_, '_>, waker: Waker) -> bool {
        if let Some(here) = context.home()
            && !self.home.as_ref().is_some_and(|it| Arc::ptr_eq(it, here))
        {
            self.home = Some(Arc::clone(here));
        }
        let Some(home) = self.home.as_deref() else { return false };
        let (shared, worker) = (&*home.shared, context.worker());
        shared.origin.refuse_if_inherited("cluster");
        let accepted = || shared.count(worker, Counter::TimersSet, 1);
        let Some((key, is_earliest)) =
            timers(home).set(shared.driver.ns_of(self.deadline), waker, accepted)
        else {
            return false;
        };
        self.key = Some(key);
        match worker {
            _ if !is_earliest => {}
            Some(worker) => shared.sleep.announce_to_driver(self.deadline, &worker.remote.counters),
            None => shared.sleep.announce_to_driver(self.deadline, &shared.outside),
        }
        true
    }

    #[inline]
    fn cancel(&mut self) -> Option<Waker> {
        let (home, key) = self.home.as_deref().zip(self.key.take())?;
        // In a forked child the lock may be held by a thread that is not there.
        let waker =
            timers(Some(home).filter(|it| !it.shared.origin.is_inherited())?).cancel(key)?;
        context::with(|it| {
            home.shared.count(it.worker_of(&home.shared), Counter::TimersCancelled, 1)
        });
        Some(waker)
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

#[inline]
fn timers(home: &Home) -> &Timers {
    &home.shared.driver.timers[home.index]
}
