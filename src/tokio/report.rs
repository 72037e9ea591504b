//! What one worker's thread has told of itself, through hooks or labels.
//!
//! Note "Handing on": `block_in_place` gives a worker to another thread in the middle of a poll,
//! and tells nobody. That poll goes on, but holds no worker. So a report belongs to the thread that
//! last began something in it while it held the worker's core, and what other threads end there is
//! ignored. If the new thread says nothing, the timer evicts the old one: Tokio has published
//! progress, which it cannot do while the worker is inside a poll, or the thread's context shows that
//! it has left (Note "Context").

use std::mem;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Instant;

use sparktop_model::units::nanoseconds;

use super::context::Anchor;
use super::profile::RunProfile;
use crate::lock::Unpoisoned;
use crate::stats::kernel::KernelThread;
use crate::stats::site::{PollPart, SiteId};

pub(super) struct WorkerThread {
    pub(super) id: ThreadId,
    pub(super) kernel: Option<KernelThread>,
    pub(super) anchor: Anchor,
}

thread_local! {
    static THIS_THREAD: Arc<WorkerThread> =
        Arc::new(WorkerThread { id: thread::current().id(), kernel: KernelThread::current(), anchor: Anchor::of_this_thread() });
}

/// Only the worker and the timer take the lock, each for a few stores.
#[derive(Default)]
pub(super) struct WorkerReport(Mutex<ReportState>);

#[derive(Default)]
struct ReportState {
    view: WorkerView,
    profile: RunProfile,
}

/// A report at one moment.
#[derive(Clone, Default)]
pub(super) struct WorkerView {
    pub(super) thread: Option<Arc<WorkerThread>>,
    pub(super) polls_begun: u64,
    pub(super) poll: Option<Poll>,
}

/// A poll in progress. Without hooks, it is the part of one inside the outermost label.
#[derive(Clone, Copy)]
pub(super) struct Poll {
    pub(super) since: Instant,
    /// The innermost label, or else the spawn site.
    pub(super) site: SiteId,
    /// A poll can pass through several labels, and each answers only for its own part.
    pub(super) site_since: Instant,
    /// The longest of the labelled parts that have ended at this depth.
    longest_part: Option<PollPart>,
}

/// What an inner label has covered up.
#[derive(Clone, Copy)]
pub(super) struct Outer {
    site: SiteId,
    longest_part: Option<PollPart>,
    left: Instant,
}

impl WorkerReport {
    /// Says that the calling thread is this worker.
    pub(super) fn claim(&self) {
        self.take_over(|_| {});
    }

    pub(super) fn is_ours(&self) -> bool {
        self.if_ours(|_| Some(())).is_some()
    }

    /// Says that the calling thread is this worker no more.
    pub(super) fn release(&self) {
        self.if_ours(|state| (state.view.poll.take(), state.view.thread.take()).1);
    }

    /// 0 if its thread has ended or it has none, 1 between polls, and 2 in one.
    pub(super) fn occupancy(&self) -> u8 {
        let view = &self.0.lock().unpoisoned().view;
        u8::from(view.thread.as_ref().is_some_and(|it| Arc::strong_count(it) > 1))
            + u8::from(view.poll.is_some())
    }

    pub(super) fn begin_poll(&self, site: SiteId) {
        self.take_over(|view| {
            let since = Instant::now();
            view.polls_begun += 1;
            view.poll = Some(Poll { since, site, site_since: since, longest_part: None });
        });
    }

    pub(super) fn end_poll(&self) {
        let now = Instant::now();
        self.if_ours(|state| {
            let poll = state.view.poll.take()?;
            let run = PollPart::named(poll.site, nanoseconds(now - poll.since), poll.longest_part);
            state.profile.add_run(run);
            Some(())
        });
    }

    /// Renames the calling thread's poll, if it is in one here.
    pub(super) fn enter_part(&self, label: SiteId) -> Option<Outer> {
        self.if_ours(|state| {
            let poll = state.view.poll.as_mut()?;
            poll.site_since = Instant::now();
            let site = mem::replace(&mut poll.site, label);
            Some(Outer { site, longest_part: poll.longest_part.take(), left: poll.site_since })
        })
    }

    pub(super) fn leave_part(&self, outer: Outer) {
        let now = Instant::now();
        self.if_ours(|state| {
            let poll = state.view.poll.as_mut()?;
            let this = PollPart::named(poll.site, nanoseconds(now - outer.left), poll.longest_part);
            poll.longest_part = outer.longest_part.filter(|it| it.ns > this.ns).or(Some(this));
            (poll.site, poll.site_since) = (outer.site, now);
            Some(())
        });
    }

    pub(super) fn view(&self) -> WorkerView {
        self.0.lock().unpoisoned().view.clone()
    }

    /// Empties the report, if it is still as it was `seen`. See Note "Handing on".
    pub(super) fn evict(&self, seen: &WorkerView) {
        let view = &mut self.0.lock().unpoisoned().view;
        let identity = |view: &WorkerView| {
            (view.thread.as_ref().map(|thread| thread.id), view.polls_begun, view.poll.is_some())
        };
        if identity(view) == identity(seen) {
            (view.thread, view.poll) = (None, None);
        }
    }

    pub(super) fn take_profile(&self) -> RunProfile {
        let fresh = RunProfile::default();
        mem::replace(&mut self.0.lock().unpoisoned().profile, fresh)
    }

    /// Like [`Self::if_ours`], it does nothing on a thread whose locals are already gone.
    fn take_over(&self, change: impl FnOnce(&mut WorkerView)) {
        let _ = THIS_THREAD.try_with(|this| {
            let view = &mut self.0.lock().unpoisoned().view;
            if !view.is_of(this) {
                (view.thread, view.poll) = (Some(Arc::clone(this)), None);
            }
            change(view);
        });
    }

    fn if_ours<R>(&self, change: impl FnOnce(&mut ReportState) -> Option<R>) -> Option<R> {
        let changed = THIS_THREAD.try_with(|this| {
            let mut state = self.0.lock().unpoisoned();
            if state.view.is_of(this) { change(&mut state) } else { None }
        });
        changed.ok()?
    }
}

impl WorkerView {
    pub(super) fn kernel(&self) -> Option<&KernelThread> {
        self.thread.as_ref()?.kernel.as_ref()
    }

    fn is_of(&self, thread: &Arc<WorkerThread>) -> bool {
        self.thread.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, thread))
    }
}
