//! What a whole trace holds.

use std::time::Duration;

use sparktop::{BuildError, Thunk};

use crate::child::{in_child, stderr_of};
use crate::common::*;
use crate::log::{Event, Log};
use crate::{busy_tasks, traced};

fn labelled<'a>(log: &'a Log, text: &'a str) -> impl Iterator<Item = &'a Event> {
    log.of(44).filter(move |label| String::from_utf8_lossy(&label.payload[4..]).contains(text))
}

#[test]
fn the_events_of_tasks_agree_with_the_counters() {
    let (log, last) = traced(builder(3), |cluster| {
        busy_tasks(cluster, 4000);
        let never = Gate::default();
        drop(cluster.spawn(sparktop::label("GET /", never.wait())));
        never.until_arrived(1);
        result_of(cluster.spawn(async { fail("on purpose") })).unwrap_err();
    });
    for (id, counter) in [(0, "spawned"), (1, "runs"), (4, "migrations"), (406, "cancelled")] {
        assert_eq!(log.count(id), get(&last, &format!("tasks.{counter}")), "{counter}");
    }
    let stops = |status| log.of(2).filter(|stop| stop.number(4, 2) == status).count() as u64;
    assert_eq!(stops(5), get(&last, "tasks.completed") + get(&last, "tasks.panicked"));
    assert!(stops(3) + log.count(3) >= 4000 && stops(7) > 0 && log.count(8) > 0);
    assert_eq!(labelled(&log, "tests/tracing/").count() as u64, log.count(0));
    assert!(labelled(&log, "GET /").next().is_some());
    // Each of the 4,009 was awaited, whether or not that had to wait.
    assert_eq!((log.count(408), log.count(403)), (4009, log.count(404)));
    assert_eq!(log.of(32).next().unwrap().number(4, 4), u64::from(std::process::id()));
    assert_eq!((log.count(31), log.count(45), log.count(46)), (0, 3, 3));
}

#[test]
fn tiny_joins_are_folded_and_every_join_is_accounted_for() {
    let (log, last) = traced(builder(2), |cluster| assert_eq!(cluster.install(|| fib(24)), 46_368));
    let folded: u64 = log.of(412).map(|fold| fold.number(4, 4)).sum();
    assert_eq!([folded + log.count(409), get(&last, "sparks.created")], [75_024; 2]);
    assert!(folded > log.count(409) && log.count(409) == log.count(411));
    for fold in log.of(412) {
        let [elapsed, work, span] = [8, 12, 16].map(|at| fold.number(at, 4));
        assert!(span <= work && work <= elapsed, "{fold:?}");
    }
    assert_eq!([log.count(15), log.count(39)], [get(&last, "sparks.stolen"); 2]);
}

#[test]
fn a_stolen_half_is_a_thread_that_its_join_names_also_when_nested() {
    let (log, _) = traced(builder(2), |cluster| {
        cluster.install(|| stolen(|| (), || stolen(|| (), || ())));
    });
    let mut thieves = Vec::from_iter(log.of(411).map(Event::thread));
    let mut spark_threads = Vec::from_iter(log.of(15).map(Event::thread));
    [&mut thieves, &mut spark_threads].into_iter().for_each(|threads| threads.sort());
    assert_eq!((thieves.len(), thieves), (2, spark_threads));
    assert!(log.of(2).any(|stop| stop.number(4, 2) == 8), "the owner helps while it waits");
    let install = log.of(407).next().unwrap().thread();
    assert_eq!(log.of(408).next().unwrap().thread(), install);
}

#[test]
fn a_join_that_nobody_steals_has_the_length_of_each_half() {
    let (log, _) = traced(builder(1), |cluster| {
        let spin = |ms| move || spin_for(Duration::from_millis(ms));
        cluster.install(|| sparktop::join(spin(2), spin(5)));
    });
    let [fork, middle, end] = [409, 410, 411].map(|id| log.of(id).next().unwrap().time);
    assert!(middle - fork > 1_990_000 && end - middle > 4_990_000);
    let site = log.of(402).next().unwrap();
    assert!(String::from_utf8_lossy(&site.payload).contains("contents.rs:"));
    assert_eq!(log.of(409).next().unwrap().thread(), site.thread());
}

#[test]
fn a_thunk_is_followed_from_its_spark_to_where_it_is_needed() {
    let (log, last) = traced(builder(2), |cluster| {
        cluster.install(|| {
            let started = Gate::default();
            let thunk = Thunk::new({
                let started = started.clone();
                move || started.open()
            });
            thunk.spark();
            started.block();
            (0..100).for_each(|_| *thunk.force());
            thunk.spark();
        });
    });
    let thunk = log.of(413).next().unwrap().thread();
    let ids = log.events.iter().filter(|it| (413..=416).contains(&it.id) && it.thread() == thunk);
    assert_eq!(Vec::from_iter(ids.map(|event| event.id)), [413, 414, 415, 416, 413]);
    assert_eq!([35, 39, 36].map(|id| log.count(id)), [1; 3], "{last}");
}

#[test]
fn a_panic_in_a_join_can_be_caught_even_if_the_other_half_panics_when_dropped() {
    let (log, _) = traced(builder(1), |cluster| {
        let bomb = OnDrop(|| fail("in a drop"));
        let both = || sparktop::join(|| fail("in a half"), move || drop(bomb));
        let caught = cluster.install(|| std::panic::catch_unwind(both).unwrap_err());
        assert_eq!(caught.downcast_ref(), Some(&"in a half"));
    });
    assert_eq!([409, 41, 411].map(|id| log.count(id)), [1; 3]);
}

#[test]
fn each_half_of_a_join_is_seen_to_need_a_thunk() {
    let (log, _) = traced(builder(1), |cluster| {
        let thunk = Thunk::new(|| 1);
        cluster.install(|| sparktop::join(|| *thunk.force(), || *thunk.force()));
    });
    assert_eq!(log.count(416), 2);
}

#[test]
fn a_stand_in_is_a_capability_of_its_own() {
    let (log, _) = traced(builder(1), |cluster| {
        let gate = Gate::default();
        let held = cluster.spawn({
            let gate = gate.clone();
            async move { gate.block() }
        });
        result_of(cluster.spawn(async move { gate.open() })).unwrap();
        result_of(held).unwrap();
    });
    assert!(log.of(1).any(|run| run.capability == 1));
    assert!([45, 46].iter().all(|&id| log.of(id).any(|event| event.number(0, 2) == 1)));
}

#[test]
fn the_variable_names_a_file_that_is_whole_after_exit_and_never_overwritten() {
    let mut command = in_child(|| {
        let _first = builder(1).name("a/b").build().unwrap();
        let _second = builder(1).name("a/b").build().unwrap();
        busy_tasks(&_first, 80);
        std::process::exit(0);
    });
    let folder = tempfile::tempdir().unwrap();
    let said = stderr_of(command.env("SPARKTOP_TRACE", folder.path().join("%n-%p.eventlog")));
    assert!(said.contains("exists") && said.contains("untraced"), "{said}");
    let [file] =
        &Vec::from_iter(folder.path().read_dir().unwrap().map(|it| it.unwrap().path()))[..]
    else {
        panic!("one file");
    };
    let log = Log::read(file);
    log.validate();
    assert!(file.ends_with(format!("a_b-{}.eventlog", log.of(32).next().unwrap().number(4, 4))));
    assert_eq!((log.has_end, log.count(0)), (true, 88));

    let before = std::fs::read(file).unwrap();
    assert!(matches!(builder(1).trace(file).build(), Err(BuildError::Trace { .. })));
    assert_eq!(std::fs::read(file).unwrap(), before);
}
