//! The laws of the counters, on random programs.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use serde_json::Value;
use sparktop::{Cluster, Frame};

use crate::common::*;

const PUSHES: [&str; 3] = ["push.local", "push.share", "push.extern"];
const POPS: [&str; 4] = ["pop.local", "pop.help", "pop.steal", "pop.search"];

pub fn with_cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, failure_persistence: None, max_shrink_iters: 50, ..Default::default() }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a whole number from 0 up"))
}

/// `outside`, then each processor's counters.
fn parts(frame: &Value) -> Vec<&Value> {
    let processors = frame["processors"].as_array().unwrap().iter().map(|it| &it["counters"]);
    [&frame["outside"]].into_iter().chain(processors).collect()
}

/// The laws that hold in every frame.
pub fn assert_lawful(frames: &[Arc<Frame>]) {
    let frames = Vec::from_iter(frames.iter().map(|frame| json(frame)));
    for frame in &frames {
        for (name, total) in frame["total"].as_object().unwrap() {
            let sum: u64 = parts(frame).iter().filter_map(|part| part.get(name)).map(number).sum();
            assert_eq!(number(total), sum, "{name}");
        }
        for part in parts(frame) {
            for route in PUSHES.iter().chain(&POPS) {
                let [successes, attempts] =
                    ["success", "attempt"].map(|kind| number(&part[format!("{route}.{kind}")]));
                assert!(successes <= attempts, "{route}");
            }
        }
        for (part, whole) in [("stolen", "converted"), ("inlined", "fizzled")] {
            let [part, whole] =
                [part, whole].map(|it| number(&frame["total"][format!("sparks.{it}")]));
            assert!(part <= whole);
        }
        // A gauge that had gone below zero would have wrapped.
        for (name, level) in frame["gauges"].as_object().unwrap() {
            assert!(number(level) < 1 << 40, "{name}");
        }
    }
    for pair in frames.windows(2) {
        assert!(number(&pair[0]["seq"]) < number(&pair[1]["seq"]));
        for (earlier, later) in parts(&pair[0]).into_iter().zip(parts(&pair[1])) {
            for (name, value) in earlier.as_object().unwrap() {
                assert!(number(value) <= number(&later[name]), "{name} fell");
            }
        }
    }
}

fn asleep(frame: &Frame) -> u64 {
    let frame = json(frame);
    frame["processors"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["state"] == "halted" && it["doing"].is_null())
        .count() as u64
}

/// The laws that hold once the cluster is quiet.
pub fn assert_balanced(frame: &Frame) {
    let sum = |names: &[&str]| names.iter().map(|name| get(frame, name)).sum::<u64>();
    let successes =
        |routes: &[&str]| routes.iter().map(|it| get(frame, &format!("{it}.success"))).sum::<u64>();
    assert_eq!(
        successes(&PUSHES),
        successes(&POPS) + sum(&["pop.dropped", "tasks.ready"]),
        "{frame}"
    );
    let ends = ["tasks.completed", "tasks.cancelled", "tasks.panicked", "tasks.alive"];
    assert_eq!(get(frame, "tasks.spawned"), sum(&ends), "{frame}");
    let spark_ends = ["sparks.converted", "sparks.fizzled", "sparks.pruned", "sparks.remaining"];
    assert_eq!(get(frame, "sparks.created"), sum(&spark_ends), "{frame}");
    let halt_ends = sum(&["sleep.cancels", "sleep.exits"]) + asleep(frame);
    assert_eq!(get(frame, "sleep.halts"), halt_ends, "{frame}");

    let whole = json(frame);
    for processor in whole["processors"].as_array().unwrap() {
        let counter = |name: &str| number(&processor["counters"][name]);
        let booked =
            counter("time.busy_ns") + counter("time.search_ns") + counter("time.halted_ns");
        let elapsed = number(&whole["elapsed_ns"]);
        assert!(booked.abs_diff(elapsed) <= elapsed / 50, "{booked} of {elapsed}");

        let thefts =
            POPS[1..].iter().map(|route| counter(&format!("{route}.success"))).sum::<u64>();
        let victims = processor["stolen_from"].as_object().unwrap();
        let sparks: u64 =
            processor["sparks_stolen_from"].as_object().unwrap().values().map(number).sum();
        assert_eq!(victims.values().map(number).sum::<u64>(), thefts + sparks);
        assert!(sparks <= counter("sparks.stolen"));
        assert!(!victims.contains_key(&processor["id"].to_string()));
    }
}

/// A frame from between two others that show nothing going on.
pub fn quiet_frame(cluster: &Cluster) -> Frame {
    let mut middle = cluster.snapshot();
    until("the cluster is quiet", || {
        let frames = [(); 3].map(|()| cluster.snapshot());
        middle = frames[1].clone();
        frames.iter().all(|frame| {
            asleep(frame) == frame.processors().len() as u64
                && ["tasks.ready", "sparks.remaining", "preempt.stand_ins"].map(|it| get(frame, it))
                    == [0; 3]
                && ["tasks.runs", "sleep.halts", "sleep.exits", "sleep.cancels"]
                    .iter()
                    .all(|name| frame.get(name) == frames[0].get(name))
        })
    });
    middle
}

#[derive(Clone, Debug)]
enum Step {
    Yield(u8),
    Checkpoint,
    Spin(u16),
    Block(u16),
    Timer(u16),
    Panic,
    ParkForGood,
    /// Enough empty tasks to overflow a queue.
    Flood,
    Detach(Vec<Step>),
    Await(Vec<Step>),
    Abort(Vec<Step>),
}

fn script() -> impl Strategy<Value = Vec<Step>> {
    let leaf = prop_oneof![
        8 => any::<u8>().prop_map(Step::Yield),
        3 => Just(Step::Checkpoint),
        4 => (0..600_u16).prop_map(Step::Spin),
        3 => (0..2000_u16).prop_map(Step::Block),
        4 => (0..1000_u16).prop_map(Step::Timer),
        2 => Just(Step::Panic),
        2 => Just(Step::ParkForGood),
        1 => Just(Step::Flood),
    ];
    let step = leaf.prop_recursive(3, 24, 4, |step| {
        let steps = prop::collection::vec(step, 0..5);
        prop_oneof![
            steps.clone().prop_map(Step::Detach),
            steps.clone().prop_map(Step::Await),
            steps.prop_map(Step::Abort),
        ]
    });
    prop::collection::vec(step, 0..6)
}

/// What really happened, counted by the futures themselves.
#[derive(Clone, Default)]
struct Truth {
    made: Tally,
    dropped: Tally,
    /// Dropped inside `spawn`, because shutdown had begun. These never became tasks.
    refused: Tally,
    polls: Tally,
    completed: Tally,
    panicked: Tally,
    /// Tasks that wait for a timer, and so will wake a quiet cluster.
    timers: Arc<Mutex<usize>>,
}

thread_local!(static IN_SPAWN: Cell<bool> = const { Cell::new(false) });

impl Truth {
    fn spawn(&self, steps: Vec<Step>) -> sparktop::JoinHandle<()> {
        IN_SPAWN.set(true);
        let task = sparktop::spawn(self.task(steps));
        IN_SPAWN.set(false);
        task
    }

    fn task(&self, steps: Vec<Step>) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.made.add();
        let (refused, polls) = (self.refused.clone(), self.polls.clone());
        let guard =
            (self.dropped.on_drop(), OnDrop(move || _ = IN_SPAWN.get().then(|| refused.add())));
        let mut body = Box::pin(self.clone().act(steps));
        Box::pin(std::future::poll_fn(move |cx| {
            let _held = &guard;
            polls.add();
            body.as_mut().poll(cx)
        }))
    }

    async fn act(self, steps: Vec<Step>) {
        let micros = |count: u16| Duration::from_micros(count.into());
        for step in steps {
            match step {
                Step::Yield(times) => {
                    for _ in 0..times {
                        sparktop::yield_now().await;
                    }
                }
                Step::Checkpoint => sparktop::checkpoint().await,
                Step::Spin(time) => spin_for(micros(time)),
                Step::Block(time) => std::thread::sleep(micros(time)),
                Step::Timer(time) => {
                    *self.timers.lock().unwrap() += 1;
                    let _done = OnDrop(|| *self.timers.lock().unwrap() -= 1);
                    async_io::Timer::after(micros(time)).await;
                }
                Step::Panic => {
                    self.panicked.add();
                    std::panic::resume_unwind(Box::new(()));
                }
                Step::ParkForGood => std::future::pending().await,
                Step::Flood => (0..1500).for_each(|_| drop(self.spawn(Vec::new()))),
                Step::Detach(steps) => drop(self.spawn(steps)),
                Step::Await(steps) => drop(self.spawn(steps).await),
                Step::Abort(steps) => {
                    let child = self.spawn(steps);
                    sparktop::yield_now().await;
                    child.abort();
                }
            }
        }
        self.completed.add();
    }

    fn assert_matches(&self, frame: &Frame) {
        let alive = self.made.get() - self.dropped.get();
        let spawned = self.made.get() - self.refused.get();
        let real = [spawned, alive, self.polls.get(), self.completed.get(), self.panicked.get()];
        let names =
            ["tasks.spawned", "tasks.alive", "tasks.runs", "tasks.completed", "tasks.panicked"];
        assert_eq!(names.map(|name| get(frame, name) as usize), real, "{names:?}");
    }
}

proptest! {
    #![proptest_config(with_cases(64))]

    #[test]
    fn the_laws_hold_on_random_programs(
        scripts in prop::collection::vec(script(), 1..10),
        processors in 1..6_usize,
        stand_ins in 0..3_usize,
        settles in any::<bool>(),
    ) {
        let cluster = builder(processors)
            .max_stand_ins(stand_ins)
            .time_slice(Duration::from_micros(200))
            .tally_interval(Duration::from_millis(1))
            .build()
            .unwrap();
        let (truth, frames) = (Truth::default(), cluster.subscribe());
        let reader = std::thread::spawn(move || Vec::from_iter(frames.iter()));
        for script in scripts {
            cluster.spawn(truth.task(script));
        }
        if settles {
            let mut quiet = cluster.snapshot();
            until("no timer is left", || {
                quiet = quiet_frame(&cluster);
                *truth.timers.lock().unwrap() == 0
                    && get(&quiet_frame(&cluster), "sleep.halts") == get(&quiet, "sleep.halts")
            });
            assert_balanced(&quiet);
            truth.assert_matches(&quiet);
        }

        let last = cluster.shutdown();
        assert_balanced(&last);
        truth.assert_matches(&last);
        assert_eq!(truth.dropped.get(), truth.made.get());
        assert_lawful(&reader.join().unwrap());
    }
}
