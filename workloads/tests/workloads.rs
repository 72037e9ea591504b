//! Every workload does the work that it says, at several sizes, and stops when asked.

use std::thread;

use sparktop::Cluster;
use sparktop_workloads::{Control, WORKLOADS, WorkloadPlan, find};

fn cluster(processors: usize) -> Cluster {
    Cluster::builder().processors(processors).build().unwrap()
}

fn plan(name: &str, rounds: u64, settings: &[(&str, u64)]) -> WorkloadPlan {
    let mut plan = WorkloadPlan::new(find(name).unwrap(), Some(rounds));
    settings.iter().for_each(|&(setting, value)| plan.set(setting, value));
    plan
}

#[test]
fn rounds_give_an_exact_amount_of_work() {
    for processors in [1, 2, 5] {
        let cluster = cluster(processors);
        let per_processor = processors as u64;
        for (plan, operations) in [
            (plan("cycle", 7, &[]), 7 * 500 * per_processor),
            (plan("cycle", 7, &[("rings", 3), ("ring-size", 2)]), 7 * 6 * per_processor),
            (plan("yield", 7, &[]), 7 * 100 * per_processor),
            (plan("churn", 70, &[]), 70 * 100 * per_processor),
            (plan("churn", 70, &[("tasks", 3)]), 70 * 3 * per_processor),
            (plan("transfer", 7, &[]), 7),
            (plan("spawn", 7, &[]), 7 * 100 * per_processor),
            (plan("pingpong", 700, &[]), 1400),
            (plan("echo", 7, &[("connections", 3), ("bytes", 65_536)]), 21),
            (plan("fib", 2, &[("n", 20)]), 2),
            (plan("fib", 2, &[("n", 20), ("cutoff", 10)]), 2),
            (plan("nqueens", 2, &[("n", 8), ("cutoff", 0)]), 2),
            (plan("nqueens", 2, &[("n", 3)]), 2),
            (plan("quicksort", 2, &[("n", 20_000), ("cutoff", 0)]), 2),
            (plan("sumeuler", 2, &[("n", 200)]), 2),
            (plan("mandelbrot", 2, &[("size", 30)]), 2),
            (plan("thunks", 2, &[("width", 50)]), 2),
            (plan("mixed", 2, &[("clients", 3), ("n", 24)]), 6),
            (plan("bursty", 3, &[("gap-ms", 1)]), 300),
        ] {
            let done = plan.run(&cluster, &Control::default()).unwrap();
            assert_eq!(done, operations, "{plan:?} on {processors}");
        }
        assert_eq!(cluster.shutdown().get("tasks.panicked"), Some(0));
    }
}

#[test]
fn every_workload_stops_when_asked_and_still_checks_out() {
    for workload in WORKLOADS {
        let (cluster, control) = (cluster(2), Control::default());
        thread::scope(|scope| {
            let running = scope.spawn(|| WorkloadPlan::new(workload, None).run(&cluster, &control));
            cluster.subscribe().iter().find(|frame| frame.get("time.busy_ns") > Some(0)).unwrap();
            control.stop();
            let outcome = running.join().unwrap();
            assert!(outcome.is_ok(), "{}: {outcome:?}", workload.name);
        });
    }
}

#[test]
fn the_thunks_workload_meets_every_fate_and_a_cutoff_removes_its_sparks() {
    let cluster = Cluster::builder().processors(1).spark_pool(64).build().unwrap();
    plan("thunks", 1, &[("width", 100), ("cutoff", 4)]).run(&cluster, &Control::default()).unwrap();
    assert_eq!(cluster.snapshot().get("sparks.thunks"), Some(0));
    plan("thunks", 1, &[("width", 100)]).run(&cluster, &Control::default()).unwrap();
    let last = cluster.shutdown();
    for fate in ["sparks.dud", "sparks.fizzled", "sparks.overflowed", "sparks.pruned"] {
        assert!(last.get(fate) > Some(0), "{fate}");
    }
}

#[test]
fn a_tour_ends_on_its_last_stage() {
    let control = Control::default();
    plan("tour", 1, &[("stage-ms", 5)]).run(&cluster(2), &control).unwrap();
    let stages = WORKLOADS.len() - 1;
    assert_eq!(control.stage().unwrap().step, Some((stages, stages)));
}
