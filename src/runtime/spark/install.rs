//! Closures that other threads hand to the cluster, and wait for.
//!
//! The thread that waits may be a worker of another cluster, and the closure may call back into
//! that one. The waiting worker then runs the inner closure itself, since its cluster may have no
//! other. As in Note "Leapfrog" it takes nothing else, so it meets no lock that it does not expect.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use super::halves::{self, Awaited, JobRef};
use super::{CallSite, Notifier};
use crate::finally::Finally;
use crate::lock::Unpoisoned;
use crate::runtime::context;
use crate::runtime::shared::Shared;
use crate::runtime::sleep::Work;
use crate::runtime::worker::current_worker_index;
use crate::stats::site::SiteId;
use crate::trace::{Lane, Mark, ThreadId, ThreadKind};

/// Notified when a closure has finished, and when one comes from inside another. It is one for all
/// clusters, because a worker waits for both at once.
pub(crate) static INSTALL_EVENTS: LazyLock<Notifier> = LazyLock::new(Notifier::default);

#[derive(Default)]
pub(crate) struct Installs {
    waiting: Mutex<VecDeque<(CallSite, JobRef)>>,
    /// The length of `waiting`, for a look without the lock.
    count: AtomicUsize,
}

impl Installs {
    pub(crate) fn any_wait(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub(crate) fn take(&self) -> Option<(CallSite, JobRef)> {
        if self.any_wait() { self.change(VecDeque::pop_front) } else { None }
    }

    fn has(&self, is_wanted: impl Fn(&JobRef) -> bool) -> bool {
        self.waiting.lock().unpoisoned().iter().any(|(_, job_ref)| is_wanted(job_ref))
    }

    fn take_if(&self, is_wanted: impl Fn(&JobRef) -> bool) -> Option<(CallSite, JobRef)> {
        self.change(|waiting| waiting.remove(waiting.iter().position(|(_, it)| is_wanted(it))?))
    }

    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<(CallSite, JobRef)>) -> R) -> R {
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
        shared.trace_from_here(|lane| match current_worker_index(shared) {
            Some(_) => lane.run(&traced, ThreadKind::Install, SiteId::of_location(site), false),
            None => lane.note(Mark::OutsiderResumes),
        });
        let _finished = Finally(|| shared.trace_from_here(Lane::finish));
        work()
    };
    let send = |job_ref: JobRef| {
        let is_nested = job_ref.is_inside_install();
        installs.change(|waiting| waiting.push_back((site, job_ref)));
        // Busy processors look after their next poll, and idle ones when they search.
        shared.notices.post();
        shared.sleep.announce(Work::Any, &shared.outside);
        if is_nested {
            INSTALL_EVENTS.notify();
        }
    };
    let mut deadline = patience.map(|patience| Instant::now() + patience);
    halves::run_elsewhere(work, send, |job| {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left != Some(Duration::ZERO) {
            return wait_or_help(job, left);
        }
        deadline = None;
        drop(installs.take_if(|it| job.is_behind(it)).map(|(_, job_ref)| job_ref.run()));
    })
}

/// Blocks for a while, or runs a closure that `job` has handed to this thread's own cluster.
fn wait_or_help(job: Awaited<'_>, limit: Option<Duration>) {
    context::within_own_worker(|| {
        context::with(|context| {
            let Some(worker) = context.worker() else {
                return INSTALL_EVENTS.wait(limit, || job.is_done());
            };
            let (installs, is_needed) = (&worker.shared.installs, |it: &JobRef| job.needs(it));
            match installs.take_if(is_needed) {
                Some(closure) => worker.run_nested_install(closure),
                None => INSTALL_EVENTS.wait(limit, || job.is_done() || installs.has(is_needed)),
            }
        })
    });
}
