//! `spawn_blocking`.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use sparktop::{Builder, Cluster, Frame, JoinHandle, spawn, spawn_blocking};

use crate::common::{Gate, result_of};

fn builder(threads: usize) -> Builder {
    Cluster::builder().publish(false).processors(1).max_blocking_threads(threads)
}

/// Spawned, completed, cancelled, queued and threads. It checks their law.
fn counts(frame: &Frame) -> [u64; 5] {
    let get = |name| frame.get(&format!("blocking.{name}")).unwrap();
    let all @ [spawned, completed, cancelled, queued, threads] =
        ["spawned", "completed", "cancelled", "queued", "threads"].map(get);
    assert_eq!(spawned, completed + cancelled + queued + threads - get("idle"));
    all
}

fn wait_for(cluster: &Cluster, wanted: [u64; 5]) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while counts(&cluster.snapshot()) != wanted {
        assert!(Instant::now() < deadline, "{:?}", counts(&cluster.snapshot()));
        std::thread::yield_now();
    }
}

/// A call that has begun, and lasts until the sender is dropped.
fn held(cluster: &Cluster) -> (Sender<()>, JoinHandle<u8>) {
    let ((release, released), (begin, begun)) = (mpsc::channel(), mpsc::channel());
    let call =
        cluster.spawn_blocking(move || begin.send(()).map(|()| released.recv()).map_or(0, |_| 7));
    begun.recv().unwrap();
    (release, call)
}

#[test]
fn calls_run_side_by_side_hold_no_processor_and_may_spawn() {
    let (cluster, meeting) =
        (builder(8).max_stand_ins(0).build().unwrap(), Arc::new(Barrier::new(9)));
    let meet = |meeting: Arc<Barrier>| move || meeting.wait().is_leader();
    let calls = [(); 8].map(|()| cluster.spawn_blocking(meet(Arc::clone(&meeting))));
    cluster.block_on(cluster.spawn(async move { meeting.wait() })).unwrap();
    calls.into_iter().for_each(|it| _ = cluster.block_on(it).unwrap());
    let nested =
        cluster.spawn(async { spawn_blocking(|| spawn(async { 42 })).await.unwrap().await });
    assert_eq!(cluster.block_on(nested).unwrap().unwrap(), 42);
    assert_eq!(counts(&cluster.snapshot()), [9, 9, 0, 0, 8]);
    assert_eq!(cluster.shutdown().get("tasks.spawned"), Some(3));
}

#[test]
fn a_thread_that_drops_an_unwanted_result_keeps_no_other_call_waiting() {
    struct BlocksInDrop(Gate);

    impl Drop for BlocksInDrop {
        fn drop(&mut self) {
            self.0.block();
        }
    }

    let (cluster, [in_call, in_drop]) = (builder(2).build().unwrap(), <[Gate; 2]>::default());
    let (held, result) = (in_call.clone(), BlocksInDrop(in_drop.clone()));
    drop(cluster.spawn_blocking(move || (held.block(), result)));
    in_call.open();
    in_drop.until_arrived(1);
    assert_eq!(counts(&cluster.snapshot()), [1, 0, 0, 0, 1]);
    assert_eq!(result_of(cluster.spawn_blocking(|| 7)).unwrap(), 7);
    in_drop.open();
}

#[test]
fn a_full_pool_queues_and_abort_cancels_only_what_has_not_begun() {
    let cluster = builder(1).build().unwrap();
    let (release, running) = held(&cluster);
    let [aborted, panicking] = [(); 2].map(|()| cluster.spawn_blocking(|| panic!("in a call")));
    assert_eq!(counts(&cluster.snapshot()), [3, 0, 0, 2, 1]);
    running.abort();
    aborted.abort();
    drop(release);
    assert_eq!(cluster.block_on(running).unwrap(), 7);
    assert!(cluster.block_on(aborted).is_err_and(|it| it.is_cancelled()));
    assert!(cluster.block_on(panicking).is_err_and(|it| it.to_string().ends_with("in a call")));
    assert_eq!(counts(&cluster.shutdown()), [3, 2, 1, 0, 0]);
}

#[test]
fn threads_end_when_idle_and_no_call_is_lost_to_one_that_is_ending() {
    let cluster = builder(2).thread_keep_alive(Duration::ZERO).build().unwrap();
    assert_eq!(counts(&cluster.snapshot()), [0; 5]);
    (0..500).for_each(|number| {
        assert_eq!(cluster.block_on(cluster.spawn_blocking(move || number)).unwrap(), number)
    });
    wait_for(&cluster, [500, 500, 0, 0, 0]);
}

#[test]
fn shutdown_cancels_the_queue_leaves_a_stuck_call_behind_and_refuses_more() {
    let cluster = builder(1)
        .thread_keep_alive(Duration::MAX)
        .shutdown_timeout(Duration::from_millis(10))
        .build()
        .unwrap();
    let ((release, running), handle, kept) = (held(&cluster), cluster.handle(), Arc::new(()));
    let keep = |kept: Arc<()>| handle.spawn_blocking(move || drop(kept));
    let queued = keep(Arc::clone(&kept));
    assert_eq!(counts(&cluster.shutdown()), [2, 0, 1, 0, 1]);
    for call in [queued, keep(Arc::clone(&kept))] {
        assert!(futures_lite::future::block_on(call).is_err_and(|it| it.is_cancelled()));
    }
    assert_eq!(Arc::strong_count(&kept), 1);
    drop(release);
    assert_eq!(futures_lite::future::block_on(running).unwrap(), 7);
}
