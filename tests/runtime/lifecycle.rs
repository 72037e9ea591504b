//! The ways in which a task starts and ends.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use crate::common::*;

#[test]
fn tasks_give_their_values_on_any_number_of_processors() {
    for processors in [1, 2, 3, 17, 256] {
        let cluster = cluster(processors);
        let sum = cluster.block_on(async {
            let parent = |number: u64| async move {
                sparktop::yield_now().await;
                sparktop::spawn(async move { number * 2 }).await.unwrap()
            };
            let mut sum = 0;
            for task in Vec::from_iter((1..=2000).map(|number| sparktop::spawn(parent(number)))) {
                sum += task.await.unwrap();
            }
            sum
        });
        assert_eq!(sum, 2000 * 2001);
        let last = cluster.shutdown();
        assert_eq!((last.processors().len(), get(&last, "tasks.completed")), (processors, 4000));
    }
}

#[test]
fn every_processor_can_be_in_use_at_once() {
    let cluster = cluster(256);
    Gate::holding(&cluster, 256).open();
    let last = cluster.shutdown();
    assert!(last.processors().iter().all(|processor| processor.get("tasks.runs") == Some(1)));
}

#[test]
fn a_dropped_handle_detaches_its_task() {
    let (cluster, gate, finished) = (cluster(1), Gate::default(), Tally::default());
    let (wait, finish) = (gate.wait(), finished.clone());
    drop(cluster.spawn(async move {
        wait.await;
        finish.add()
    }));
    gate.until_arrived(1);
    gate.open();
    until("the task has finished", || finished.get() == 1);
}

#[test]
fn abort_ends_a_task_that_is_queued_parked_or_running() {
    let (cluster, drops, polls) = (cluster(1), Tally::default(), Tally::default());
    let spawn = |blocks: Option<Gate>| {
        let (guard, polls) = (drops.on_drop(), polls.clone());
        cluster.spawn(poll_fn(move |_| {
            let _held = &guard;
            polls.add();
            blocks.iter().for_each(Gate::block);
            Poll::<()>::Pending
        }))
    };
    let gate = Gate::default();
    let (parked, running) = (spawn(None), spawn(Some(gate.clone())));
    gate.until_arrived(1);
    let tasks = [parked, running, spawn(None)];
    tasks.iter().chain(&tasks).for_each(|task| task.abort());
    gate.open();
    for task in tasks {
        assert!(result_of(task).unwrap_err().is_cancelled());
    }
    assert_eq!((polls.get(), drops.get()), (2, 3));
    let last = cluster.shutdown();
    assert_eq!((get(&last, "tasks.runs"), get(&last, "tasks.cancelled")), (2, 3));
}

#[test]
fn abort_after_the_end_changes_nothing() {
    let cluster = cluster(1);
    let task = cluster.spawn(async {
        sparktop::yield_now().await;
        7
    });
    until("it has ended", || task.is_finished());
    // This one takes over the first one's place in the registry.
    let gate = Gate::default();
    let bystander = cluster.spawn(gate.wait());
    gate.until_arrived(1);
    task.abort();
    gate.open();
    assert_eq!(result_of(task).unwrap(), 7);
    assert!(result_of(bystander).is_ok());
}

#[test]
fn abort_races_with_the_first_poll() {
    let cluster = cluster(2);
    for _ in 0..5000 {
        let task = cluster.spawn(pending::<()>());
        task.abort();
        assert!(result_of(task).unwrap_err().is_cancelled());
    }
}

#[test]
fn every_mix_of_panics_and_endings_is_reported_and_the_processor_goes_on() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum End {
        Value,
        Panic,
        Abort,
        Shutdown,
    }

    for end in [End::Value, End::Panic, End::Abort, End::Shutdown] {
        for drop_panics in [false, true] {
            let (cluster, drops, polls) = (cluster(1), Tally::default(), Tally::default());
            let held = (
                drops.on_drop(),
                OnDrop(move || {
                    if drop_panics {
                        fail("drop")
                    }
                }),
            );
            let polled = polls.clone();
            let task = cluster.spawn(poll_fn(move |_| {
                let _held = &held;
                polled.add();
                match end {
                    End::Value => Poll::Ready(7),
                    End::Panic => fail("poll"),
                    End::Abort | End::Shutdown => Poll::Pending,
                }
            }));
            until("it has been polled", || polls.get() == 1);
            if end == End::Abort {
                task.abort();
            }
            assert_eq!(result_of(cluster.spawn(async { 1 })).unwrap(), 1);
            let last = cluster.shutdown();

            let (report, counter) = match (end, drop_panics) {
                (End::Panic, _) => ("the task panicked: poll", "tasks.panicked"),
                (_, true) => ("the task panicked: drop", "tasks.panicked"),
                (End::Value, false) => ("7", "tasks.completed"),
                (_, false) => ("the task was cancelled", "tasks.cancelled"),
            };
            let result =
                result_of(task).map_or_else(|error| error.to_string(), |it| it.to_string());
            assert_eq!(result, report, "{end:?}, {drop_panics}");
            assert_eq!(get(&last, counter), 1 + u64::from(counter == "tasks.completed"));
            assert_eq!((drops.get(), get(&last, "tasks.alive")), (1, 0));
        }
    }
}

#[test]
fn a_panic_in_dropping_an_unwanted_result_harms_nobody() {
    let cluster = cluster(1);
    let gate = Gate::holding(&cluster, 1);
    let bomb = || OnDrop(|| fail("result"));
    drop(cluster.spawn(async move { bomb() }));
    drop(cluster.spawn(async move { std::panic::resume_unwind(Box::new(bomb())) }));
    let uncollected = cluster.spawn(async move { bomb() });
    gate.open();
    until("the last has ended", || uncollected.is_finished());
    drop(uncollected);
    assert_eq!(result_of(cluster.spawn(async { 1 })).unwrap(), 1);
}

#[test]
fn a_panic_payload_comes_back_whole() {
    let cluster = cluster(1);
    let error = result_of(cluster.spawn(async { std::panic::resume_unwind(Box::new(42_u8)) }));
    assert_eq!(error.unwrap_err().into_panic().downcast_ref(), Some(&42_u8));
}

#[test]
fn misuse_panics_with_advice() {
    let outside = catch_unwind(|| sparktop::spawn(async {})).unwrap_err();
    assert!(outside.downcast_ref::<String>().unwrap().contains("Handle::spawn"));

    let (first, second) = (Arc::new(cluster(1)), cluster(1));
    let own = Arc::clone(&first);
    // Another cluster's `block_on` is allowed there, and does not hide whose thread this is.
    let nested = first.spawn(async move { second.block_on(async { own.block_on(async {}) }) });
    assert!(result_of(nested).unwrap_err().to_string().contains("own processors"));
}

#[test]
fn block_on_is_no_task_and_leaves_no_context_behind() {
    let cluster = cluster(1);
    let local = std::rc::Rc::new(5);
    let value = cluster.block_on(sparktop::label(
        "main",
        sparktop::no_preempt(async {
            sparktop::yield_now().await;
            sparktop::checkpoint().await;
            *local
        }),
    ));
    assert_eq!(value, 5);
    assert!(catch_unwind(AssertUnwindSafe(|| cluster.block_on(async { fail("main") }))).is_err());
    assert!(catch_unwind(|| sparktop::spawn(async {})).is_err());
    let last = cluster.shutdown();
    assert_eq!((get(&last, "tasks.spawned"), get(&last, "tasks.runs")), (0, 0));
}
