//! A simulated run as a trace, from which every other view of it is made.

use std::collections::HashMap;
use std::io::{self, Write};

use sparktop_model::sparks::Fate;
use sparktop_model::trace::event::{Event, NO_CAPABILITY, SIMULATED, SparkCounts, status};
use sparktop_model::trace::framing::{Block, Preamble};

use super::engine::simulate;
use super::graph::{BodyId, BodyKind, Fold, Graph, GraphError, Picoseconds};
use super::machine::{Machine, Migration, Model};
use super::observer::{Observer, SimEvent, Stop};
use super::outcome::ProcessorTotals;
use crate::sources::eventlog::MAX_CAPABILITIES;

/// A processor's events wait until there are this many.
const EVENTS_PER_BLOCK: usize = 512;
/// All spark counters are written this often in a run, at one instant, so that they obey their law.
const COUNTS_PER_RUN: u64 = 400;

/// Why a simulated run could not be saved.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    /// It could not be simulated.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// The light machine took too many.
    #[error("the run uses {0} processors, and a trace holds only {MAX_CAPABILITIES}")]
    TooWide(usize),
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Default)]
struct LaneEvents<'a> {
    events: Vec<(u64, Event<'a>)>,
    latest_ns: u64,
    counts: SparkCounts,
    written_counts: Option<SparkCounts>,
}

struct TraceSaver<'a, W> {
    graph: &'a Graph,
    out: W,
    failure: Option<io::Error>,
    lanes: Vec<LaneEvents<'a>>,
    /// The time and the processor of each living thread's latest event.
    threads: HashMap<BodyId, (u64, u32)>,
    counts_every_ns: u64,
    counts_due_ns: u64,
}

/// Simulates the run again, and writes it as a trace. The output is opened only if it can be saved.
pub fn save<W: Write>(
    graph: &Graph,
    machine: &Machine,
    processors: u32,
    mut out: W,
) -> Result<(), SaveError> {
    let (outcome, ()) = simulate(graph, machine, processors, ())?;
    let count = outcome.processors.len();
    let processors = u16::try_from(count)
        .ok()
        .filter(|&it| it <= MAX_CAPABILITIES)
        .ok_or(SaveError::TooWide(count))?;
    let (name, arguments) = (graph.name.clone(), vec![graph.name.clone()]);
    let preamble =
        Preamble { name, processors, flags: SIMULATED, arguments, ..Preamble::default() };
    let mut bytes = Vec::new();
    preamble.open(&mut bytes);
    let mut block = Block::new(&mut bytes, NO_CAPABILITY);
    block.add(0, Event::Machine { text: describe(machine).as_bytes() });
    block.close();
    out.write_all(&bytes)?;

    let (lanes, elapsed_ns) =
        ((0..count).map(|_| LaneEvents::default()).collect(), outcome.elapsed_ns());
    let counts_every_ns = (elapsed_ns / COUNTS_PER_RUN).max(1);
    let saver = TraceSaver {
        graph,
        out,
        failure: None,
        lanes,
        threads: HashMap::new(),
        counts_every_ns,
        counts_due_ns: 0,
    };
    let (_, mut saver) = simulate(graph, machine, processors.into(), saver)?;
    let end_ns = saver.write_counts(elapsed_ns);
    (0..count).for_each(|lane| saver.flush(lane));
    bytes.clear();
    preamble.close(end_ns, 0, &mut bytes);
    saver.failure.map_or(Ok(()), Err)?;
    Ok(saver.out.write_all(&bytes).and_then(|()| saver.out.flush())?)
}

/// `key=value` words, with times in nanoseconds.
fn describe(machine: &Machine) -> String {
    let costs = &machine.costs;
    let times = [
        ("create", costs.create),
        ("queue", costs.queue),
        ("schedule", costs.schedule),
        ("deschedule", costs.deschedule),
        ("unblock", costs.unblock),
        ("global_unblock", costs.global_unblock),
        ("latency", costs.latency),
        ("packet", costs.packet),
        ("fetch", costs.fetch),
        ("pack", costs.pack),
        ("tidy", costs.tidy),
        ("unpack", costs.unpack),
    ];
    let migration = match machine.migration {
        Migration::Never => "never",
        Migration::AfterSparks => "after-sparks",
        Migration::BeforeSparks => "before-sparks",
    };
    format!(
        "machine={} migrate={migration} fair={} fetch_strategy={} packet_size={}{}",
        machine.model.name(),
        u8::from(machine.time_slice.is_some()),
        machine.fetch_strategy,
        machine.packet_size.filter(|_| machine.model != Model::Light).unwrap_or(0),
        String::from_iter(times.map(|(key, time)| format!(" {key}={}", time / 1000))),
    )
}

impl<'a, W: Write> TraceSaver<'a, W> {
    fn add(&mut self, processor: u32, time_ns: u64, event: Event<'a>) {
        let lane = &mut self.lanes[processor as usize];
        lane.latest_ns = lane.latest_ns.max(time_ns);
        lane.events.push((lane.latest_ns, event));
        if lane.events.len() == EVENTS_PER_BLOCK {
            self.flush(processor as usize);
        }
    }

    /// Where things cost nothing, a thread changes processors in no time. Readers need an order.
    fn add_of_thread(&mut self, processor: u32, now_ns: u64, body: BodyId, event: Event<'a>) {
        let earlier = self.threads.get(&body).map(|&(ns, at)| ns + u64::from(at != processor));
        self.add(processor, earlier.unwrap_or(0).max(now_ns), event);
        self.threads.insert(body, (self.lanes[processor as usize].latest_ns, processor));
    }

    fn flush(&mut self, lane: usize) {
        let mut bytes = Vec::new();
        let mut block = Block::new(&mut bytes, lane as u16);
        self.lanes[lane].events.drain(..).for_each(|(time_ns, event)| block.add(time_ns, event));
        block.close();
        if self.failure.is_none() {
            self.failure = self.out.write_all(&bytes).err();
        }
    }

    /// Gives the time at which it did.
    fn write_counts(&mut self, now_ns: u64) -> u64 {
        let time_ns = self.lanes.iter().map(|lane| lane.latest_ns).fold(now_ns, u64::max);
        for processor in 0..self.lanes.len() {
            let lane = &mut self.lanes[processor];
            let counts = lane.counts;
            if lane.written_counts.replace(counts) != Some(counts) {
                self.add(processor as u32, time_ns, Event::SparkCounters { counts });
            }
        }
        self.counts_due_ns = now_ns + self.counts_every_ns;
        time_ns
    }

    fn counts_are_balanced(&self) -> bool {
        let counts = self.lanes.iter().map(|lane| lane.counts);
        let gone = |it: SparkCounts| it.converted + it.fizzled + it.pruned + it.remaining;
        counts.clone().map(|it| it.created).sum::<u64>() == counts.map(gone).sum::<u64>()
    }
}

impl<W: Write> Observer for TraceSaver<'_, W> {
    fn sees(
        &mut self,
        now: Picoseconds,
        processor: u32,
        happened: SimEvent,
        totals: &ProcessorTotals,
    ) {
        let (graph, now_ns) = (self.graph, now / 1000);
        // In the middle of a theft, one of the two processors has yet to tell.
        if now_ns >= self.counts_due_ns && self.counts_are_balanced() {
            self.write_counts(now_ns);
        }
        self.lanes[processor as usize].counts = totals.sparks;
        let (body, event) = match happened {
            SimEvent::Creates(body) => (body, Event::CreateThread { thread: body + 1 }),
            SimEvent::Runs(body) => (body, Event::RunThread { thread: body + 1 }),
            SimEvent::Stops(body, why) => {
                let status = match why {
                    Stop::Yielded => status::YIELDED,
                    Stop::Blocked => status::BLOCKED,
                    Stop::WaitsForSpark => status::WAITS_FOR_SPARK,
                    Stop::Finished => status::FINISHED,
                };
                (body, Event::StopThread { thread: body + 1, status, blocked_on: 0 })
            }
            SimEvent::Wakes { body, on } => {
                (body, Event::WakeThread { thread: body + 1, on: on as u16 })
            }
            SimEvent::Migrates { body, .. } => {
                (body, Event::MigrateThread { thread: body + 1, to: processor as u16 })
            }
            SimEvent::Fetches { body, from } => {
                (body, Event::Fetch { thread: body + 1, from: from as u16 })
            }
            SimEvent::Replies { body, from } => {
                (body, Event::Reply { thread: body + 1, from: from as u16 })
            }
            SimEvent::Counts | SimEvent::Folds(Fold { joins: 0, .. }) => return,
            SimEvent::Folds(Fold { joins, work_ns, span_ns, .. }) => {
                let folded = Event::Folded { site: 0, joins, elapsed_ns: 0, work_ns, span_ns };
                return self.add(processor, now_ns, folded);
            }
            SimEvent::Rises { halted_since } => {
                self.add(processor, halted_since / 1000, Event::Halt);
                return self.add(processor, now_ns, Event::Rise);
            }
            SimEvent::Converts { from } if from == processor => {
                return self.add(processor, now_ns, Event::SparkRun);
            }
            SimEvent::Converts { from } => {
                return self.add(processor, now_ns, Event::SparkSteal { victim: from as u16 });
            }
            SimEvent::Sparks(fate) => {
                let event = match fate {
                    None => Event::SparkCreate,
                    Some(Fate::Dud) => Event::SparkDud,
                    Some(Fate::Overflowed) => Event::SparkOverflow,
                    Some(Fate::Pruned) => Event::SparkPrune,
                    Some(_) => Event::SparkFizzle,
                };
                return self.add(processor, now_ns, event);
            }
        };
        let (kind, site, thread) = (graph.body(body).kind, graph.body(body).site, body + 1);
        if kind == BodyKind::Source {
            return;
        }
        self.add_of_thread(processor, now_ns, body, event);
        match happened {
            SimEvent::Creates(_) => {
                let kind = match kind {
                    BodyKind::Install | BodyKind::Main => Some(Event::InstallThread { thread }),
                    BodyKind::Half | BodyKind::Thunk => Some(Event::SparkThread { thread }),
                    _ => None,
                };
                let label =
                    Event::ThreadLabel { thread, text: graph.sites[site as usize].as_bytes() };
                kind.into_iter()
                    .chain([label])
                    .for_each(|event| self.add(processor, now_ns, event));
            }
            SimEvent::Stops(_, Stop::Finished) => _ = self.threads.remove(&body),
            SimEvent::Migrates { from, .. } => {
                self.add(processor, now_ns, Event::StealTasks { victim: from as u16, tasks: 1 });
            }
            _ => {}
        }
    }
}
