//! Our own traces.

use sparktop::{Cluster, join, spawn, yield_now};
use sparktop_model::trace::event::SIMULATED;
use sparktop_model::trace::framing::Preamble;

use super::*;

/// Later releases must still open it.
pub(super) const FIXTURE: &[u8] = include_bytes!("../../../../tests/fixtures/trace-v1.eventlog");

fn fib(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (one, other) = join(|| fib(n - 1), || fib(n - 2));
    one + other
}

#[test]
fn a_trace_gives_the_figures_of_the_run_itself() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace");
    let cluster = Cluster::builder().name("api").processors(3).trace(&file).build().unwrap();
    cluster.install(|| fib(20));
    cluster.spawn(std::future::pending::<()>());
    cluster.block_on(async {
        let task = || async {
            yield_now().await;
            spawn(sparktop::label("sums", async { fib(14) })).await.unwrap()
        };
        for task in [(); 40].map(|()| spawn(task())) {
            task.await.unwrap();
        }
    });
    let (own, read) = (cluster.shutdown(), last_frame(std::fs::read(file).unwrap()));
    assert_eq!((read.source.runtime.name(), &*read.source.name), ("sparktop", "api"));
    assert_eq!((read.source.pid, read.processors.len()), (own.source.pid, 3));
    let names = "tasks.spawned tasks.completed tasks.cancelled tasks.alive tasks.runs \
        tasks.migrations sparks.created sparks.converted sparks.stolen sparks.fizzled \
        sparks.inlined sparks.remaining sparks.waits trace.events trace.dropped";
    for name in names.split(' ') {
        assert_eq!(read.get(name), Some(own.get(name).unwrap()), "{name}");
    }
    // A wake can still call a halt off after its mark is in the trace.
    let [exits, halts] = ["sleep.exits", "sleep.halts"].map(|name| own.get(name).unwrap());
    assert!((exits..=halts).contains(&read.get("sleep.exits").unwrap()), "{read}{own}");
    for (read, own) in read.processors.iter().zip(&own.processors) {
        assert_eq!(read.get("tasks.runs"), own.get("tasks.runs"));
        assert_eq!(read.stolen_from, own.stolen_from);
    }
    assert!(read.sites.iter().any(|it| &*it.site == "sums" && it.timed_runs == Some(40)));
}

#[test]
fn stand_ins_losses_and_simulation_are_told() {
    let preamble = Preamble { processors: 1, flags: SIMULATED, ..Preamble::default() };
    let mut log = Log(Vec::new());
    preamble.open(&mut log.0);
    let mut log = log.block(1, &[(5, RunThread { thread: 1 }), (6, stop(1, 5))]);
    preamble.close(9, 17, &mut log.0);
    let last = last_frame(log.0);
    assert_eq!((last.processors.len(), last.outside.named("tasks.runs")), (1, Some(1)));
    assert!(last.get("trace.dropped") == Some(17) && last.notes[0].contains("lacks 17 events"));
    assert!(serde_json::to_string(&last).unwrap().contains(r#""simulated":true"#));
}

#[test]
fn the_first_version_opens_and_a_newer_one_asks_for_an_upgrade() {
    let last = last_frame(FIXTURE.to_vec());
    let names = ["tasks.spawned", "tasks.runs", "sparks.created", "trace.events"];
    assert_eq!(names.map(|name| last.get(name).unwrap()), [9, 18, 20, 172]);

    let mut newer = FIXTURE.to_vec();
    // The version is the first field of the first event of the first block.
    newer[memchr::memmem::find(FIXTURE, b"datb").unwrap() + 4 + 24 + 12 + 1] = 2;
    let refusal = read(newer).unwrap_err().to_string();
    assert!(refusal.contains("version 2") && refusal.contains("upgrade"), "{refusal}");
}
