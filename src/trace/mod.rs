//! Writing a trace in the format of GHC's eventlog. `docs/traces.md` has the events.
//!
//! ```text
//! worker ─▶ lane ─▶ folding ─▶ buffer of marks ─▶ writer thread: translate, cut ─▶ sink
//! ```

mod buffer;
mod clock;
mod cpu_wait;
mod folding;
mod lane;
mod mark;
mod sink;
mod translate;
mod writer;

use std::panic::Location;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{io, process, thread};

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::{Parker, Unparker};
use sparktop_model::catalogue::Counter;
use sparktop_model::frame::FrameData;
use sparktop_model::trace::event::{NO_CAPABILITY, SparkCounts};
use sparktop_model::trace::framing::Preamble;

use self::buffer::{MarkConsumer, MarkProducer};
use self::clock::Clock;
use self::folding::{Folding, Tuning};
pub(crate) use self::lane::{Lane, ThreadId};
pub(crate) use self::mark::{Mark, ThreadKind};
use self::sink::Sink;
use self::writer::TraceWriter;
use crate::environment::program_name;
use crate::lock::Unpoisoned;

/// Joins that take less than this in all are folded. See Note "Folding".
const LONGEST_FOLD_NS: f64 = 20_000.0;
/// A buffer of the larger size lasts about 15 ms at the highest rate. Many buffers are each smaller.
const BUFFER_SLOTS: std::ops::RangeInclusive<usize> = 1 << 15..=1 << 19;
const SLOTS_IN_ALL: usize = 1 << 22;
/// How long the program's end waits for the disk to take what is left, and then for the file's ending.
const PATIENCE: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(1)];

/// What is to be traced, and where to.
pub(crate) struct TraceConfig {
    pub(crate) path: PathBuf,
    pub(crate) limit: u64,
    pub(crate) name: String,
    pub(crate) processors: usize,
    /// The processors and the stand-ins.
    pub(crate) workers: usize,
    /// What a join costs untraced, and what it costs a traced cluster before the marks.
    pub(crate) join_cost_ns: [f64; 2],
}

pub(crate) struct Trace {
    clock: Clock,
    tuning: Tuning,
    slots: usize,
    /// By worker, the lanes of stand-ins that have left.
    spare: Box<[Mutex<Option<Box<Lane>>>]>,
    /// With the outside thread that used it last.
    outside: OnceLock<Mutex<(Box<Lane>, u32)>>,
    status: Arc<TraceStatus>,
    consumers: mpsc::Sender<MarkConsumer>,
    writer: Unparker,
    /// It disconnects when the writer has ended.
    writing: Mutex<Option<mpsc::Receiver<()>>>,
}

/// What the writer and the cluster tell each other.
#[derive(Default)]
struct TraceStatus {
    written: AtomicU64,
    /// By worker, and a last one for outside.
    dropped_by_lanes: Vec<Arc<CachePadded<AtomicU64>>>,
    dropped_by_writer: AtomicU64,
    /// Why nothing more is written.
    stoppage: OnceLock<String>,
    /// By worker. Setting them ends the trace.
    final_counts: OnceLock<Vec<SparkCounts>>,
}

impl TraceStatus {
    fn dropped(&self) -> u64 {
        let by_lanes = self.dropped_by_lanes.iter().map(|dropped| dropped.load(Relaxed));
        by_lanes.sum::<u64>() + self.dropped_by_writer.load(Relaxed)
    }
}

impl Trace {
    pub(crate) fn start(plan: TraceConfig) -> io::Result<Self> {
        let sink = Sink::create(&plan.path, plan.limit)?;
        let scale = Clock::starting_now().calibrate();
        let [untraced_ns, fenced_ns] = plan.join_cost_ns;
        // A join has three marks.
        let mark_cost_ns = (folding_cost_ns() + fenced_ns) / 3.0;
        let (clock, started) =
            (Clock::starting_now(), SystemTime::now().duration_since(UNIX_EPOCH));
        let preamble = Preamble {
            name: plan.name,
            processors: plan.processors as u16,
            flags: 0,
            mark_cost_ps: (mark_cost_ns * 1e3) as u32,
            join_cost_ps: (untraced_ns * 1e3) as u32,
            // The arguments may hold secrets.
            arguments: vec![program_name()],
            pids: Some((process::id(), std::os::unix::process::parent_id())),
            started: started.ok(),
        };
        let dropped_by_lanes = (0..=plan.workers).map(|_| Arc::default()).collect();
        let status = Arc::new(TraceStatus { dropped_by_lanes, ..TraceStatus::default() });
        let (alarm, (consumers, to_empty), (alive, writing)) =
            (Parker::new(), mpsc::channel(), mpsc::channel());
        let (unparker, writer) = (
            alarm.unparker().clone(),
            TraceWriter::new(clock, sink, preamble, Arc::clone(&status)),
        );
        thread::Builder::new().name("sparktop-trace".into()).spawn(move || {
            let _alive = alive;
            crate::sigpipe::block();
            writer.run(&to_empty, &alarm);
        })?;
        Ok(Self {
            clock,
            tuning: Tuning {
                longest_fold: scale.ticks_in(LONGEST_FOLD_NS),
                mark_cost: scale.ticks_in(mark_cost_ns),
            },
            slots: (SLOTS_IN_ALL / plan.processors)
                .clamp(*BUFFER_SLOTS.start(), *BUFFER_SLOTS.end()),
            spare: (0..plan.workers).map(|_| Mutex::default()).collect(),
            outside: OnceLock::new(),
            status,
            consumers,
            writer: unparker,
            writing: Mutex::new(Some(writing)),
        })
    }

    /// The trace's time 0.
    pub(crate) fn origin(&self) -> Instant {
        self.clock.origin
    }

    /// For the thread of this worker, which gives it back when it leaves.
    pub(crate) fn borrow_lane(&self, worker: usize) -> Box<Lane> {
        let spare = self.spare[worker].lock().unpoisoned().take();
        spare.unwrap_or_else(|| {
            let mut lane = self.new_lane(worker as u16, worker);
            // ThreadScope shows the last counters less the first.
            lane.counters(SparkCounts::default());
            lane
        })
    }

    pub(crate) fn return_lane(&self, worker: usize, lane: Box<Lane>) {
        *self.spare[worker].lock().unpoisoned() = Some(lane);
    }

    fn new_lane(&self, capability: u16, place: usize) -> Box<Lane> {
        let dropped = Arc::clone(&self.status.dropped_by_lanes[place]);
        let (buffer, consumer) =
            MarkProducer::new(capability, self.slots, dropped, self.writer.clone());
        let _ = self.consumers.send(consumer);
        Box::new(Lane::new(self.clock, buffer, self.tuning))
    }

    /// Lends the lane of the threads that are no workers to the calling one.
    pub(crate) fn outside<R>(&self, action: impl FnOnce(&mut Lane) -> R) -> R {
        let start = || Mutex::new((self.new_lane(NO_CAPABILITY, self.spare.len()), 0));
        let (lane, last_user) = &mut *self.outside.get_or_init(start).lock().unpoisoned();
        let outsider = outsider();
        if std::mem::replace(last_user, outsider) != outsider {
            lane.change_outsider(outsider);
        }
        action(lane)
    }

    /// Adds the trace's own counters to `outside`, and a note if it is not whole.
    pub(crate) fn account_in(&self, frame: &mut FrameData) {
        let dropped = self.status.dropped();
        frame.outside.set(Counter::TraceEvents, self.status.written.load(Relaxed));
        frame.outside.set(Counter::TraceDropped, dropped);
        frame.notes.extend(match self.status.stoppage.get() {
            Some(why) => Some(format!("The trace ends early: {why}.")),
            None => {
                (dropped > 0).then(|| "The trace lacks events: writing it was too slow.".into())
            }
        });
    }

    /// Ends the file with these counts, by worker. What a slow disk has not taken in time is dropped.
    pub(crate) fn finish(&self, counts: impl FnOnce() -> Vec<SparkCounts>) {
        let mut writing = self.writing.lock().unpoisoned();
        let Some(writing) = writing.take() else { return };
        self.status.final_counts.get_or_init(counts);
        self.writer.unpark();
        if writing.recv_timeout(PATIENCE[0]) == Err(RecvTimeoutError::Timeout) {
            self.status.stoppage.get_or_init(|| "the disk does not answer in time".to_owned());
            let _ = writing.recv_timeout(PATIENCE[1]);
        }
    }
}

/// The calling thread's id among those that are no workers.
pub(crate) fn outsider() -> u32 {
    thread_local!(static ID: u32 = lane::fresh_ids(1).start);
    ID.with(|id| *id)
}

/// Nanoseconds for the three marks of a join, on the fastest of a few tries.
fn folding_cost_ns() -> f64 {
    const JOINS: u32 = 100;

    let clock = Clock::starting_now();
    let mut folding = Folding::new(Tuning { longest_fold: u64::MAX, mark_cost: 0 });
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..JOINS {
            folding.fork(clock.ticks(), Location::caller());
            std::hint::black_box(&mut folding).second_half(clock.ticks());
            std::hint::black_box(&mut folding).fold(clock.ticks());
        }
        start.elapsed().as_nanos() as f64 / f64::from(JOINS)
    };
    (0..5).map(batch).fold(f64::INFINITY, f64::min)
}
