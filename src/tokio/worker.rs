//! Following one worker from outside, and making its row of a frame.

use std::time::{Duration, Instant};

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::{Doing, ProcessorData, State};
use sparktop_model::units::nanoseconds;
use tokio::runtime::RuntimeMetrics;

use super::kernel::KernelTrail;
use super::metrics::{self, SinceStart};
use super::progress::{Observation, Progress};
use super::report::{Poll, WorkerReport, WorkerView};

/// One poll that lasts so long holds its worker. It is a cluster's default time slice.
const LONG_POLL: Duration = Duration::from_millis(10);

pub(super) struct WorkerTracker {
    index: usize,
    counters: SinceStart,
    pub(super) progress: Progress,
    kernel: KernelTrail,
    /// The poll that both ends of the latest look found in the report, and its number.
    pub(super) poll: Option<(Poll, u64)>,
    /// The report at that look.
    pub(super) view: WorkerView,
    /// The latest look that found Tokio's numbers changed.
    published_at: Instant,
}

impl WorkerTracker {
    pub(super) fn new(metrics: &RuntimeMetrics, index: usize, at: Instant) -> Self {
        let published = metrics::published(metrics, index);
        Self {
            index,
            counters: SinceStart::new(metrics::of_worker(metrics, index).counters),
            progress: Progress::new(Observation {
                at,
                published,
                polls_begun: 0,
                may_have_work: false,
            }),
            kernel: KernelTrail::default(),
            poll: None,
            view: WorkerView::default(),
            published_at: at,
        }
    }

    /// If it is awake and Tokio's numbers have not moved since the latest look, since when.
    pub(super) fn unchanged_since(&self, metrics: &RuntimeMetrics) -> Option<Instant> {
        let published = metrics::published(metrics, self.index);
        (published == self.progress.latest.published && !published.is_parked())
            .then_some(self.published_at)
    }

    /// Returns the poll in progress, if one is known.
    pub(super) fn look(
        &mut self,
        metrics: &RuntimeMetrics,
        report: &WorkerReport,
        at: Instant,
        has_tasks: bool,
    ) -> Option<Poll> {
        // With the same poll in the report before and after, Tokio's numbers are from inside it.
        let before = report.view();
        let published = metrics::published(metrics, self.index);
        let mut view = report.view();
        let lasts = before.poll.is_some() && before.polls_begun == view.polls_begun;
        let was_seen = self.poll.is_some_and(|(_, number)| number == view.polls_begun);
        let went_on =
            published.is_parked() || (was_seen && published != self.progress.latest.published);
        if lasts && view.poll.is_some() && went_on {
            // See Note "Handing on".
            report.evict(&view);
            view = WorkerView { polls_begun: view.polls_begun, ..WorkerView::default() };
        }
        self.poll = view.poll.filter(|_| lasts).map(|poll| (poll, view.polls_begun));
        self.kernel.follow(view.thread.as_ref());
        let may_have_work = has_tasks || view.poll.is_some();
        if published != self.progress.latest.published {
            self.published_at = at;
        }
        self.progress.update(Observation {
            at,
            published,
            polls_begun: view.polls_begun,
            may_have_work,
        });
        self.view = view;
        self.view.poll.filter(|_| !published.is_parked())
    }

    /// Changes whenever the worker wakes, and is `None` while it is awake.
    pub(super) fn rest(&self) -> Option<u64> {
        let rests = self.progress.state != State::Running;
        rests.then_some(self.progress.latest.published.parks_and_unparks)
    }

    /// Its state at the latest look, and its counters now.
    pub(super) fn row(&mut self, metrics: &RuntimeMetrics) -> ProcessorData {
        let reading = metrics::of_worker(metrics, self.index);
        let poll = self.poll.map(|(poll, _)| poll);
        let held = match poll {
            Some(poll) => Some(self.progress.latest.at - poll.since).filter(|&it| it >= LONG_POLL),
            None => self.progress.silence(),
        };
        let mut row = ProcessorData {
            id: self.index as u32,
            state: self.progress.state,
            doing: poll.map(|_| Doing::Task),
            held_ns: held.map(nanoseconds),
            site: poll.map(|poll| poll.site.name()),
            counters: self.counters.rise_to(&reading.counters),
            gauges: reading.gauges,
            ..ProcessorData::default()
        };
        row.counters.set(Counter::TimeBusy, nanoseconds(self.progress.busy));
        self.kernel.add_to(&mut row);
        row
    }
}
