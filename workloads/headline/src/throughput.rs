//! Wall time and CPU time per operation, for a fixed amount of work.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use sparktop_workloads::tasks::{self, Sparktop};
use sparktop_workloads::{Control, WorkloadPlan, find};

use crate::peers::{Peer, Tokio, TokioSelfWake, TokioWithIo};
use crate::support::{RUNS, Runs, cpu_time, interleave, is_wanted, row, table, verdict};

/// The workload, its connections and rounds, and the most that we may take of Tokio's time on two
/// processors. For `echo` that is CPU time.
const CASES: [(&str, Option<u64>, u64, f64); 8] = [
    ("cycle", None, 2000, 0.8),
    ("yield", None, 15_000, 0.4),
    ("churn", None, 4000, 0.95),
    ("spawn", None, 1000, 0.15),
    ("pingpong", None, 400_000, 0.6),
    ("timeouts", None, 2000, 0.5),
    ("echo", Some(1), 10_000, 0.95),
    ("echo", Some(100), 150, 0.95),
];

pub fn report() {
    let cases: Vec<_> = CASES.into_iter().filter(|(name, ..)| is_wanted(name)).collect();
    if cases.is_empty() {
        return;
    }
    table(
        "Nanoseconds per operation: wall time per processor, and CPU time (median ± half the interquartile range)",
        &[
            "workload",
            "processors",
            "wall",
            "Tokio's",
            "÷ Tokio",
            "CPU",
            "Tokio's",
            "÷ Tokio",
            "target",
        ],
    );
    for (name, connections, rounds, target) in cases {
        let mut plan = WorkloadPlan::new(find(name).expect("a workload"), Some(rounds));
        connections.into_iter().for_each(|it| plan.set("connections", it));
        for processors in [1, 2] {
            let contenders: &[fn(&WorkloadPlan, usize) -> (f64, f64)] = match name {
                "echo" | "timeouts" => &[time::<Sparktop>, time::<TokioWithIo>],
                "yield" => &[time::<Sparktop>, time::<Tokio>, time::<TokioSelfWake>],
                _ => &[time::<Sparktop>, time::<Tokio>],
            };
            let runs = measure(contenders.iter().map(|time| || time(&plan, processors)));
            // Tokio has two ways to yield, and is given whichever is faster.
            let tokio = runs[1..]
                .iter()
                .min_by(|a, b| a[0].median().total_cmp(&b[0].median()))
                .expect("Tokio ran");
            let ratios = [0, 1].map(|it| runs[0][it].ratio_to(&tokio[it]));
            let cells = [0, 1]
                .map(|it| [runs[0][it].cell(), tokio[it].cell(), format!("{:.2}", ratios[it])]);
            let title = connections.map_or(name.to_owned(), |it| format!("{name} × {it}"));
            let verdict =
                verdict(ratios[usize::from(name == "echo")], (processors == 2).then_some(target));
            row(&[&[title, processors.to_string()], cells.as_flattened(), &[verdict]].concat());
        }
    }
}

/// Each contender's wall and CPU times.
fn measure(contenders: impl Iterator<Item = impl Fn() -> (f64, f64)>) -> Vec<[Runs; 2]> {
    let contenders = Vec::from_iter(contenders.map(|it| (it, RefCell::new(Vec::new()))));
    let timed = Vec::from_iter(contenders.iter().map(|(time, cpus)| {
        move || {
            let (wall, cpu) = time();
            cpus.borrow_mut().push(cpu);
            wall
        }
    }));
    let walls = interleave(RUNS, &Vec::from_iter(timed.iter().map(|it| it as &dyn Fn() -> f64)));
    // The first turn only warmed up.
    walls
        .into_iter()
        .zip(&contenders)
        .map(|(wall, (_, cpus))| [wall, Runs(cpus.take().split_off(1))])
        .collect()
}

/// Starting and stopping the runtime are left out.
fn time<R: Peer>(plan: &WorkloadPlan, processors: usize) -> (f64, f64) {
    let job = plan.job(processors, &Control::default());
    R::block_on(processors, async {
        if plan.workload().name == "timeouts" {
            // As in a server. Without an earlier timer, Tokio wakes its driver for every new one.
            R::spawn(async {
                _ = R::within(Duration::from_secs(60), std::future::pending()).await
            });
            R::within(Duration::from_millis(2), std::future::pending()).await;
        }
        let (start, cpu_before) = (Instant::now(), cpu_time());
        let outcome = match plan.workload().name {
            "cycle" => tasks::cycle::<R>(&job).await,
            "yield" => tasks::yielding::<R>(&job).await,
            "churn" => tasks::churn::<R>(&job).await,
            "spawn" => tasks::spawn::<R>(&job).await,
            "pingpong" => tasks::pingpong::<R>(&job).await,
            "timeouts" => tasks::timeouts::<R>(&job).await,
            "echo" => tasks::echo::<R>(&job).await,
            other => unreachable!("{other} is not a case"),
        };
        let operations = outcome.expect("the workload checks out") as f64;
        let times = [start.elapsed() * processors as u32, cpu_time() - cpu_before];
        times.map(|it| it.as_nanos() as f64 / operations).into()
    })
}
