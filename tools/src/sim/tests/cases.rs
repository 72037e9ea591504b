//! For each cost and policy, a small case whose answer is known, and which it changes.

use super::super::graph::Op::*;
use super::super::graph::{BodyKind, Fold, Graph};
use super::super::{Machine, Migration, Model, Prediction, SparkPriority};
use super::{Sketch, free, run};

const NS: u64 = 1000;

/// The nanoseconds that it takes without the change, and with it.
fn effect(
    graph: &Graph,
    mut machine: Machine,
    processors: u32,
    change: impl FnOnce(&mut Machine),
) -> [u64; 2] {
    let before = run(graph, &machine, processors).elapsed;
    change(&mut machine);
    [before, run(graph, &machine, processors).elapsed].map(|time| time / NS)
}

/// `lead` of work, and then a join of 1,000 and 10,000.
fn join_after(lead: u32) -> Graph {
    let mut sketch = Sketch::new();
    let half = sketch.leaf(BodyKind::Half, 10_000);
    sketch.run_by(&[(lead, Spark(half)), (1000, Need(half))])
}

/// Sparks thunks of these sizes, works, and needs them all.
fn thunks(sizes: &[u32], own_ns: u32) -> Graph {
    let mut sketch = Sketch::new();
    let thunks = Vec::from_iter(sizes.iter().map(|&size| sketch.leaf(BodyKind::Thunk, size)));
    let (sparks, needs) =
        (thunks.iter().map(|&it| (0, Spark(it))), thunks.iter().map(|&it| (0, Need(it))));
    sketch.run_by(&Vec::from_iter(sparks.chain([(own_ns, Nothing)]).chain(needs)))
}

fn tasks(sizes: &[u32], own_ns: u32) -> Graph {
    let mut sketch = Sketch::new();
    let spawns =
        Vec::from_iter(sizes.iter().map(|&size| (0, Spawn(sketch.leaf(BodyKind::Task, size)))));
    sketch.run_by(&[&spawns[..], &[(own_ns, Nothing)]].concat())
}

#[test]
fn the_costs_of_shared_memory() {
    let (soon, late, shared) = (join_after(0), join_after(100_000), || free(Model::Shared));
    assert_eq!(effect(&soon, shared(), 1, |it| it.costs.spark = 7 * NS), [11_000, 11_007]);
    assert_eq!(effect(&soon, shared(), 2, |it| it.costs.steal = 300 * NS), [10_000, 10_300]);
    // A thief that is slower than the first half comes too late.
    assert_eq!(effect(&soon, shared(), 2, |it| it.costs.steal = 2000 * NS), [10_000, 11_000]);
    // Only a processor that has had time to fall asleep needs waking.
    assert_eq!(effect(&soon, shared(), 2, |it| it.costs.wake = 500 * NS), [10_000, 10_000]);
    assert_eq!(effect(&late, shared(), 2, |it| it.costs.wake = 500 * NS), [110_000, 110_500]);
}

#[test]
fn a_join_that_waits_helps_with_what_its_thief_offers() {
    let mut sketch = Sketch::new();
    let inner = sketch.leaf(BodyKind::Half, 5000);
    let half = sketch.body(BodyKind::Half, &[(0, Spark(inner)), (5000, Need(inner))]);
    let graph = sketch.run_by(&[(0, Spark(half)), (100, Need(half))]);
    assert_eq!(run(&graph, &free(Model::Shared), 2).elapsed, 5100 * NS);
}

#[test]
fn the_costs_of_threads() {
    let (graph, gransim) = (join_after(0), || free(Model::GranSim));
    assert_eq!(effect(&graph, gransim(), 2, |it| it.costs.create = 100 * NS), [10_000, 10_100]);
    assert_eq!(effect(&graph, gransim(), 2, |it| it.costs.queue = 12 * NS), [10_000, 10_012]);
    // The first thread starts, the half starts, and the first goes on.
    assert_eq!(effect(&graph, gransim(), 2, |it| it.costs.schedule = 75 * NS), [10_000, 10_225]);
    assert_eq!(
        effect(&graph, gransim(), 2, |it| it.costs.global_unblock = 40 * NS),
        [10_000, 10_040]
    );

    let mut sketch = Sketch::new();
    let task = sketch.leaf(BodyKind::Task, 1000);
    let waits = sketch.run_by(&[(0, Spawn(task)), (0, Await(task))]);
    assert_eq!(effect(&waits, gransim(), 1, |it| it.costs.deschedule = 75 * NS), [1000, 1075]);
    assert_eq!(effect(&waits, gransim(), 1, |it| it.costs.unblock = 10 * NS), [1000, 1010]);
}

#[test]
fn the_costs_of_messages() {
    let graph = join_after(0);
    // A steal takes one latency between two processors, and a fish goes and comes back.
    assert_eq!(
        effect(&graph, free(Model::GranSim), 2, |it| it.costs.latency = 200 * NS),
        [10_000, 10_200]
    );
    assert_eq!(
        effect(&graph, free(Model::Gum), 2, |it| it.costs.latency = 200 * NS),
        [10_000, 10_400]
    );
    // With a result to fetch there are three messages.
    let fetching = || Machine { result_size: 1, ..free(Model::GranSim) };
    assert_eq!(effect(&graph, fetching(), 2, |it| it.costs.fetch = 900 * NS), [10_000, 10_900]);
    assert_eq!(effect(&graph, fetching(), 2, |it| it.costs.pack = 10 * NS), [10_000, 10_030]);
    assert_eq!(effect(&graph, fetching(), 2, |it| it.costs.tidy = 20 * NS), [10_000, 10_060]);
    assert_eq!(effect(&graph, fetching(), 2, |it| it.costs.unpack = 30 * NS), [10_000, 10_090]);

    let mut slow = free(Model::GranSim);
    slow.costs.latency = 1500 * NS;
    let outcome = run(&graph, &slow, 2);
    assert_eq!((outcome.elapsed, outcome.statistics.withered), (11_000 * NS, 1));
}

#[test]
fn data_sizes_and_bulk_fetching() {
    let (graph, mut machine) = (join_after(0), free(Model::GranSim));
    machine.costs.fetch = 100 * NS;
    assert_eq!(effect(&graph, machine.clone(), 2, |it| it.result_size = 3), [10_000, 10_300]);
    assert_eq!(effect(&graph, machine.clone(), 2, |it| it.input_size = 10), [10_000, 11_000]);
    machine.input_size = 10;
    assert_eq!(effect(&graph, machine.clone(), 2, |it| it.packet_size = Some(4)), [11_000, 10_100]);
    machine.packet_size = Some(4);
    let statistics = run(&graph, &machine, 2).statistics;
    assert_eq!((statistics.fetches, statistics.packets), (1, 3));
    assert_eq!(effect(&graph, machine, 2, |it| it.costs.packet = 7 * NS), [10_100, 10_114]);
}

#[test]
fn each_fetch_strategy_allows_one_more_thing_meanwhile() {
    let mut base =
        Machine { input_size: 1, migration: Migration::AfterSparks, ..free(Model::GranSim) };
    base.costs.fetch = 5000 * NS;
    let from = |strategy, base: &Machine, graph: &Graph| {
        effect(graph, Machine { fetch_strategy: strategy, ..base.clone() }, 2, |it| {
            it.fetch_strategy += 1
        })
    };
    // Processor 1 steals a thunk and fetches for it, while processor 0 is busy until 6,000.
    assert_eq!(
        from(
            2,
            &Machine { migration: Migration::Never, ..base.clone() },
            &thunks(&[2000, 2000], 6000)
        ),
        [8000, 9000]
    );
    let mut sketch = Sketch::new();
    let (thunk, task) = (sketch.leaf(BodyKind::Thunk, 1), sketch.leaf(BodyKind::Task, 1000));
    let graph = sketch.run_by(&[(0, Spark(thunk)), (1, Spawn(task)), (8000, Need(thunk))]);
    assert_eq!(from(3, &base, &graph), [11_001, 8001]);

    // Processor 0 fetches a result, and has a task or a spark of its own.
    let base = Machine { input_size: 0, result_size: 1, migration: Migration::Never, ..base };
    for (strategy, kind) in [(0, BodyKind::Task), (1, BodyKind::Thunk)] {
        let mut sketch = Sketch::new();
        let [far, busy] = [10, 4000].map(|size| sketch.leaf(BodyKind::Thunk, size));
        let own = sketch.leaf(kind, 3000);
        // This keeps processor 1 from taking the spark.
        let keeps_busy =
            sketch.body(BodyKind::Thunk, &[(0, Need(far)), (0, Need(busy)), (3000, Nothing)]);
        let (offer, take) =
            if kind == BodyKind::Task { (Spawn(own), Await(own)) } else { (Spark(own), Need(own)) };
        let graph = sketch.run_by(&[
            (0, Spark(keeps_busy)),
            (100, offer),
            (0, Need(far)),
            (0, take),
            (0, Need(keeps_busy)),
        ]);
        assert_eq!(from(strategy, &base, &graph), [13_100, 12_010], "{strategy}");
    }
}

#[test]
fn migration_and_its_order() {
    let graph = tasks(&[1000], 1000);
    let migrates = |it: &mut Machine| it.migration = Migration::AfterSparks;
    assert_eq!(effect(&graph, free(Model::GranSim), 2, migrates), [2000, 1000]);

    let mut sketch = Sketch::new();
    let [first, thunk] = [100, 500].map(|size| sketch.leaf(BodyKind::Thunk, size));
    let task = sketch.leaf(BodyKind::Task, 3000);
    let graph = sketch.run_by(&[
        (0, Spark(first)),
        (1, Spark(thunk)),
        (0, Spawn(task)),
        (2000, Need(thunk)),
        (0, Need(first)),
    ]);
    let after = Machine { migration: Migration::AfterSparks, ..free(Model::GranSim) };
    assert_eq!(effect(&graph, after, 2, |it| it.migration = Migration::BeforeSparks), [3600, 3100]);
}

#[test]
fn fair_scheduling_and_thread_priorities_start_the_critical_thread_sooner() {
    let mut sketch = Sketch::new();
    let thunk = sketch.leaf(BodyKind::Thunk, 10_000);
    let feeder = sketch.body(BodyKind::Task, &[(0, Spark(thunk)), (200, Need(thunk))]);
    let filler = sketch.leaf(BodyKind::Task, 150);
    let graph = sketch.run_by(&[(0, Spawn(filler)), (0, Spawn(feeder)), (5000, Nothing)]);
    let gransim = || free(Model::GranSim);
    assert_eq!(
        effect(&graph, gransim(), 2, |it| it.time_slice = Some(1000 * NS)),
        [15_150, 11_150]
    );
    assert_eq!(effect(&graph, gransim(), 2, |it| it.thread_priority = true), [15_150, 15_000]);
}

#[test]
fn spark_priorities_and_the_cutoff() {
    // Processor 1 takes them in the order of their priority, and processor 0 needs them in its own.
    let (graph, shared) =
        (thunks(&[100, 300, 4000, 200], 4000), || Machine { seed: 1, ..free(Model::Shared) });
    let slow_thief =
        || Machine { costs: super::Costs { steal: NS, ..Default::default() }, ..shared() };
    let with = |priority| effect(&graph, slow_thief(), 2, |it| it.spark_priority = priority);
    assert_eq!(with(SparkPriority::Size), [4603, 4502]);
    assert_eq!(with(SparkPriority::Inverse), [4603, 4604]);
    let random = |seed| {
        run(&graph, &Machine { spark_priority: SparkPriority::Random, seed, ..slow_thief() }, 2)
            .elapsed
    };
    assert!((1..20).any(|seed| random(seed) != random(0)));

    assert_eq!(effect(&join_after(0), shared(), 2, |it| it.cutoff_ns = 10_001), [10_000, 11_000]);
    let mut sketch = Sketch::new();
    sketch.0.folds.push(Fold { site: 0, joins: 100, work_ns: 500, span_ns: 50 });
    let (folded, mut costly) = (sketch.run_by(&[(0, Folded(0))]), shared());
    costly.costs.spark = 3 * NS;
    assert_eq!(effect(&folded, costly, 2, |it| it.cutoff_ns = 1000), [800, 500]);
    assert_eq!(run(&folded, &free(Model::Light), 1).elapsed, 50 * NS);
}

#[test]
fn the_pool_s_size_and_what_it_discards() {
    let (graph, mut machine) = (thunks(&[100, 3000], 5000), free(Model::Shared));
    machine.costs.steal = NS;
    assert_eq!(effect(&graph, machine.clone(), 2, |it| it.pool = 1), [5000, 8000]);
    machine.pool = 1;
    assert_eq!(effect(&graph, machine, 2, |it| it.discards_old = true), [8000, 5100]);
}

#[test]
fn more_fishes_and_fishing_in_order() {
    // Processor 1 asks 2 first, which has nothing, and processor 2 asks 0.
    let (graph, mut machine) = (thunks(&[9000, 9000], 9000), free(Model::Gum));
    (machine.costs.latency, machine.fishes_in_order) = (100 * NS, true);
    assert_eq!(effect(&graph, machine.clone(), 3, |it| it.fishes = 2), [9400, 9200]);
    let at_random =
        |seed| run(&graph, &Machine { fishes_in_order: false, seed, ..machine.clone() }, 3).elapsed;
    assert!((0..20).any(|seed| at_random(seed) != 9400 * NS));
}

#[test]
fn the_limit_is_named() {
    let limit = |graph: &Graph, machine: &Machine, processors| {
        Prediction::make(graph, machine, &[processors], false).unwrap().limit.kind
    };
    let (wide, mut costly) = (thunks(&[1000; 64], 0), free(Model::Shared));
    assert_eq!(limit(&wide, &costly, 4), "none");
    assert_eq!(limit(&join_after(100_000), &costly, 4), "parallelism");
    assert_eq!(
        limit(&Sketch::new().run_by(&[(10, Delay(1)), (10, Nothing)]), &costly, 4),
        "outside"
    );
    assert_eq!(limit(&wide, &Machine { pool: 1, ..costly.clone() }, 4), "order");
    assert_eq!(limit(&wide, &Machine { cutoff_ns: 5000, ..costly.clone() }, 4), "parallelism");
    assert_eq!(
        limit(&thunks(&[50_000; 64], 0), &Machine::preset(Model::Shared, &wide), 64),
        "waking"
    );
    costly.costs.spark = 2000 * NS;
    assert_eq!(limit(&wide, &costly, 4), "grain");
    let gransim = Machine::preset(Model::GranSim, &wide);
    assert_eq!(limit(&wide, &gransim, 4), "latency");
    assert_eq!(limit(&tasks(&[1_000_000; 8], 0), &gransim, 4), "migration");
}
