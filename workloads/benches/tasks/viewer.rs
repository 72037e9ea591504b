//! What a viewer on the socket costs the program that it watches.

use std::os::unix::net::UnixStream;
use std::time::Instant;
use std::{io, thread};

use sparktop::Cluster;
use sparktop_tools::sources::socket::Survey;
use sparktop_workloads::{Control, WorkloadPlan, find};

use crate::support::{RUNS, interleave, is_wanted, row, table, verdict};

/// About half a second, which is two frames after the one on connecting.
const ROUNDS: u64 = 100_000;

pub fn report() {
    if !is_wanted("viewer") {
        return;
    }
    let columns = ["no viewer", "one viewer", "no viewer again", "ratio", "noise", "target"];
    table("Milliseconds for yield on two processors", &columns);
    // The third contender is the same as the first, so its ratio shows what noise alone gives.
    let runs = interleave(RUNS, &[&|| time(false), &|| time(true), &|| time(false)]);
    let [ratio, noise] = [1, 2].map(|other| runs[other].ratio_to(&runs[0]));
    let mut cells = Vec::from_iter(runs.iter().map(|runs| runs.cell()));
    cells.extend([format!("{ratio:.3}"), format!("{noise:.3}"), verdict(ratio, Some(1.01))]);
    row(&cells);
}

fn time(watched: bool) -> f64 {
    let cluster = Cluster::builder().processors(2).publish(true).build().expect("a cluster");
    let program = Survey::of_process(std::process::id()).programs.pop().expect("it publishes");
    let viewer = watched.then(|| {
        let mut frames = UnixStream::connect(program.socket).expect("it listens");
        thread::spawn(move || io::copy(&mut frames, &mut io::sink()).expect("frames"))
    });
    let plan = WorkloadPlan::new(find("yield").expect("a workload"), Some(ROUNDS));
    let start = Instant::now();
    plan.run(&cluster, &Control::default()).expect("the workload checks out");
    let elapsed = start.elapsed();
    drop(cluster);
    assert!(viewer.is_none_or(|viewer| viewer.join().expect("the viewer ends") > 0));
    elapsed.as_secs_f64() * 1e3
}
