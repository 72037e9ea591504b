//! The traces that a cluster writes, read back by a reader of the tests' own.

#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../runtime/child.rs"]
mod child;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "../runtime/common.rs"]
mod common;
mod contents;
mod log;
mod losses;

use sparktop::{Builder, Cluster, Frame};

use self::common::get;
use self::log::Log;

/// Runs `program` traced, and checks what holds for every whole trace.
fn traced(builder: Builder, program: impl FnOnce(&Cluster)) -> (Log, Frame) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.eventlog");
    let cluster = builder.trace(&file).build().unwrap();
    program(&cluster);
    let (last, log) = (cluster.shutdown(), Log::read(&file));
    log.validate();
    assert!(log.has_end);
    assert_eq!((log.events.len() as u64, log.dropped()), (get(&last, "trace.events"), 0));
    let names = ["created", "dud", "overflowed", "converted", "pruned", "fizzled", "remaining"];
    assert_eq!(log.spark_counters(), names.map(|name| get(&last, &format!("sparks.{name}"))));
    (log, last)
}

/// Tasks that yield, wake one another and move, for about ten events a round.
fn busy_tasks(cluster: &Cluster, rounds: usize) {
    cluster.block_on(async {
        let chain = || async move {
            for _ in 0..rounds / 8 {
                sparktop::spawn(sparktop::yield_now()).await.unwrap();
            }
        };
        for task in [(); 8].map(|()| sparktop::spawn(chain())) {
            task.await.unwrap();
        }
    });
}
