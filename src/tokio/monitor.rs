//! Looking at a runtime's workers on each tick, and adding them up into frames.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor, RuntimeMetrics};

use super::blocking::BlockingHint;
use super::board::Board;
use super::metrics::{self, SinceStart};
use super::seat::Poll;
use super::worker::Worker;
use crate::environment::program_name;
use crate::findings::Tracker;
use crate::lock::Unpoisoned;
use crate::publish::{DEFAULT_INTERVAL, Outlet, Reporter, Reporting};
use crate::stats::frame::{Frame, FrameData, ProcessorFrame, Source};
use crate::stats::units::nanoseconds;

/// The tick while there are sites to sample.
const SAMPLING_TICK: Duration = Duration::from_millis(10);
/// The tick that follows Tokio's own numbers. Each one may take a CPU from a worker.
const TICK: Duration = Duration::from_millis(25);
/// The tick while no worker wakes.
const IDLE_TICK: Duration = Duration::from_millis(50);

const ONLY_LABELS: &str = "Run lengths and sites cover labelled work only.";
const MAYBE_UNDRIVEN: &str =
    "A current-thread runtime also makes no progress while no thread is in its block_on.";

pub(super) struct Monitor {
    metrics: RuntimeMetrics,
    driver: Driver,
    board: Arc<Board>,
    source: Arc<Source>,
    started: Instant,
    hint: BlockingHint,
    outlet: Outlet,
    /// Taken before the board's locks. It puts frames in order, so no counter falls.
    tally: Mutex<Tally>,
}

/// Who runs the workers.
#[derive(Clone, Copy, PartialEq)]
enum Driver {
    OwnThreads,
    /// The `block_on` of a current-thread runtime, inside which the watch began.
    OurBlockOn,
    /// Whoever calls `block_on`, which may be nobody.
    AnyBlockOn,
}

struct Tally {
    workers: Vec<Worker>,
    outside: SinceStart,
    /// The sum of the workers' [`Worker::rest`] at the latest tick.
    rest: Option<u64>,
    next_seq: u64,
    tracker: Tracker,
    last: Option<Frame>,
}

impl Monitor {
    pub(super) fn new(runtime: &Handle, reporting: Reporting) -> Self {
        let (metrics, board, started) = (runtime.metrics(), Board::of(runtime), Instant::now());
        board.add_watch();
        let is_current = Handle::try_current().is_ok_and(|it| it.id() == runtime.id());
        let own_seat = board.own_seat().filter(|_| is_current).inspect(|seat| seat.sit());
        let driver = match (runtime.runtime_flavor(), own_seat) {
            (RuntimeFlavor::CurrentThread, Some(_)) => Driver::OurBlockOn,
            (RuntimeFlavor::CurrentThread, None) => Driver::AnyBlockOn,
            _ => Driver::OwnThreads,
        };
        let tally = Mutex::new(Tally {
            workers: (0..board.seats.len()).map(|it| Worker::new(&metrics, it, started)).collect(),
            outside: SinceStart::new(metrics::of_runtime(&metrics).counters),
            rest: None,
            next_seq: 0,
            tracker: Tracker::from_start(),
            last: None,
        });
        let name = runtime.name().map_or_else(program_name, str::to_owned);
        let source = Arc::new(Source::starting_here("tokio", name));
        let (hint, outlet) = (BlockingHint::starting_now(), Outlet::new(reporting));
        Self { metrics, driver, board, source, started, hint, outlet, tally }
    }

    /// Samples what the workers run. Returns the time until the next tick.
    pub(super) fn tick(&self) -> Duration {
        let mut tally = self.tally.lock().unpoisoned();
        let (now, polls) = self.look(&mut tally);
        let mut profile = self.board.profile.lock().unpoisoned();
        for poll in polls {
            profile.saw_running(poll.site, nanoseconds(now - poll.site_since));
        }
        let rest = tally.workers.iter().map(Worker::rest).sum();
        let before = std::mem::replace(&mut tally.rest, rest);
        if rest.is_some() && rest == before {
            IDLE_TICK
        } else if tally.workers.iter().any(Worker::has_named_polls) {
            SAMPLING_TICK
        } else {
            TICK
        }
    }

    /// The time is from before the look, so that holds are lower bounds.
    fn look(&self, tally: &mut Tally) -> (Instant, Vec<Poll>) {
        let now = Instant::now();
        let has_tasks = match self.driver {
            // Shutdown removes every task.
            Driver::OwnThreads => self.metrics.num_alive_tasks() > 0,
            // The future of `block_on` runs on the worker too, and is no task.
            Driver::OurBlockOn => true,
            // Tasks that are spawned while nobody drives it wait in the global queue.
            Driver::AnyBlockOn => {
                self.metrics.num_alive_tasks() > self.metrics.global_queue_depth()
            }
        };
        #[cfg(tokio_unstable)]
        self.evict_replaced_threads();
        let workers = tally.workers.iter_mut().zip(&self.board.seats);
        (
            now,
            workers.filter_map(|(it, seat)| it.look(&self.metrics, seat, now, has_tasks)).collect(),
        )
    }

    /// This build of Tokio says outright which thread a worker has. See Note "Handing on".
    #[cfg(tokio_unstable)]
    fn evict_replaced_threads(&self) {
        if self.driver != Driver::OwnThreads {
            return;
        }
        for (index, seat) in self.board.seats.iter().enumerate() {
            let view = seat.view();
            let seated = view.thread.as_ref().map(|thread| thread.id);
            if seated.is_some() && seated != self.metrics.worker_thread_id(index) {
                seat.evict(&view);
            }
        }
    }

    fn frame(&self, tally: &mut Tally, last: bool) -> FrameData {
        let mut frame = FrameData { last, ..FrameData::empty(Arc::clone(&self.source)) };
        frame.seq = tally.next_seq;
        tally.next_seq += 1;
        frame.interval_ns = nanoseconds(DEFAULT_INTERVAL);
        frame.elapsed_ns = nanoseconds(self.look(tally).0 - self.started);

        let runtime = metrics::of_runtime(&self.metrics);
        (frame.outside, frame.gauges) = (tally.outside.rise_to(&runtime.counters), runtime.gauges);
        for worker in &mut tally.workers {
            let row = worker.row(&self.metrics);
            frame.gauges.add_all(&row.gauges);
            frame.processors.push(ProcessorFrame(row));
        }
        frame.add_up();
        self.add_profile(&mut frame);
        let is_silent = |row: &ProcessorFrame| row.0.held_ns.is_some() && row.0.doing.is_none();
        if self.driver != Driver::OwnThreads && frame.processors.iter().any(is_silent) {
            frame.notes.push(MAYBE_UNDRIVEN.into());
        }
        frame.notes.extend(self.hint.for_frame(&frame).map(str::to_owned));
        tally.tracker.annotate(&mut frame);
        frame
    }

    fn add_profile(&self, frame: &mut FrameData) {
        let mut profile = self.board.profile.lock().unpoisoned();
        self.board.seats.iter().for_each(|seat| profile.absorb(seat.take_profile()));
        frame.sites = profile.sites();
        let times_all_polls = self.board.times_all_polls.load(Relaxed);
        let has_labels = !times_all_polls && !frame.sites.is_empty();
        frame.latency.run = (times_all_polls || has_labels).then(|| profile.runs());
        frame.notes.extend(has_labels.then(|| ONLY_LABELS.into()));
    }
}

impl Reporter for Monitor {
    fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    fn snapshot(&self) -> Frame {
        let mut tally = self.tally.lock().unpoisoned();
        tally.last.clone().unwrap_or_else(|| Frame(self.frame(&mut tally, false)))
    }

    fn finish(&self) {
        let mut tally = self.tally.lock().unpoisoned();
        let last = tally.last.take();
        let last = last.unwrap_or_else(|| Frame(self.frame(&mut tally, true)));
        tally.last = Some(last.clone());
        drop(tally);
        self.outlet.close(&last);
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.board.remove_watch();
    }
}
