//! The preemption flag, roll-forwards and stand-ins.

use std::thread;
use std::time::Duration;

use async_io::Timer;
use sparktop::{Cluster, checkpoint, no_preempt};

use crate::common::*;

const SLICE: Duration = Duration::from_millis(2);

fn without_stand_ins() -> Cluster {
    builder(1).time_slice(SLICE).max_stand_ins(0).build().unwrap()
}

async fn checkpoints_until(gate: Gate) {
    while !gate.is_open() {
        checkpoint().await;
    }
}

fn rolled_forward(cluster: &Cluster, ticks: u64) -> sparktop::Frame {
    frame_when(cluster, "ticks are rolled forward", |it| get(it, "preempt.rollforward") >= ticks)
}

#[test]
fn a_heartbeat_goes_on_beside_a_spinner_and_a_sleeper_and_the_stand_ins_retire() {
    let cluster = builder(2).build().unwrap();
    let (release, holding) = (Gate::default(), Tally::default());
    let holds: [fn(); 2] = [std::hint::spin_loop, || thread::sleep(Duration::from_millis(20))];
    let hogs = holds.map(|hold| {
        let (release, holding) = (release.clone(), holding.clone());
        cluster.spawn(async move {
            holding.add();
            while !release.is_open() {
                hold();
            }
        })
    });
    until("both hogs are running", || holding.get() == 2);
    let heartbeat = cluster.spawn(async {
        for _ in 0..20 {
            Timer::after(Duration::from_millis(5)).await;
        }
    });
    result_of(heartbeat).unwrap();
    let held = cluster.snapshot();
    assert!(get(&held, "preempt.handoff") >= 1);
    assert!(json(&held)["outside"]["tasks.runs"].as_u64().unwrap() >= 1);

    release.open();
    hogs.into_iter().for_each(|hog| result_of(hog).unwrap());
    frame_when(&cluster, "the stand-ins have retired", |it| get(it, "preempt.stand_ins") == 0);
}

#[test]
fn a_checkpoint_yields_once_the_slice_is_over() {
    let (cluster, gate) = (without_stand_ins(), Gate::default());
    let task = cluster.spawn(async move {
        let opener = gate.clone();
        sparktop::spawn(async move { opener.open() });
        checkpoints_until(gate).await;
    });
    result_of(task).unwrap();
    let last = cluster.shutdown();
    assert!(get(&last, "preempt.yield") >= 1);
    assert_eq!(get(&last, "tasks.runs"), 2 + get(&last, "preempt.yield"));
}

#[test]
fn a_checkpoint_does_not_yield_within_the_slice() {
    let cluster = builder(1).time_slice(Duration::from_secs(3600)).build().unwrap();
    let task = cluster.spawn(async {
        for _ in 0..100_000 {
            checkpoint().await;
        }
    });
    result_of(task).unwrap();
    assert_eq!(get(&cluster.shutdown(), "tasks.runs"), 1);
}

#[test]
fn no_preempt_rolls_forward_and_the_next_checkpoint_outside_yields() {
    let (cluster, gate) = (without_stand_ins(), Gate::default());
    let inside = checkpoints_until(gate.clone());
    let task = cluster.spawn(async {
        no_preempt(async {
            no_preempt(async {}).await;
            inside.await;
        })
        .await;
        checkpoint().await;
    });
    assert_eq!(get(&rolled_forward(&cluster, 3), "preempt.yield"), 0);
    gate.open();
    result_of(task).unwrap();
    assert_eq!(get(&cluster.shutdown(), "preempt.yield"), 1);
}

#[test]
fn no_preempt_does_not_leak_to_other_tasks_when_it_parks_or_panics() {
    let cluster = without_stand_ins();
    cluster.spawn(no_preempt(std::future::pending::<()>()));
    cluster.spawn(no_preempt(async { std::panic::resume_unwind(Box::new(())) }));
    cluster.spawn(checkpoints_until(Gate::default()));
    frame_when(&cluster, "the third task yields", |frame| get(frame, "preempt.yield") > 0);
}

#[test]
fn no_stand_in_starts_while_no_task_waits() {
    let cluster = builder(1).time_slice(SLICE).build().unwrap();
    let gate = Gate::default();
    let release = gate.clone();
    cluster.spawn(async move { gate.block() });
    assert_eq!(get(&rolled_forward(&cluster, 10), "preempt.handoff"), 0);
    release.open();
}

#[test]
fn stand_ins_are_capped_and_their_tasks_show_in_the_sites() {
    let cluster = builder(1).time_slice(SLICE).max_stand_ins(3).build().unwrap();
    let first = Gate::holding(&cluster, 1);
    let gate = Gate::default();
    let tasks =
        Vec::from_iter(vec![gate.clone(); 6].into_iter().map(|gate| {
            cluster.spawn(sparktop::label("on a stand-in", async move { gate.block() }))
        }));
    gate.until_arrived(3);
    let so_far = get(&cluster.snapshot(), "preempt.rollforward");
    let frame = rolled_forward(&cluster, so_far + 40);
    let figures = ["preempt.handoff", "preempt.stand_ins", "tasks.ready"].map(|it| get(&frame, it));
    assert_eq!(figures, [3, 3, 3]);
    let sites = json(&frame)["sites"].take();
    let site = sites.as_array().unwrap().iter().find(|site| site["site"] == "on a stand-in");
    assert!(site.unwrap()["longest_run_ns"].as_u64().unwrap() > 0);

    gate.open();
    tasks.into_iter().for_each(|task| result_of(task).unwrap());
    // The processor is still held, but with nothing to do they are not needed.
    frame_when(&cluster, "they have retired", |frame| get(frame, "preempt.stand_ins") == 0);
    first.open();
}

#[test]
fn a_busy_stand_in_retires_once_a_processor_is_free() {
    let cluster = builder(1).time_slice(SLICE).build().unwrap();
    let gate = Gate::holding(&cluster, 1);
    cluster.spawn(async {
        loop {
            sparktop::yield_now().await;
        }
    });
    frame_when(&cluster, "a stand-in works", |frame| get(frame, "tasks.runs") > 100);
    gate.open();
    frame_when(&cluster, "it has retired", |frame| get(frame, "preempt.stand_ins") == 0);
}

#[test]
fn the_tick_starts_again_after_every_processor_has_halted() {
    let cluster = builder(2).time_slice(SLICE).tally_interval(Duration::from_secs(3600));
    let cluster = cluster.build().unwrap();
    for round in 1..=20 {
        let gate = Gate::holding(&cluster, 1);
        rolled_forward(&cluster, get(&cluster.snapshot(), "preempt.rollforward") + 1);
        gate.open();
        // Pauses of all lengths around a slice, so that the timer is caught in every state.
        thread::sleep(SLICE * round / 5);
    }
}
