//! Stopping a running workload, and asking what it is doing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// Shared between a workload and whoever runs it. Clones are the same control.
#[derive(Clone, Default)]
pub struct Control(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// Read in every round of every task. Written under the lock.
    stage_over: CachePadded<AtomicBool>,
    status: Mutex<ControlState>,
    changed: Condvar,
}

#[derive(Default)]
struct ControlState {
    stopped: bool,
    stage: Option<Stage>,
}

/// The workload that is running now. In a tour it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// The workload's name.
    pub name: &'static str,
    /// What to look at on the dashboard.
    pub caption: &'static str,
    /// In a tour: which stage this is, from 1, and how many there are.
    pub step: Option<(usize, usize)>,
}

impl Control {
    /// Asks the workload to finish the rounds in hand, check its result and return.
    pub fn stop(&self) {
        self.status().stopped = true;
        self.end_stage();
    }

    /// `None` before the workload has begun.
    pub fn stage(&self) -> Option<Stage> {
        self.status().stage
    }

    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.0.stage_over.load(Relaxed)
    }

    /// Returns false if the whole run has been stopped.
    pub(crate) fn begin_stage(&self, stage: Stage) -> bool {
        let mut status = self.status();
        if !status.stopped {
            status.stage = Some(stage);
            self.0.stage_over.store(false, Relaxed);
        }
        !status.stopped
    }

    pub(crate) fn end_stage(&self) {
        let _status = self.status();
        self.0.stage_over.store(true, Relaxed);
        self.0.changed.notify_all();
    }

    /// Blocks the thread for `duration`, or until the stage is over.
    pub(crate) fn sleep(&self, duration: Duration) {
        drop(self.0.changed.wait_timeout_while(self.status(), duration, |_| !self.is_over()));
    }

    /// Computes for `duration`, or until the stage is over.
    pub(crate) fn spin(&self, duration: Duration) {
        let start = Instant::now();
        while start.elapsed() < duration && !self.is_over() {
            std::hint::spin_loop();
        }
    }

    fn status(&self) -> MutexGuard<'_, ControlState> {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
