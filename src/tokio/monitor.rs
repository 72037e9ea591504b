//! Ticking over a runtime, and adding its workers up into frames.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sparktop_model::findings::Tracker;
use sparktop_model::frame::{Frame, FrameData, ProcessorFrame, Runtime, Source};
use sparktop_model::units::nanoseconds;
use tokio::runtime::{Handle, RuntimeMetrics};

use super::core;
use super::metrics::{self, SinceStart};
use super::observer::{Look, Observer};
use super::reports::Reports;
use super::worker::WorkerTracker;
use crate::lock::Unpoisoned;
use crate::publish::{Outlet, Reporter, Reporting};
use crate::stats::holds::LONGEST_LOOK;

/// The tick while there are sites to sample. Each one may take a CPU from a worker.
const SAMPLING_TICK: Duration = Duration::from_millis(10);
/// The tick while no worker wakes.
const IDLE_TICK: Duration = Duration::from_millis(50);

const ONLY_LABELS: &str = "Run lengths and sites cover labelled work only.";

pub(super) struct TokioMonitor {
    metrics: RuntimeMetrics,
    reports: Arc<Reports>,
    source: Arc<Source>,
    started: Instant,
    interval: Duration,
    outlet: Outlet,
    /// Taken before the locks of the reports. It puts frames in order, so no counter falls.
    tally: Mutex<TokioTally>,
}

struct TokioTally {
    observer: Observer,
    outside: SinceStart,
    /// The sum of the workers' [`WorkerTracker::rest`] at the latest tick.
    rest: Option<u64>,
    latest_tick: Instant,
    next_seq: u64,
    tracker: Tracker,
    last: Option<Frame>,
}

impl TokioMonitor {
    pub(super) fn new(runtime: &Handle, name: String, reporting: Reporting) -> Self {
        let (metrics, reports, started) = (runtime.metrics(), Reports::of(runtime), Instant::now());
        let source = Arc::new(Source::starting_here(Runtime::Tokio, name));
        reports.add_watch();
        let is_current = Handle::try_current().is_ok_and(|it| it.id() == runtime.id());
        if let Some(index) = reports.own_index().filter(|_| is_current && core::holds_core()) {
            reports.all[index].claim();
        }
        let tally = Mutex::new(TokioTally {
            observer: Observer::new(runtime, &reports, started),
            outside: SinceStart::new(metrics::of_runtime(&metrics).counters),
            rest: None,
            latest_tick: started,
            next_seq: 0,
            tracker: Tracker::from_start(),
            last: None,
        });
        let (interval, outlet) = (reporting.tally_interval, Outlet::new(reporting));
        Self { metrics, reports, source, started, interval, outlet, tally }
    }

    /// Samples what the workers run. Returns the time until the next tick.
    pub(super) fn tick(&self) -> Duration {
        let mut tally = self.tally.lock().unpoisoned();
        let Look { at, polls, .. } = self.look(&mut tally);
        let mut profile = self.reports.profile.lock().unpoisoned();
        let step = at - std::mem::replace(&mut tally.latest_tick, at);
        for poll in polls {
            let so_far = at - poll.site_since;
            // A tick that comes very late tells nothing of the time before this poll.
            profile.saw_running(
                poll.site,
                nanoseconds(step.min(so_far.max(IDLE_TICK))),
                nanoseconds(so_far),
            );
        }
        let rest = tally.observer.workers.iter().map(WorkerTracker::rest).sum();
        let before = std::mem::replace(&mut tally.rest, rest);
        if rest.is_some() && rest == before {
            IDLE_TICK
        } else if tally.observer.has_named_polls {
            SAMPLING_TICK
        } else {
            LONGEST_LOOK
        }
    }

    fn look(&self, tally: &mut TokioTally) -> Look {
        let look = tally.observer.look(&self.metrics, &self.reports);
        if look.has_new_hog {
            self.outlet.send_at_once();
        }
        look
    }

    fn frame(&self, tally: &mut TokioTally, last: bool) -> FrameData {
        let mut frame = FrameData { last, ..FrameData::empty(Arc::clone(&self.source)) };
        frame.seq = tally.next_seq;
        tally.next_seq += 1;
        frame.interval_ns = nanoseconds(self.interval);
        let now = self.look(tally).at;
        frame.elapsed_ns = nanoseconds(now - self.started);
        frame.holds = Some(tally.observer.holds.hogs());

        let runtime = metrics::of_runtime(&self.metrics);
        (frame.outside, frame.gauges) = (tally.outside.rise_to(&runtime.counters), runtime.gauges);
        for worker in &mut tally.observer.workers {
            let row = worker.row(&self.metrics);
            frame.gauges.add_all(&row.gauges);
            frame.processors.push(ProcessorFrame::from(row));
        }
        frame.add_up();
        self.add_profile(&mut frame);
        tally.observer.holds.count_in(&mut frame.sites);
        let notes = tally.observer.notes(now, !frame.sites.is_empty(), last);
        frame.notes.extend(notes.map(str::to_owned));
        tally.tracker.annotate(&mut frame);
        frame
    }

    fn add_profile(&self, frame: &mut FrameData) {
        let mut profile = self.reports.profile.lock().unpoisoned();
        self.reports.all.iter().for_each(|report| profile.absorb(report.take_profile()));
        frame.sites = profile.sites();
        let times_all_polls = self.reports.times_all_polls.load(Relaxed);
        let has_labels = !times_all_polls && !frame.sites.is_empty();
        frame.latency.run = (times_all_polls || has_labels).then(|| profile.runs());
        frame.notes.extend(has_labels.then(|| ONLY_LABELS.into()));
    }
}

impl Reporter for TokioMonitor {
    fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    fn snapshot(&self) -> Frame {
        let mut tally = self.tally.lock().unpoisoned();
        tally.last.clone().unwrap_or_else(|| Frame::from(self.frame(&mut tally, false)))
    }

    fn finish(&self) {
        let mut tally = self.tally.lock().unpoisoned();
        let last = tally.last.take();
        let last = last.unwrap_or_else(|| Frame::from(self.frame(&mut tally, true)));
        tally.last = Some(last.clone());
        drop(tally);
        self.outlet.close(&last);
    }
}

impl Drop for TokioMonitor {
    fn drop(&mut self) {
        self.reports.remove_watch();
    }
}
