//! Wakes from everywhere: none is lost, and no task is polled twice at once.

use std::future::poll_fn;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use sparktop::{Cluster, JoinHandle};

use crate::common::*;

/// A task that hands out its waker in each poll, and ends in the last of `polls`.
fn parker(cluster: &Cluster, polls: usize) -> (JoinHandle<()>, impl Fn() -> Waker + use<>) {
    let (sender, wakers) = mpsc::channel();
    let mut left = polls;
    let task = cluster.spawn(poll_fn(move |cx| {
        left -= 1;
        let _ = sender.send(cx.waker().clone());
        if left == 0 { Poll::Ready(()) } else { Poll::Pending }
    }));
    (task, move || wakers.recv_timeout(PATIENCE).expect("the task is polled"))
}

#[test]
fn wakes_from_a_foreign_thread_race_with_halts() {
    for processors in [1, 4] {
        let cluster = cluster(processors);
        let (task, next_waker) = parker(&cluster, 5001);
        for round in 0..5000 {
            let waker = next_waker();
            // The delays sweep across the moment at which the processors go to sleep.
            spin_for(std::time::Duration::from_micros(round % 50));
            waker.wake();
        }
        result_of(task).unwrap();
        assert_eq!(get(&cluster.shutdown(), "tasks.runs"), 5001);
    }
}

#[test]
fn two_wakes_of_a_parked_task_give_one_poll() {
    let cluster = cluster(1);
    let (_task, next_waker) = parker(&cluster, 3);
    let waker = next_waker();
    let gate = Gate::holding(&cluster, 1);
    waker.wake_by_ref();
    waker.wake();
    assert_eq!(get(&cluster.snapshot(), "tasks.ready"), 1);
    gate.open();
    next_waker();
    let last = cluster.shutdown();
    assert_eq!((get(&last, "tasks.runs"), get(&last, "tasks.extern_wakes")), (3, 1));
}

#[test]
fn a_wake_during_the_poll_gives_one_more_poll_after_it() {
    let (cluster, polls) = (cluster(2), Tally::default());
    let counted = polls.clone();
    let task = cluster.spawn(poll_fn(move |cx| {
        if counted.add() == 1 {
            return Poll::Ready(());
        }
        let waker = cx.waker();
        thread::scope(|scope| drop(scope.spawn(|| waker.wake_by_ref())));
        waker.wake_by_ref();
        assert_eq!(counted.get(), 1, "polled again during this poll");
        Poll::Pending
    }));
    result_of(task).unwrap();
    assert_eq!(polls.get(), 2);
}

#[test]
fn a_task_woken_from_another_cluster_stays_on_its_own() {
    let (home, abroad) = (cluster(1), cluster(1));
    let (task, next_waker) = parker(&home, 2);
    let waker = next_waker();
    // With one processor, this task runs only after the first one's poll has ended.
    result_of(home.spawn(async {})).unwrap();
    let handle = home.handle();
    let visitor = abroad.spawn(async move {
        waker.wake();
        handle.spawn(async {}).await
    });
    result_of(visitor).unwrap().unwrap();
    result_of(task).unwrap();
    let (home, abroad) = (home.shutdown(), abroad.shutdown());
    assert_eq!((get(&home, "tasks.runs"), get(&home, "tasks.extern_wakes")), (4, 1));
    assert_eq!((get(&home, "push.extern.success"), get(&abroad, "tasks.spawned")), (4, 1));
}

#[test]
fn a_task_freed_in_another_cluster_does_not_draw_the_next_one_after_it() {
    let (home, abroad) = (cluster(1), cluster(1));
    let foreign = home.spawn(async {});
    let visitor = abroad.spawn(async move {
        foreign.await.unwrap();
        // Only a wake asks a task where it belongs. With one processor, this one parks before its child runs.
        sparktop::spawn(async { sparktop::spawn(async {}).await.unwrap() }).await
    });
    result_of(visitor).unwrap().unwrap();
    let completed = [home, abroad].map(|it| get(&it.shutdown(), "tasks.completed"));
    assert_eq!(completed, [1, 3]);
}

#[test]
fn a_wake_after_shutdown_or_after_the_end_does_nothing() {
    let cluster = cluster(1);
    let (ended, ended_waker) = parker(&cluster, 1);
    let (parked, parked_waker) = parker(&cluster, 2);
    let wakers = [ended_waker(), parked_waker()];
    result_of(ended).unwrap();
    wakers[0].wake_by_ref();
    assert_eq!(get(&cluster.shutdown(), "tasks.runs"), 2);
    wakers.into_iter().for_each(Waker::wake);
    assert!(result_of(parked).unwrap_err().is_cancelled());
}

#[test]
fn a_storm_of_wakes_never_polls_a_task_twice_at_once() {
    const TASKS: usize = 16;
    let (cluster, drops) = (cluster(4), Tally::default());
    let (sender, wakers) = mpsc::channel();
    let tasks = Vec::from_iter((0..TASKS).map(|_| {
        let (guard, mut sender) = (drops.on_drop(), Some(sender.clone()));
        let (in_poll, polls) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
        cluster.spawn(poll_fn(move |cx| {
            let _held = &guard;
            assert!(!in_poll.swap(true, SeqCst), "polled twice at once");
            sender.take().inspect(|sender| sender.send(cx.waker().clone()).unwrap());
            thread::yield_now();
            in_poll.store(false, SeqCst);
            if polls.fetch_add(1, SeqCst) == 200 { Poll::Ready(()) } else { Poll::Pending }
        }))
    }));
    let wakers = Vec::from_iter(wakers.iter().take(TASKS));
    let storm = || {
        while drops.get() < TASKS {
            wakers.iter().for_each(Waker::wake_by_ref);
            thread::yield_now();
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(storm))));
    tasks.into_iter().for_each(|task| result_of(task).unwrap());
    assert_eq!(drops.get(), TASKS);
}
