//! What tracing costs for each event.

use std::cell::Cell;
use std::time::Instant;

use sparktop::Cluster;
use sparktop_workloads::{Control, WorkloadPlan, find};

use crate::support::{cpu_time, interleave, is_wanted, row, table, verdict};

const RUNS: usize = 7;
/// With rounds for about a tenth of a second each.
const WORKLOADS: [(&str, u64); 4] = [("yield", 8000), ("cycle", 4000), ("spawn", 2000), ("fib", 1)];

pub fn report() {
    if !is_wanted("trace") {
        return;
    }
    let columns =
        ["workload", "off, ms", "on, ms", "events", "ns per event", "with the writer", "target"];
    table("Tracing on one processor, so that the writer has a core too", &columns);
    for (name, rounds) in WORKLOADS {
        let (events, extra_cpu_ms) = (Cell::new(0), Cell::new(0.0));
        let time = |traced: bool| {
            let run = run(name, rounds, traced);
            events.set(events.get().max(run.events));
            extra_cpu_ms.set(extra_cpu_ms.get() + if traced { run.cpu_ms } else { -run.cpu_ms });
            run.wall_ms
        };
        let runs = interleave(RUNS, &[&|| time(false), &|| time(true)]);
        let per_event = |ms: f64| ms * 1e6 / events.get() as f64;
        let ns = per_event(runs[1].median() - runs[0].median());
        row(&[
            name.to_owned(),
            runs[0].cell(),
            runs[1].cell(),
            events.get().to_string(),
            format!("{ns:.0}"),
            format!("{:.0}", per_event(extra_cpu_ms.get() / (RUNS + 1) as f64)),
            verdict(ns, Some(40.0)),
        ]);
    }
}

struct Run {
    wall_ms: f64,
    cpu_ms: f64,
    events: u64,
}

fn run(workload: &str, rounds: u64, traced: bool) -> Run {
    let file = std::env::temp_dir().join(format!("sparktop-bench-{}.eventlog", std::process::id()));
    let builder = Cluster::builder().processors(1);
    let cluster = if traced { builder.trace(&file) } else { builder }.build().expect("a cluster");
    let plan = WorkloadPlan::new(find(workload).expect("a workload"), Some(rounds));
    let (start, cpu_before) = (Instant::now(), cpu_time());
    plan.run(&cluster, &Control::default()).expect("the workload checks out");
    let wall_ms = start.elapsed().as_secs_f64() * 1e3;
    let last = cluster.shutdown();
    let cpu_ms = (cpu_time() - cpu_before).as_secs_f64() * 1e3;
    let _ = std::fs::remove_file(file);
    let count = |name| last.get(name).unwrap_or(0);
    if count("trace.dropped") > 0 {
        // A dropped event would be too cheap.
        eprintln!("{workload}: the writer fell behind, so this run is repeated");
        return run(workload, rounds, traced);
    }
    // A join is timed at its start, middle and end, whether or not it is then folded.
    let events = count("trace.events").max(3 * count("sparks.created"));
    Run { wall_ms, cpu_ms, events }
}
