//! The discrete-event simulation of one graph on one machine.
//!
//! A *thread* runs a body, and the halves and thunks that it needs on top of that. [`running`] takes
//! it through its steps, [`sparking`] keeps the pools, [`waiting`] blocks and unblocks it, and
//! [`seeking`] finds work for a processor that has none.

mod queues;
mod running;
mod seeking;
mod sparking;
mod waiting;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};

use slab::Slab;

use self::queues::{ProcessorSet, Tag, WorkQueues};
use super::graph::{BodyId, Graph, GraphError, Picoseconds, SignalId};
use super::machine::{Machine, Model};
use super::observer::{Observer, SimEvent};
use super::outcome::{Outcome, ProcessorTotals, Statistics};

type ProcessorId = u32;
type SimThreadId = u32;

/// Something that is to happen. Those with an epoch lapse if the processor's has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ScheduledEvent {
    GoOn(ProcessorId, u32),
    Look(ProcessorId, u32),
    Steal(ProcessorId, u32),
    Help(ProcessorId, u32),
    /// A thread is runnable there.
    Ready(ProcessorId, SimThreadId),
    Reply(SimThreadId),
    FishArrives {
        fisher: ProcessorId,
        at: ProcessorId,
    },
    /// A steal or a fish comes back.
    Return(ProcessorId, Option<StolenWork>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum StolenWork {
    Spark { body: BodyId, from: ProcessorId },
    Thread { thread: SimThreadId, from: ProcessorId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BodyProgress {
    Fresh,
    Pooled(ProcessorId, Tag),
    /// Its spark has left this processor for another.
    Travelling(ProcessorId),
    Started(SimThreadId),
    Done(ProcessorId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Gate {
    Body(BodyId),
    Signal(SignalId),
}

struct SimThread {
    root: BodyId,
    /// Each body that it is in, and the index of its next step there.
    frames: Vec<(BodyId, u32)>,
    /// What is left of the present step's time, once that has been begun.
    left: Option<Picoseconds>,
    /// Since it got the processor, with fair scheduling.
    slice_used: Picoseconds,
    /// Where it runs, or last ran, or waits.
    home: ProcessorId,
    /// How many closures it lacks, and who has them.
    missing: (u32, ProcessorId),
    /// Whether it has given up its processor to wait at a gate.
    is_parked: bool,
    /// For a stolen half, the thread that it was taken from. See Note "Leapfrog".
    parent: Option<SimThreadId>,
    children: Vec<SimThreadId>,
}

#[derive(Default)]
struct SimProcessor {
    /// The thread in hand comes last. Those before it wait in joins that it is helping with.
    threads: Vec<SimThreadId>,
    /// Threads that have come here or got their data. Nobody may take them, or one could be passed
    /// around for ever, fetching and never running.
    arrived: VecDeque<SimThreadId>,
    epoch: u32,
    /// Since when it has had nothing to run, or its thread has waited.
    idle_since: Option<Picoseconds>,
    is_seeking: bool,
    /// Its fetches, and its steals or fishes, that are under way.
    fetches: u32,
    errands: u32,
    /// When it gave up fishing because there was nothing anywhere.
    dormant_since: Option<Picoseconds>,
    next_victim: ProcessorId,
    totals: ProcessorTotals,
}

struct Engine<'a, W> {
    graph: &'a Graph,
    machine: &'a Machine,
    observer: W,
    now: Picoseconds,
    /// When the latest body ended.
    end: Picoseconds,
    agenda: BinaryHeap<Reverse<(Picoseconds, u64, ScheduledEvent)>>,
    planned: u64,
    /// How many of the agenda are `Help`, which by themselves lead to nothing.
    helps: usize,
    random: fastrand::Rng,
    processors: Vec<SimProcessor>,
    /// Those that have no work and are not out for any.
    idle: ProcessorSet,
    seekers: usize,
    pools: WorkQueues,
    queues: WorkQueues,
    threads: Slab<SimThread>,
    progress: Vec<BodyProgress>,
    /// By body, the thread that sparked it.
    makers: Vec<SimThreadId>,
    signalled: Vec<bool>,
    waiters: HashMap<Gate, Vec<SimThreadId>>,
    /// The thunks whose value each processor has fetched.
    copies: HashSet<(BodyId, ProcessorId)>,
    statistics: Statistics,
}

/// `processors` does not matter to the light machine.
pub(super) fn simulate<W: Observer>(
    graph: &Graph,
    machine: &Machine,
    processors: u32,
    observer: W,
) -> Result<(Outcome, W), GraphError> {
    let mut engine = Engine {
        graph,
        machine,
        observer,
        now: 0,
        end: 0,
        agenda: BinaryHeap::new(),
        planned: 0,
        helps: 0,
        random: fastrand::Rng::with_seed(machine.seed),
        processors: Vec::new(),
        idle: ProcessorSet::default(),
        seekers: 0,
        pools: WorkQueues::default(),
        queues: WorkQueues::default(),
        threads: Slab::new(),
        progress: vec![BodyProgress::Fresh; graph.bodies.len()],
        makers: vec![0; graph.bodies.len()],
        signalled: vec![false; graph.signals as usize],
        waiters: HashMap::new(),
        copies: HashSet::new(),
        statistics: Statistics::default(),
    };
    let count = if machine.model == Model::Light { 1 } else { processors };
    engine.processors.resize_with(count as usize, SimProcessor::default);
    (0..count).rev().for_each(|processor| engine.look(processor));
    for &root in &graph.roots {
        let thread = engine.create_thread(root, 0);
        engine.enqueue(0, thread);
    }
    while let Some(Reverse((time, _, happening))) = engine.agenda.pop() {
        engine.now = time;
        engine.happen(happening);
    }
    engine.finish()
}

impl<W: Observer> Engine<'_, W> {
    fn happen(&mut self, happening: ScheduledEvent) {
        use ScheduledEvent::*;

        self.helps -= usize::from(matches!(happening, Help(..)));
        match happening {
            GoOn(it, epoch) | Look(it, epoch) | Steal(it, epoch) | Help(it, epoch)
                if self.processor(it).epoch != epoch => {}
            GoOn(processor, _) => self.go_on(processor),
            Look(processor, _) => self.look(processor),
            Steal(processor, _) => self.steal_from_shared_memory(processor),
            Help(processor, _) => self.help(processor),
            Ready(processor, thread) => self.enqueue(processor, thread),
            Reply(thread) => self.take_reply(thread),
            FishArrives { fisher, at } => self.answer_fish(fisher, at),
            Return(processor, stolen) => self.take_return(processor, stolen),
        }
    }

    fn plan(&mut self, delay: Picoseconds, happening: ScheduledEvent) {
        self.planned += 1;
        self.helps += usize::from(matches!(happening, ScheduledEvent::Help(..)));
        self.agenda.push(Reverse((self.now.saturating_add(delay), self.planned, happening)));
    }

    /// Plans the processor's next move, in place of any other.
    fn plan_for(
        &mut self,
        processor: ProcessorId,
        delay: Picoseconds,
        next: fn(u32, u32) -> ScheduledEvent,
    ) {
        let it = self.processor(processor);
        it.epoch = it.epoch.wrapping_add(1);
        let happening = next(processor, it.epoch);
        self.plan(delay, happening);
    }

    fn processor(&mut self, processor: ProcessorId) -> &mut SimProcessor {
        &mut self.processors[processor as usize]
    }

    fn thread(&mut self, thread: SimThreadId) -> &mut SimThread {
        &mut self.threads[thread as usize]
    }

    fn tell(&mut self, processor: ProcessorId, event: SimEvent) {
        self.observer.sees(self.now, processor, event, &self.processors[processor as usize].totals);
    }

    fn finish(mut self) -> Result<(Outcome, W), GraphError> {
        if !self.threads.is_empty() {
            return Err(GraphError::Deadlock);
        }
        self.now = self.end;
        for processor in 0..self.processors.len() as ProcessorId {
            self.count_dormant_fishes(processor);
            self.end_idleness(processor);
            self.prune_pool(processor);
        }
        let processors = self.processors.into_iter().map(|processor| processor.totals).collect();
        let outcome = Outcome { elapsed: self.end, statistics: self.statistics, processors };
        Ok((outcome, self.observer))
    }
}
