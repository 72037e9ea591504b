//! Tasks and sparks on one cluster: requests that each fork, beside a heartbeat.

use sparktop::{Cluster, label};

use super::{Fib, Problem};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadResult};
use crate::tasks::group::TaskGroup;
use crate::tasks::{Sparktop, beside_heartbeats};

const CLIENTS: Setting = Setting {
    name: "clients",
    help: "Tasks that each fork one computation after another",
    default: 1,
    accepted: 1..=10_000,
};
const N: Setting = Setting {
    name: "n",
    help: "Which Fibonacci number each computes",
    default: 38,
    accepted: 0..=60,
};
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "Numbers up to this are computed without sparks",
    default: 18,
    accepted: 0..=60,
};

pub(crate) const MIXED: Workload = Workload {
    name: "mixed",
    about: "Tasks that call join, beside short tasks on a timer",
    caption: "A task's long join holds every processor, yet the short tasks still run: see ready wait.",
    round: "one computation by every client",
    settings: &[CLIENTS, N, CUTOFF],
    run,
};

fn run(cluster: &Cluster, job: &Invocation) -> WorkloadResult {
    cluster.block_on(beside_heartbeats(async {
        let mut clients = TaskGroup::new();
        for _ in 0..job.get(&CLIENTS) {
            let problem = Fib { n: job.get(&N), cutoff: job.get(&CUTOFF) };
            clients.spawn::<Sparktop>(label("forking client", client(problem, job.limit.clone())));
        }
        job.limit.check(clients.total().await?, job.get(&CLIENTS))
    }))
}

async fn client(problem: Fib, limit: StopAfter) -> WorkloadResult {
    let mut rounds = 0;
    while limit.allows(rounds) {
        Fib::check(problem.solve::<Sparktop>(&mut ()), problem.expected())?;
        sparktop::yield_now().await;
        rounds += 1;
    }
    Ok(rounds)
}
