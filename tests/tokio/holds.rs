use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use tokio::runtime::Builder;

use crate::common::*;

#[test]
fn blocked_workers_are_held_and_busy_and_no_single_poll_is_claimed() {
    let (runtime, watch) = watched(&mut workers(2));
    let gates = [1, 2].map(|blocked| {
        let (open, wait) = gate();
        runtime.spawn(async { wait() });
        until(&watch, |frame| rows(frame).iter().filter(|row| is_held(row)).count() == blocked);
        open
    });
    runtime.spawn(async {});
    let earlier = frame(&watch);
    let later = until(&watch, |it| number(&it["elapsed_ns"]) > number(&earlier["elapsed_ns"]) + MS);
    let elapsed = number(&later["elapsed_ns"]) - number(&earlier["elapsed_ns"]);
    for (was, row) in rows(&earlier).iter().zip(rows(&later)) {
        let busy = [was, row].map(|row| number(&row["counters"]["time.busy_ns"]));
        assert_eq!(busy[1] - busy[0], elapsed);
        assert_eq!(row["state"], "running");
        assert!(is_held(row) && row["doing"].is_null() && row["site"].is_null(), "{row}");
    }
    assert_eq!(later["gauges"]["queue.global"], 1);
    drop(gates);
    until(&watch, all_parked);
    never_held(&watch);
}

#[test]
fn neither_a_busy_worker_nor_an_idle_one_is_held() {
    let (runtime, watch) = watched(&mut workers(2));
    runtime.spawn(async {
        loop {
            tokio::task::yield_now().await;
        }
    });
    assert!(number(&never_held(&watch)["total"]["time.busy_ns"]) > 0);
}

#[test]
fn a_current_thread_runtime_is_held_by_a_task_and_not_by_being_left_alone() {
    let (runtime, watch) = watched(&mut Builder::new_current_thread());
    let (open, wait) = gate();
    let task = runtime.spawn(async { wait() });
    assert_eq!(never_held(&watch)["total"]["time.busy_ns"], 0);
    thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(task).unwrap());
        until(&watch, |frame| is_held(&rows(frame)[0]));
        drop(open);
    });
    never_held(&watch);
}

#[test]
fn a_watch_inside_block_on_knows_the_thread_and_sees_that_future_block() {
    Builder::new_current_thread().build().unwrap().block_on(async {
        let watch = sparktop::tokio::watch(&tokio::runtime::Handle::current()).unwrap();
        let frame = until(&watch, |frame| is_held(&rows(frame)[0]));
        assert_eq!(rows(&frame)[0]["tid"], rustix::thread::gettid().as_raw_pid());
    });
}

#[test]
fn hooks_tell_a_spinning_worker_from_a_sleeping_one() {
    if !tells_worker_index() {
        let (_runtime, watch) = watched(&mut hooked(2));
        return assert!(rows(&until(&watch, all_parked)).iter().all(|row| row["tid"].is_null()));
    }
    let (runtime, watch) = watched(&mut hooked(2));
    until(&watch, |frame| rows(frame).iter().all(|row| row["tid"].is_u64()));
    let (tell, tids) = mpsc::channel();
    let start = |work: Box<dyn FnOnce() + Send>| {
        let tell = tell.clone();
        runtime.spawn(async move {
            tell.send(rustix::thread::gettid().as_raw_pid()).unwrap();
            work();
        });
        tids.recv().unwrap()
    };
    let (_open, wait) = gate();
    let (_stop, stopped) = mpsc::channel::<()>();
    let sleeper = start(Box::new(wait));
    let spinner = start(Box::new(move || while stopped.try_recv() == Err(TryRecvError::Empty) {}));
    until(&watch, |frame| {
        let row = |tid| rows(frame).iter().find(|row| row["tid"] == tid).unwrap();
        rows(frame).iter().all(is_held)
            && row(sleeper)["os_state"] == "sleeping"
            && row(spinner)["os_state"] == "running"
            && number(&row(spinner)["counters"]["os.cpu_ns"]) > 20 * MS
    });
}

#[test]
fn hooks_follow_a_worker_to_the_thread_that_block_in_place_gives_it() {
    let (runtime, watch) = watched(&mut hooked(1));
    let first = rows(&until(&watch, |frame| rows(frame)[0]["tid"].is_u64()))[0]["tid"].clone();
    let (_open, wait) = gate();
    runtime.spawn(async { tokio::task::block_in_place(wait) });
    until(&watch, |it| all_parked(it) && rows(it)[0]["tid"].as_u64().is_some_and(|it| first != it));
    never_held(&watch);
}

#[cfg(tokio_unstable)]
#[test]
fn poll_hooks_name_the_spawn_site_and_time_every_poll() {
    let (runtime, watch) = watched(&mut hooked(1));
    let (open, wait) = gate();
    let (task, line) = (runtime.spawn(async { wait() }), line!());
    let here = format!("{}:{line}", file!());
    let held = rows(&until(&watch, |frame| is_held(&rows(frame)[0])))[0].clone();
    assert!(held["doing"] == "task" && held["site"] == here, "{held}");
    drop(open);
    runtime.block_on(task).unwrap();
    runtime.block_on(runtime.spawn(sparktop::label("named", async {}))).unwrap();
    let frame = until(&watch, |frame| frame["latency"]["run"]["count"] == 2);
    assert!(number(&site(&frame, &here)["timed_run_ns"]) >= number(&held["held_ns"]));
    assert!(frame["notes"].is_null());
}
