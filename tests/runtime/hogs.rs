//! The hogs that a cluster keeps, whether or not any frame is made while they last.

use std::time::Duration;

use serde_json::Value;
use sparktop::{Cluster, label};

use crate::common::*;

const LONG_NS: u64 = 250_000_000;

fn holds(cluster: &Cluster) -> Vec<Value> {
    json(&cluster.snapshot())["holds"].as_array().unwrap().clone()
}

fn elapsed_ns(cluster: &Cluster) -> u64 {
    json(&cluster.snapshot())["elapsed_ns"].as_u64().unwrap()
}

#[test]
fn a_stall_between_two_frames_is_kept_with_its_site_and_its_times_at_any_slice() {
    for slice in [Duration::from_millis(10), Duration::from_hours(1)] {
        let cluster = builder(2).time_slice(slice).build().unwrap();
        // A timer that the machine keeps waiting cannot tell that from a stop of the process.
        until("a stall is kept", || {
            let before_ns = elapsed_ns(&cluster);
            let stall = label("stall", async { std::thread::sleep(Duration::from_millis(400)) });
            result_of(cluster.spawn(stall)).unwrap();
            until("it has ended", || holds(&cluster).iter().all(|it| it["ended"] == true));
            let Some(hold) = holds(&cluster).pop() else { return false };
            let [from_ns, length_ns] =
                ["from_ns", "length_ns"].map(|it| hold[it].as_u64().unwrap());
            assert!(from_ns >= before_ns && from_ns + length_ns <= elapsed_ns(&cluster), "{hold}");
            assert!(
                length_ns >= LONG_NS && hold["site"] == "stall" && hold["kind"] == "poll",
                "{hold}"
            );
            true
        });
        assert_eq!(json(&cluster.shutdown())["findings"][0]["site"], "stall");
    }
}

#[test]
fn work_that_is_meant_to_run_to_its_end_is_no_hog() {
    let long = || spin_for(Duration::from_millis(400));
    let cluster = cluster(2);
    cluster.install(long);
    result_of(cluster.spawn(async move { sparktop::join(long, || ()) })).unwrap();
    result_of(cluster.spawn(async move { sparktop::join(|| (), long) })).unwrap();
    let waits_for_its_half =
        async move { stolen(|| (), || std::thread::sleep(Duration::from_millis(400))) };
    result_of(cluster.spawn(waits_for_its_half)).unwrap();
    assert_eq!(holds(&cluster), [""; 0]);
}
