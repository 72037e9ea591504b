//! Following one worker from outside, and making its row of a frame.

use std::time::{Duration, Instant};

use tokio::runtime::RuntimeMetrics;

use super::kernel::KernelTrail;
use super::metrics::{self, SinceStart};
use super::progress::{Look, Progress};
use super::seat::{Poll, Seat, View};
use crate::stats::catalogue::Counter;
use crate::stats::frame::{Doing, ProcessorData, State};
use crate::stats::units::nanoseconds;

/// One poll that lasts so long holds its worker. It is a cluster's default time slice.
const LONG_POLL: Duration = Duration::from_millis(10);

pub(super) struct Worker {
    index: usize,
    counters: SinceStart,
    progress: Progress,
    kernel: KernelTrail,
    /// The poll that both ends of the latest look found in the seat, and its number.
    poll: Option<(Poll, u64)>,
}

impl Worker {
    pub(super) fn new(metrics: &RuntimeMetrics, index: usize, at: Instant) -> Self {
        let published = metrics::published(metrics, index);
        Self {
            index,
            counters: SinceStart::new(metrics::of_worker(metrics, index).counters),
            progress: Progress::new(Look { at, published, polls_begun: 0, may_have_work: false }),
            kernel: KernelTrail::default(),
            poll: None,
        }
    }

    /// Returns the poll in progress, if one is known.
    pub(super) fn look(
        &mut self,
        metrics: &RuntimeMetrics,
        seat: &Seat,
        at: Instant,
        has_tasks: bool,
    ) -> Option<Poll> {
        // With the same poll in the seat before and after, Tokio's numbers are from inside it.
        let before = seat.view();
        let published = metrics::published(metrics, self.index);
        let mut view = seat.view();
        let lasts = before.poll.is_some() && before.polls_begun == view.polls_begun;
        let was_seen = self.poll.is_some_and(|(_, number)| number == view.polls_begun);
        let went_on =
            published.is_parked() || (was_seen && published != self.progress.latest.published);
        if lasts && view.poll.is_some() && went_on {
            // See Note "Handing on".
            seat.evict(&view);
            view = View { polls_begun: view.polls_begun, ..View::default() };
        }
        self.poll = view.poll.filter(|_| lasts).map(|poll| (poll, view.polls_begun));
        self.kernel.follow(view.thread.as_ref());
        let may_have_work = has_tasks || view.poll.is_some();
        self.progress.update(Look { at, published, polls_begun: view.polls_begun, may_have_work });
        view.poll.filter(|_| !published.is_parked())
    }

    /// Whether hooks or labels have told of any.
    pub(super) fn has_named_polls(&self) -> bool {
        self.progress.latest.polls_begun > 0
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
