//! A worker's book-keeping around one poll: counts, the site, timing, and the preemption flag.

use std::cell::Cell;
use std::time::Instant;

use sparktop_model::catalogue::Counter;
use sparktop_model::units::nanoseconds;

use super::Worker;
use crate::finally::Finally;
use crate::runtime::activity::WorkId;
use crate::runtime::monitor::PollSample;
use crate::runtime::task::Meta;
use crate::stats::block::Count;
use crate::stats::site::{PollPart, SiteId};
use crate::trace::{Mark, ThreadKind};

/// The socket operations that one poll may finish at once. Each is a system call.
const BUDGET: u32 = 128;

#[derive(Default)]
pub(super) struct PollState {
    preemption_off: Cell<bool>,
    /// The latest work that made a socket operation, and how many it has made.
    operations: Cell<Option<(WorkId, u32)>>,
    is_timed: Cell<bool>,
    /// In a timed poll, the longest of the labelled parts that have ended at this depth.
    longest_part: Cell<Option<PollPart>>,
}

/// The start of a poll that was picked for timing.
pub(crate) struct Timing {
    start: Instant,
    wait_ns: u64,
}

impl Worker<'_> {
    #[inline]
    pub(crate) fn begin_poll(&self, meta: &Meta) -> Option<Timing> {
        let counters = &self.remote.counters;
        counters.count(Counter::TasksRuns);
        let has_moved = meta.moves_to(self.index);
        if has_moved {
            counters.count(Counter::TasksMigrations);
        }
        self.trace(move |lane| {
            lane.count_arrivals(self.shared.outside.block().get(Counter::PushExternSuccess));
            lane.run(&meta.traced, ThreadKind::Task, meta.site, has_moved);
        });
        let timing = if meta.ready.is_set() { self.begin_timing(meta) } else { None };
        self.remote.activity.set_site(Some(meta.site));
        timing
    }

    #[inline]
    pub(crate) fn end_poll(&self, meta: &Meta, timing: Option<Timing>) {
        self.remote.activity.set_site(None);
        if let Some(timing) = timing {
            self.end_timing(meta, &timing);
        }
    }

    #[cold]
    fn begin_timing(&self, meta: &Meta) -> Option<Timing> {
        let wait_ns = meta.ready.take_wait_ns(self.shared)?;
        // Recorded now, because the poll may never end.
        self.record(PollSample::Wait { wait_ns });
        self.poll.is_timed.set(true);
        Some(Timing { start: Instant::now(), wait_ns })
    }

    #[cold]
    fn end_timing(&self, meta: &Meta, timing: &Timing) {
        let run_ns = nanoseconds(timing.start.elapsed());
        self.poll.is_timed.set(false);
        let site = PollPart::named(meta.site, run_ns, self.poll.longest_part.take()).site;
        self.record(PollSample::Run { site, run_ns, wait_ns: timing.wait_ns });
    }

    fn record(&self, sample: PollSample) {
        self.remote.samples.record(
            self.shared,
            self.remote.counters.get(Counter::TasksRuns),
            sample,
        );
    }

    /// Runs part of a poll under another name.
    pub(crate) fn labelled<R>(&self, label: SiteId, body: impl FnOnce() -> R) -> R {
        let longest = &self.poll.longest_part;
        let timing = self.poll.is_timed.get().then(|| (longest.take(), Instant::now()));
        self.remote.activity.note_label_entered();
        self.trace(|lane| match lane.thread() {
            0 => {}
            thread => lane.note(Mark::Label { thread, site: label }),
        });
        let outer_site = self.remote.activity.set_site(Some(label));
        let _restore = Finally(|| {
            self.remote.activity.set_site(outer_site);
            if let Some((earlier, start)) = timing {
                let this = PollPart::named(label, nanoseconds(start.elapsed()), longest.get());
                longest.set(earlier.filter(|earlier| earlier.ns > this.ns).or(Some(this)));
            }
        });
        body()
    }

    /// Runs part of a poll in which checkpoints do not yield.
    pub(crate) fn without_preemption<R>(&self, body: impl FnOnce() -> R) -> R {
        let was_off = self.poll.preemption_off.replace(true);
        let _restore = Finally(|| self.poll.preemption_off.set(was_off));
        body()
    }

    /// Keeps a socket that is always ready from holding the processor. A yield is counted.
    #[inline]
    pub(crate) fn yields_before_operation(&self) -> bool {
        let work = self.remote.activity.work_id();
        let made = self.poll.operations.get().filter(|it| it.0 == work).map_or(0, |it| it.1);
        self.poll.operations.set(Some((work, BUDGET.min(made + 1))));
        let is_spent = made == BUDGET && !self.poll.preemption_off.get();
        if is_spent {
            self.remote.counters.count(Counter::PreemptBudget);
        }
        is_spent || self.yields_at_checkpoint()
    }

    /// Whether the task must yield at this checkpoint. If so, the yield is counted.
    #[inline]
    pub(crate) fn yields_at_checkpoint(&self) -> bool {
        let yields = self.remote.activity.is_asked_to_yield() && !self.poll.preemption_off.get();
        if yields {
            self.remote.counters.count(Counter::PreemptYield);
        }
        yields
    }
}
