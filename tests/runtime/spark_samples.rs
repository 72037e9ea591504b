//! The sampled sizes and fates of sparks agree with what really happened.

use std::time::Duration;

use serde_json::Value;
use sparktop::{Thunk, join};

use crate::common::*;

fn only_site(frame: &Value) -> &Value {
    let [site] = &frame["sparks"]["sites"].as_array().unwrap()[..] else { panic!("{frame}") };
    site
}

#[test]
fn sparks_are_timed_by_site_and_depth() {
    fn tree(height: u32) {
        match height {
            0 => spin_for(Duration::from_millis(1)),
            _ => _ = join(|| tree(height - 1), || tree(height - 1)),
        }
    }

    let cluster = cluster(1);
    assert!(json(&cluster.snapshot()).get("sparks").is_none());
    // A worker's first spark is always a sample.
    cluster.install(|| tree(2));
    let last = json(&cluster.shutdown());
    let site = only_site(&last);
    assert!(site["site"].as_str().unwrap().starts_with(file!()));
    let root = &last["sparks"]["depths"][0];
    assert_eq!([&root["depth"], &root["sizes"]["samples"]], [0, 1]);
    assert!(root["sizes"]["total_ns"].as_u64() >= Some(1_900_000));
    assert_eq!(site["sizes"]["decades"].as_array().unwrap()[..4], [0; 4], "none is under 100 µs");
}

#[test]
fn weights_add_up_to_about_the_number_of_sparks() {
    let cluster = cluster(1);
    let samples = || json(&cluster.snapshot())["sparks"]["sites"][0]["samples"].as_u64();
    cluster.install(|| {
        while samples() < Some(2000) {
            fib(25);
        }
    });
    let last = json(&cluster.shutdown());
    let estimate = only_site(&last)["fates"]["inlined"].as_f64().unwrap();
    let ratio = estimate / last["total"]["sparks.inlined"].as_f64().unwrap();
    assert!((0.6..1.4).contains(&ratio), "{ratio}");
    assert!(last["sparks"]["making_ns"].as_u64() > Some(0));
}

#[test]
fn a_flood_of_samples_loses_no_weight() {
    let cluster = cluster(1);
    let thunk = Thunk::new(|| ());
    thunk.force();
    cluster.block_on(async { (0..50_000).for_each(|_| thunk.spark()) });
    assert_eq!(only_site(&json(&cluster.shutdown()))["fates"]["dud"], 50_000);
}
