//! Shutdown, and all that can race with it.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use sparktop::{Cluster, JoinHandle};

use crate::common::*;
use crate::laws::assert_balanced;

fn spawn_parked(cluster: &Cluster, held: impl Send + 'static) -> JoinHandle<()> {
    cluster.spawn(async move {
        let _held = held;
        pending().await
    })
}

#[test]
fn parked_and_queued_tasks_are_dropped_and_a_stuck_one_stays_alive() {
    let cluster = builder(1).max_stand_ins(0).shutdown_timeout(Duration::from_millis(20));
    let (cluster, drops) = (cluster.build().unwrap(), Tally::default());
    let parked = Vec::from_iter((0..10).map(|_| spawn_parked(&cluster, drops.on_drop())));
    let (gate, stuck_guard) = (Gate::default(), drops.on_drop());
    let stuck = cluster.spawn({
        let gate = gate.clone();
        async move {
            let _held = stuck_guard;
            gate.block();
            assert!(sparktop::spawn(async {}).await.unwrap_err().is_cancelled());
            pending::<()>().await;
        }
    });
    gate.until_arrived(1);
    let queued = Vec::from_iter((0..5).map(|_| spawn_parked(&cluster, drops.on_drop())));

    let last = cluster.shutdown();
    let figures = ["tasks.cancelled", "pop.dropped", "tasks.alive", "tasks.extern_wakes"];
    assert_eq!((drops.get(), figures.map(|name| get(&last, name))), (15, [15, 5, 1, 0]));
    for task in parked.into_iter().chain(queued) {
        assert!(result_of(task).unwrap_err().is_cancelled());
    }

    gate.open();
    assert!(result_of(stuck).unwrap_err().is_cancelled());
    assert_eq!(drops.get(), 16);
}

#[test]
fn a_task_that_is_stuck_in_a_later_poll_is_dropped_when_that_returns() {
    let cluster = builder(1).shutdown_timeout(Duration::ZERO).build().unwrap();
    let gate = Gate::default();
    let inside = gate.clone();
    let task = cluster.spawn(async move {
        sparktop::yield_now().await;
        inside.block();
        pending::<()>().await;
    });
    gate.until_arrived(1);
    assert_eq!(get(&cluster.shutdown(), "tasks.alive"), 1);
    gate.open();
    assert!(result_of(task).unwrap_err().is_cancelled());
}

#[test]
fn shutdown_waits_for_a_poll_in_progress() {
    let (cluster, gate) = (cluster(1), Gate::default());
    // Shutdown drops this task, and only that lets the other one finish.
    let opener = gate.clone();
    spawn_parked(&cluster, OnDrop(move || opener.open()));
    let inside = gate.clone();
    let task = cluster.spawn(async move { inside.block() });
    gate.until_arrived(1);
    assert_eq!(get(&cluster.shutdown(), "tasks.completed"), 1);
    assert!(result_of(task).is_ok());
}

#[test]
fn spawns_and_wakes_that_race_with_shutdown_drop_each_future_once() {
    for round in 0..300 {
        let (cluster, drops, start) = (cluster(2), Tally::default(), Barrier::new(3));
        let handle = cluster.handle();
        let wakers = Arc::new(Mutex::new(Vec::<Waker>::new()));
        let racer = || {
            start.wait();
            Vec::from_iter((0..50).map(|_| {
                let (guard, shared) = (drops.on_drop(), Arc::clone(&wakers));
                let task = handle.spawn(poll_fn(move |cx| {
                    let _held = &guard;
                    shared.lock().unwrap().push(cx.waker().clone());
                    Poll::<()>::Pending
                }));
                let parked = std::mem::take(&mut *wakers.lock().unwrap());
                parked.into_iter().for_each(Waker::wake);
                task
            }))
        };
        thread::scope(|scope| {
            let racers = [scope.spawn(racer), scope.spawn(racer)];
            start.wait();
            spin_for(Duration::from_micros(round));
            drop(cluster);
            for task in racers.into_iter().flat_map(|racer| racer.join().unwrap()) {
                assert!(result_of(task).unwrap_err().is_cancelled());
            }
        });
        assert_eq!(drops.get(), 100);
    }
}

/// Shutdown's own wake does nothing to a task that is already on its way to a poll.
#[test]
fn a_task_that_was_woken_just_before_shutdown_is_still_dropped() {
    for round in 0..500 {
        let (cluster, gate) = (
            builder(4).shutdown_timeout(Duration::from_secs(10)).build().unwrap(),
            Gate::default(),
        );
        let tasks = [(); 4].map(|()| {
            let wait = gate.wait();
            cluster.spawn(async move {
                wait.await;
                pending::<()>().await
            })
        });
        gate.until_arrived(4);
        gate.open();
        spin_for(Duration::from_micros(round % 50));
        assert_eq!(get(&cluster.shutdown(), "tasks.alive"), 0);
        assert!(tasks.iter().all(JoinHandle::is_finished));
    }
}

#[test]
fn a_destructor_that_blocks_is_left_behind() {
    thread_local!(static LOCAL: Mutex<Option<Box<dyn Send>>> = Mutex::default());

    for in_thread_local in [false, true] {
        let cluster = builder(1).shutdown_timeout(Duration::from_millis(10)).build().unwrap();
        let (gate, drops) = (Gate::default(), Tally::default());
        let inside = gate.clone();
        let blocker = (OnDrop(move || inside.block()), drops.on_drop());
        if in_thread_local {
            cluster
                .install(|| LOCAL.with(|local| *local.lock().unwrap() = Some(Box::new(blocker))));
        } else {
            spawn_parked(&cluster, blocker);
        }
        drop(cluster);
        assert_eq!(drops.get(), 0);
        gate.open();
        until("it has finished", || drops.get() == 1);
    }
}

#[test]
fn a_spawn_after_shutdown_is_dropped_at_once() {
    let (cluster, drops) = (cluster(1), Tally::default());
    let (handle, guard) = (cluster.handle(), drops.on_drop());
    drop(cluster);
    let task = handle.spawn(async move { drop(guard) });
    assert_eq!((drops.get(), task.is_finished()), (1, true));
    assert!(result_of(task).unwrap_err().is_cancelled());
}

/// Each drop wakes the next task while it holds the lock that the next one's drop needs.
#[test]
fn a_long_chain_of_drops_neither_deadlocks_nor_recurses() {
    const TASKS: usize = 50_000;
    let (cluster, drops) = (cluster(2), Tally::default());
    let wakers = Arc::new(Mutex::new(Vec::<Waker>::new()));
    for _ in 0..TASKS {
        let (in_drop, in_poll) = (Arc::clone(&wakers), Arc::clone(&wakers));
        let wake_next =
            OnDrop(move || in_drop.lock().unwrap().pop().into_iter().for_each(Waker::wake));
        let held = (drops.on_drop(), wake_next);
        cluster.spawn(poll_fn(move |cx| {
            let _held = &held;
            in_poll.lock().unwrap().push(cx.waker().clone());
            Poll::<()>::Pending
        }));
    }
    until("all are parked", || wakers.lock().unwrap().len() == TASKS);
    assert_balanced(&cluster.shutdown());
    assert_eq!(drops.get(), TASKS);
}

#[test]
fn a_drop_may_spawn_during_shutdown() {
    let (cluster, drops) = (cluster(1), Tally::default());
    let counted = drops.clone();
    let spawner = OnDrop(move || {
        let guard = counted.on_drop();
        sparktop::spawn(async move { drop(guard) });
    });
    spawn_parked(&cluster, spawner);
    let last = cluster.shutdown();
    assert_eq!((drops.get(), get(&last, "tasks.spawned"), get(&last, "tasks.alive")), (1, 1, 0));
}

#[test]
fn a_cluster_can_be_ended_by_its_own_task() {
    for processors in [1, 3] {
        let (cluster, drops) = (cluster(processors), Tally::default());
        let frames = cluster.subscribe();
        let bystander = spawn_parked(&cluster, drops.on_drop());
        let (sender, own_cluster) = mpsc::channel::<Cluster>();
        let task = cluster.spawn(async move {
            let queued = sparktop::spawn(pending::<()>());
            drop(own_cluster.recv().unwrap());
            queued.await.unwrap_err().is_cancelled()
        });
        sender.send(cluster).unwrap();
        assert!(result_of(task).unwrap());
        assert!(result_of(bystander).unwrap_err().is_cancelled());
        assert_eq!((drops.get(), get(&frames.iter().last().unwrap(), "tasks.alive")), (1, 1));
    }
}
