use std::time::Instant;

use sparktop::label;
use tokio::runtime::Builder;
use tokio::task::{block_in_place, spawn_blocking, yield_now};

use crate::common::*;

#[test]
fn the_innermost_label_names_a_hold_and_its_time_is_exact() {
    for mut builder in [workers(1), hooked(1)] {
        let (runtime, watch) = watched(&mut builder);
        let (open, wait) = gate();
        let before = Instant::now();
        let timed = async {
            let start = Instant::now();
            wait();
            start.elapsed().as_nanos() as u64
        };
        let task = runtime.spawn(label("outer", async { label("inner", timed).await }));
        let held = until(&watch, |it| rows(it)[0]["held_ns"].as_u64() > Some(LONG_NS));
        let row = &rows(&held)[0];
        assert!(row["doing"] == "task" && row["site"] == "inner" && row["tid"].is_u64(), "{row}");
        drop(open);
        let inside = runtime.block_on(task).unwrap();
        let frame = until(&watch, |frame| site(frame, "inner")["timed_runs"] == 1);
        let longest = number(&site(&frame, "inner")["longest_run_ns"]);
        assert!((inside..before.elapsed().as_nanos() as u64).contains(&longest));
        assert_eq!(frame["latency"]["run"]["count"], 1);
    }
}

#[test]
fn the_outer_label_is_back_after_an_inner_one_and_a_panic_ends_both() {
    let (runtime, watch) = watched(&mut workers(1));
    let (open, wait) = gate();
    let task = runtime.spawn(label("outer", async {
        label("inner", async {}).await;
        wait();
        label("inner", async { panic!("on purpose") }).await;
    }));
    until(&watch, |frame| is_held(&rows(frame)[0]) && rows(frame)[0]["site"] == "outer");
    drop(open);
    assert!(runtime.block_on(task).unwrap_err().is_panic());
    runtime.block_on(runtime.spawn(label("next", async {}))).unwrap();
    let frame = frame(&watch);
    assert!(rows(&frame)[0]["site"].is_null());
    assert_eq!(site(&frame, "next")["timed_runs"], 1);
    assert_eq!(frame["latency"]["run"]["count"], 2);
}

#[test]
fn labels_off_the_workers_count_for_nothing() {
    let (runtime, watch) = watched(&mut workers(1));
    let handle = runtime.handle().clone();
    runtime.block_on(label("block_on", async {
        spawn_blocking(move || handle.block_on(label("blocking", async {}))).await.unwrap();
    }));
    let frame = frame(&watch);
    assert_eq!(frame["sites"], serde_json::json!([]));
    assert!(frame["latency"]["run"].is_null());
}

#[test]
fn a_poll_that_has_handed_its_worker_on_does_not_hold_it() {
    let (runtime, watch) = watched(&mut workers(1));
    let (open, wait) = gate();
    let (tell, has_moved) = std::sync::mpsc::channel();
    let task = runtime.spawn(label("polite", async move {
        block_in_place(|| {
            tell.send(()).unwrap();
            wait();
        });
        label("afterwards", async {}).await;
    }));
    has_moved.recv().unwrap();
    until(&watch, all_parked);
    assert!(rows(&never_held(&watch))[0]["tid"].is_null());
    drop(open);
    runtime.block_on(task).unwrap();
    let frame = frame(&watch);
    assert!(site(&frame, "polite")["longest_run_ns"].as_u64() < Some(LONG_NS));
    assert!(site(&frame, "afterwards").is_null());
}

#[test]
fn two_runtimes_on_one_thread_keep_their_labels_apart() {
    let mut builder = Builder::new_current_thread();
    sparktop::tokio::install_hooks(&mut builder);
    let both = ["first", "second"].map(|name| (name, watched(&mut builder)));
    for (name, (runtime, _)) in both.iter().chain(&both) {
        runtime.block_on(label(name, yield_now()));
    }
    for (name, (_, watch)) in &both {
        let frame = frame(watch);
        assert_eq!(frame["sites"].as_array().unwrap().len(), 1);
        assert_eq!(site(&frame, name)["timed_runs"], 4);
    }
}
