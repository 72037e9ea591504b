//! One look at all of a runtime's workers and threads.

use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor, RuntimeMetrics};

use super::blocking::{BlockingHint, Usage};
use super::census::{Census, Query, RuntimeThreads};
use super::hogs::Scene;
use super::report::{Poll, WorkerReport, WorkerView};
use super::reports::Reports;
use super::worker::WorkerTracker;
use crate::cpu_time;
use crate::stats::holds::HoldLog;

/// A silence of this length that no hog explains gets a note.
const LONG_SILENCE: Duration = Duration::from_millis(600);

const UNEXPLAINED: &str = "A worker has told of no progress for over 600 ms, and was not seen to sleep. \
    That is one long poll or many short ones; wrap the work in sparktop::label to learn which.";
const BLIND: &str = "Here it cannot be seen which thread drives this runtime, so work that blocks it \
    may be found only inside sparktop::label.";

pub(super) struct Observer {
    origin: Instant,
    is_current_thread: bool,
    pub(super) workers: Vec<WorkerTracker>,
    /// For each unplaced report, the number of the poll that the latest look found there.
    unplaced_polls: Vec<Option<u64>>,
    census: Option<Census>,
    pub(super) holds: HoldLog,
    hint: BlockingHint,
    /// Whether hooks or labels have told of any.
    pub(super) has_named_polls: bool,
    has_unexplained_silence: bool,
    sees_all_threads: bool,
}

pub(super) struct Look {
    /// From before the look, so that holds are lower bounds.
    pub(super) at: Instant,
    pub(super) polls: Vec<Poll>,
    pub(super) has_new_hog: bool,
}

impl Observer {
    pub(super) fn new(runtime: &Handle, reports: &Reports, origin: Instant) -> Self {
        let (metrics, count) = (runtime.metrics(), reports.placed().len());
        Self {
            origin,
            is_current_thread: runtime.runtime_flavor() == RuntimeFlavor::CurrentThread,
            workers: (0..count).map(|it| WorkerTracker::new(&metrics, it, origin)).collect(),
            unplaced_polls: vec![None; reports.unplaced().len()],
            census: Census::of(runtime),
            holds: HoldLog::new(origin, count),
            hint: BlockingHint::new(Usage {
                at: origin,
                busy: Duration::ZERO,
                cpu: cpu_time::of_process(),
            }),
            has_named_polls: false,
            has_unexplained_silence: false,
            sees_all_threads: true,
        }
    }

    pub(super) fn look(&mut self, metrics: &RuntimeMetrics, reports: &Reports) -> Look {
        let now = Instant::now();
        let views = Vec::from_iter(reports.all.iter().map(|report| report.view()));
        self.has_named_polls = views.iter().any(|view| view.polls_begun > 0);
        let still_since = self.workers.iter().filter_map(|it| it.unchanged_since(metrics)).max();
        // Whether a current-thread runtime is driven matters from the look at which it has woken.
        let still_since = still_since.or(self.is_current_thread.then_some(now));
        let is_complete = self.census.as_ref().is_some_and(Census::is_complete);
        let threads = self.census.as_mut().and_then(|census| {
            for view in &views {
                view.kernel()
                    .zip(view.thread.as_ref())
                    .inspect(|(kernel, it)| census.add(kernel, it.anchor));
            }
            census.look(now, Query { still_since, workers: self.workers.len() })
        });
        self.sees_all_threads = is_complete && threads.is_some();
        if let Some(threads) =
            threads.as_ref().filter(|_| still_since.is_some() && !self.is_current_thread)
        {
            reports
                .all
                .iter()
                .zip(&views)
                .for_each(|(report, view)| evict_if_gone(report, view, threads));
        }
        #[cfg(tokio_unstable)]
        if !self.is_current_thread {
            evict_replaced_threads(metrics, reports);
        }
        let has_work = match self.is_current_thread {
            // The future of `block_on` runs on the worker too, and so does a `LocalSet`.
            true => threads.as_ref().is_some_and(|it| !it.drivers.is_empty()),
            // Shutdown removes every task.
            false => metrics.num_alive_tasks() > 0,
        };
        let workers = self.workers.iter_mut().zip(reports.placed());
        let mut polls = Vec::from_iter(
            workers.filter_map(|(it, report)| it.look(metrics, report, now, has_work)),
        );
        let is_any_still = self.workers.iter().any(|it| it.progress.stands_still());
        let unplaced = reports.unplaced().iter().zip(&mut self.unplaced_polls);
        let unplaced =
            Vec::from_iter(unplaced.map(|(it, seen)| look_at_unplaced(it, seen, is_any_still)));
        let placed_polls = polls.len();
        polls.extend(unplaced.iter().filter_map(|view| view.poll));

        let scene = Scene {
            now,
            origin: self.origin,
            workers: &self.workers,
            unplaced: &unplaced,
            threads: threads.as_ref(),
            has_all_threads: self.sees_all_threads,
        };
        let has_new_hog = self.holds.look(now, |log| scene.tell(log));
        self.look_for_notes(now, polls.len() - placed_polls);
        Look { at: now, polls, has_new_hog }
    }

    fn look_for_notes(&mut self, now: Instant, unplaced_polls: usize) {
        let is_silent =
            |it: &&WorkerTracker| it.poll.is_none() && it.progress.silence() > Some(LONG_SILENCE);
        let explained =
            self.holds.lasting_hogs().filter(|it| it.site.is_none()).count() + unplaced_polls;
        self.has_unexplained_silence |= self.workers.iter().filter(is_silent).count() > explained;
        let busy = self.workers.iter().map(|it| it.progress.busy).sum();
        self.hint.look(Usage { at: now, busy, cpu: cpu_time::of_process() });
    }

    pub(super) fn notes(
        &self,
        now: Instant,
        has_sites: bool,
        is_last: bool,
    ) -> impl Iterator<Item = &'static str> {
        let notes = [
            self.has_unexplained_silence.then_some(UNEXPLAINED),
            (self.is_current_thread && !self.sees_all_threads).then_some(BLIND),
            self.hint.note(now, is_last).filter(|_| !has_sites),
        ];
        notes.into_iter().flatten()
    }
}

/// See Note "Handing on", here and below.
fn evict_if_gone(report: &WorkerReport, seen: &WorkerView, threads: &RuntimeThreads<'_>) {
    if seen.kernel().is_some_and(|owner| threads.drivers.iter().all(|(it, _)| it.tid != owner.tid))
    {
        report.evict(seen);
    }
}

/// This build of Tokio says outright which thread a worker has.
#[cfg(tokio_unstable)]
fn evict_replaced_threads(metrics: &RuntimeMetrics, reports: &Reports) {
    for (index, report) in reports.placed().iter().enumerate() {
        let view = report.view();
        let owner = view.thread.as_ref().map(|thread| thread.id);
        if owner.is_some() && owner != metrics.worker_thread_id(index) {
            report.evict(&view);
        }
    }
}

/// A poll that lasts from one look to the next keeps some worker still, unless it has handed it on.
fn look_at_unplaced(
    report: &WorkerReport,
    seen: &mut Option<u64>,
    is_any_still: bool,
) -> WorkerView {
    let view = report.view();
    let before = std::mem::replace(seen, view.poll.map(|_| view.polls_begun));
    if before.is_some() && before == *seen && !is_any_still {
        report.evict(&view);
        return WorkerView::default();
    }
    view
}
