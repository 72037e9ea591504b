//! Time per operation, for a fixed amount of work.

use std::time::Instant;

use sparktop_workloads::tasks::{self, Sparktop};
use sparktop_workloads::{Control, Plan, find};

use crate::peers::{AsyncExecutor, Peer, Tokio, TokioSelfWake};
use crate::support::{RUNS, interleave, is_wanted, row, table, verdict};

/// The workload, its rounds, and the most that we may take of Tokio's time on two processors.
const CASES: [(&str, u64, f64); 6] = [
    ("cycle", 2000, 0.9),
    ("yield", 15_000, 0.65),
    ("churn", 4000, 1.0),
    ("spawn", 2000, 0.25),
    ("pingpong", 400_000, 1.2),
    ("echo", 100, 1.2),
];

pub fn report() {
    let cases: Vec<_> = CASES.into_iter().filter(|(name, ..)| is_wanted(name)).collect();
    if cases.is_empty() {
        return;
    }
    table(
        "Nanoseconds per operation per processor (median ± half the interquartile range)",
        &[
            "workload",
            "processors",
            "sparktop",
            "Tokio",
            "async-executor",
            "÷ Tokio",
            "÷ async-exec.",
            "target",
        ],
    );
    for (name, rounds, target) in cases {
        for processors in [1, 2] {
            let plan = Plan::new(find(name).expect("a workload"), Some(rounds));
            let ours = || time::<Sparktop>(&plan, processors);
            let tokio = || time::<Tokio>(&plan, processors);
            let executor = || time::<AsyncExecutor>(&plan, processors);
            let self_wake = || time::<TokioSelfWake>(&plan, processors);
            let contenders: [&dyn Fn() -> f64; 4] = [&ours, &executor, &tokio, &self_wake];
            let runs = interleave(RUNS, &contenders[..if name == "yield" { 4 } else { 3 }]);
            // Tokio has two ways to yield, and is given whichever is faster.
            let tokio = runs[2..].iter().min_by(|a, b| a.median().total_cmp(&b.median()));
            let (ours, executor, tokio) = (&runs[0], &runs[1], tokio.expect("Tokio ran"));
            row(&[
                name.to_owned(),
                processors.to_string(),
                ours.cell(),
                tokio.cell(),
                executor.cell(),
                format!("{:.2}", ours.ratio_to(tokio)),
                format!("{:.2}", ours.ratio_to(executor)),
                verdict(ours.ratio_to(tokio), (processors == 2).then_some(target)),
            ]);
        }
    }
}

/// Starting and stopping the runtime are left out.
fn time<R: Peer>(plan: &Plan, processors: usize) -> f64 {
    let job = plan.job(processors, &Control::default());
    R::block_on(processors, async {
        let start = Instant::now();
        let outcome = match plan.workload().name {
            "cycle" => tasks::cycle::<R>(&job).await,
            "yield" => tasks::yielding::<R>(&job).await,
            "churn" => tasks::churn::<R>(&job).await,
            "spawn" => tasks::spawn::<R>(&job).await,
            "pingpong" => tasks::pingpong::<R>(&job).await,
            "echo" => tasks::echo::<R>(&job).await,
            other => unreachable!("{other} is not a case"),
        };
        let operations = outcome.expect("the workload checks out");
        start.elapsed().as_nanos() as f64 * processors as f64 / operations as f64
    })
}
