//! What holds for every graph on every machine.

use std::io::Cursor;

use proptest::prelude::*;
use sparktop_model::catalogue::{Counter, Gauge};

use super::super::critical::CriticalPath;
use super::super::graph::{BodyId, BodyKind, Fold, Graph, Op};
use super::super::{Costs, Machine, Migration, Model, Prediction, SparkPriority, save};
use super::{Sketch, free, run};
use crate::sources::recording::Reader;

/// Draws a program in the order in which one processor could run it, so that it has no cycle.
struct Drawing {
    sketch: Sketch,
    random: fastrand::Rng,
    thunks: Vec<BodyId>,
    /// The signals that have been given, and the tasks that have ended.
    past: Vec<Op>,
}

impl Drawing {
    fn graph(seed: u64) -> Graph {
        let random = fastrand::Rng::with_seed(seed);
        let mut drawing =
            Self { sketch: Sketch::new(), random, thunks: Vec::new(), past: Vec::new() };
        let mut steps = drawing.steps(4, true);
        steps.push((1, Op::Nothing));
        drawing.sketch.run_by(&steps)
    }

    fn work(&mut self) -> u32 {
        let decades = self.random.u32(0..6);
        self.random.u32(0..10_u32.pow(decades))
    }

    /// Only a task's own code can await, and that outside any join.
    fn steps(&mut self, depth: u32, is_task: bool) -> Vec<(u32, Op)> {
        let mut steps = Vec::new();
        for _ in 0..self.random.u32(1..6) {
            let op = match self.random.u32(0..8) {
                0 | 1 if depth > 0 => {
                    let [first, second] = [(); 2].map(|()| self.steps(depth - 1, false));
                    let half = self.sketch.body(BodyKind::Half, &second);
                    steps.push((self.work(), Op::Spark(half)));
                    steps.extend(first);
                    Op::Need(half)
                }
                2 if depth > 0 => {
                    let own = self.steps(depth - 1, false);
                    self.thunks.push(self.sketch.body(BodyKind::Thunk, &own));
                    Op::Spark(*self.thunks.last().unwrap())
                }
                3 if depth > 0 && is_task => {
                    let own = self.steps(depth - 1, true);
                    let task = self.sketch.body(BodyKind::Task, &own);
                    self.past.push(Op::Await(task));
                    Op::Spawn(task)
                }
                4 => self.random.choice(&self.thunks).map_or(Op::Nothing, |&thunk| Op::Need(thunk)),
                5 if is_task => *self.random.choice(&self.past).unwrap_or(&Op::Yield),
                6 if is_task => {
                    let signal = self.sketch.0.add_signal();
                    self.past.push(Op::Wait(signal));
                    Op::Signal(signal)
                }
                _ => {
                    let work_ns = self.work();
                    let span_ns = self.random.u32(0..=work_ns);
                    self.sketch.0.folds.push(Fold { site: 0, joins: 9, work_ns, span_ns });
                    Op::Folded(self.sketch.0.folds.len() as u32 - 1)
                }
            };
            steps.push((self.work(), op));
        }
        steps
    }
}

fn machine(seed: u64) -> Machine {
    let mut random = fastrand::Rng::with_seed(seed);
    let model = [Model::Shared, Model::GranSim, Model::Gum][random.usize(..3)];
    let mut machine =
        if random.bool() { free(model) } else { Machine::preset(model, &Graph::default()) };
    if model.is_distributed() {
        machine.fetch_strategy = random.u8(0..=4);
        machine.packet_size = random.bool().then_some(2);
        (machine.input_size, machine.fishes) = (random.u32(0..4), random.u32(1..4));
        machine.fishes_in_order = random.bool();
    }
    use Migration::*;
    use SparkPriority::*;
    Machine {
        migration: [Never, AfterSparks, BeforeSparks][random.usize(..3)],
        spark_priority: [Ignored, Size, Inverse, Random][random.usize(..4)],
        time_slice: random.bool().then_some(5_000_000),
        cutoff_ns: [0, 1000][random.usize(..2)],
        thread_priority: random.bool(),
        pool: [1, 2, 4096][random.usize(..3)],
        discards_old: random.bool(),
        costs: Costs { spark: random.u64(0..2) * 2500, ..machine.costs },
        seed,
        ..machine
    }
}

fn saved(graph: &Graph, machine: &Machine, processors: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    save(graph, machine, processors, &mut bytes).unwrap();
    bytes
}

/// These deadlock if a waiting join takes a half that does not descend from the one it awaits.
#[test]
fn spark_priorities_let_no_join_help_a_stranger() {
    for (seed, processors) in [(709, 2), (46421, 3), (77168, 2), (108842, 5)] {
        let graph = Drawing::graph(seed);
        let outcome = run(&graph, &machine(seed), processors);
        assert_eq!(outcome.processors.iter().map(|it| it.work_ns).sum::<u64>(), graph.work_ns());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_run_beats_work_or_span_and_all_work_runs_once(seed: u64, processors in 1..9_u32) {
        let (graph, machine) = (Drawing::graph(seed), machine(seed));
        let (outcome, span_ns) = (run(&graph, &machine, processors), CriticalPath::of(&graph).unwrap().span_ns());
        prop_assert!(outcome.elapsed >= 1000 * span_ns.max(graph.work_ns() / u64::from(processors)));
        prop_assert_eq!(outcome.processors.iter().map(|it| it.work_ns).sum::<u64>(), graph.work_ns());
    }

    #[test]
    fn without_costs_one_processor_takes_the_work_and_light_the_span(seed: u64) {
        let (graph, machine) = (Drawing::graph(seed), Machine { costs: Costs::default(), ..machine(seed) });
        prop_assert_eq!(run(&graph, &machine, 1).elapsed, 1000 * graph.work_ns());
        let span_ns = CriticalPath::of(&graph).unwrap().span_ns();
        prop_assert_eq!(run(&graph, &free(Model::Light), 1).elapsed, 1000 * span_ns);
    }

    #[test]
    fn the_same_seed_gives_the_same_bytes(seed: u64) {
        let once = || {
            let (graph, machine) = (Drawing::graph(seed), machine(seed));
            let prediction = Prediction::make(&graph, &machine, &[3], true).unwrap();
            (serde_json::to_string(&prediction).unwrap(), saved(&graph, &machine, 3))
        };
        prop_assert!(once() == once());
    }

    #[test]
    fn simulated_frames_obey_the_counter_laws(seed: u64, processors in 1..5_u32) {
        use Counter::*;

        let (graph, machine) = (Drawing::graph(seed), if seed % 8 == 0 { free(Model::Light) } else { machine(seed) });
        let mut reader = Reader::new(Cursor::new(saved(&graph, &machine, processors)), None).unwrap();
        let frames = Vec::from_iter(std::iter::from_fn(|| reader.next_frame().unwrap()));
        for (earlier, frame) in frames.iter().zip(&frames[1..]) {
            prop_assert!(frame.source.simulated);
            prop_assert!(earlier.total.iter().all(|(counter, was)| frame.total.get(counter) >= Some(was)));
            let mut summed = frame.clone();
            summed.add_up();
            prop_assert_eq!(&summed.total, &frame.total);
            let sum = |counters: &[Counter], level| {
                frame.total.sum(counters.iter().copied()).unwrap_or(0) + frame.gauges.get(level).unwrap_or(0)
            };
            let sparks = sum(&[SparksConverted, SparksFizzled, SparksPruned], Gauge::SparksRemaining);
            prop_assert_eq!(frame.total.get(SparksCreated).unwrap_or(0), sparks);
            prop_assert_eq!(frame.total.get(TasksSpawned).unwrap_or(0), sum(&Counter::TASK_ENDINGS, Gauge::TasksAlive));
            for processor in &frame.processors {
                prop_assert_eq!(processor.counters.sum([TimeBusy, TimeSearch, TimeHalted]), Some(frame.elapsed_ns));
            }
        }
        let (last, outcome) = (frames.last().unwrap(), run(&graph, &machine, processors));
        let created = outcome.processors.iter().map(|it| it.sparks.created).sum();
        prop_assert_eq!(last.total.get(SparksCreated), Some(created));
    }
}
