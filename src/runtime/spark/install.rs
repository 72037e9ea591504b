//! Closures that other threads hand to the cluster, and wait for.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::halves::{self, Loan};
use super::{Bell, CallSite};
use crate::finally::Finally;
use crate::lock::Unpoisoned;
use crate::runtime::shared::Shared;
use crate::runtime::sleep::Work;
use crate::runtime::worker::current_seat;
use crate::stats::site::SiteId;
use crate::trace::{Lane, Mark, ThreadId, ThreadKind};

#[derive(Default)]
pub(crate) struct Installs {
    waiting: Mutex<VecDeque<(CallSite, Loan)>>,
    /// The length of `waiting`, for a look without the lock.
    count: AtomicUsize,
    pub(crate) finished: Bell,
}

impl Installs {
    pub(crate) fn any_wait(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub(crate) fn take(&self) -> Option<(CallSite, Loan)> {
        if self.any_wait() { self.change(VecDeque::pop_front) } else { None }
    }

    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<(CallSite, Loan)>) -> R) -> R {
        let mut waiting = self.waiting.lock().unpoisoned();
        let result = change(&mut waiting);
        self.count.store(waiting.len(), Relaxed);
        result
    }
}

/// Runs `work` on a worker, from a thread that is none. If none has taken it within `patience`, it
/// runs here after all. The caller's borrow of the `Cluster` keeps it from shutting down meanwhile.
pub(crate) fn install<R: Send>(
    shared: &Shared,
    site: CallSite,
    patience: Option<Duration>,
    work: impl FnOnce() -> R + Send,
) -> R {
    let (installs, traced) = (&shared.installs, ThreadId::default());
    shared.trace(None, |lane| {
        lane.create(&traced, ThreadKind::Install, SiteId::of_location(site));
        lane.add(Mark::OutsiderWaits);
    });
    let _resumed = Finally(|| {
        shared.trace(None, |lane| {
            lane.note_in_order(Mark::OutsiderResumes);
            traced.get().into_iter().for_each(|thread| lane.add(Mark::Awaited { thread }));
        });
    });
    let work = || {
        // If no worker took it in time, this is the caller again.
        shared.trace_from_here(|lane| match current_seat(shared) {
            Some(_) => lane.run(&traced, ThreadKind::Install, SiteId::of_location(site), false),
            None => lane.note(Mark::OutsiderResumes),
        });
        let _finished = Finally(|| shared.trace_from_here(Lane::finish));
        work()
    };
    let lend = |loan| {
        installs.change(|waiting| waiting.push_back((site, loan)));
        // Busy processors look after their next poll, and idle ones when they search.
        shared.bulletin.post();
        shared.sleep.announce(Work::Any, &shared.outside);
    };
    let mut deadline = patience.map(|patience| Instant::now() + patience);
    halves::run_elsewhere(work, lend, |job| {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left != Some(Duration::ZERO) {
            return installs.finished.wait(left, || job.is_done());
        }
        deadline = None;
        let untaken = installs.change(|waiting| {
            waiting.remove(waiting.iter().position(|(_, loan)| job.is_lent_as(loan))?)
        });
        drop(untaken.map(|(_, loan)| loan.run()));
    })
}
