//! Sleeps, timeouts and intervals.

use std::future::pending;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, poll_once};
use sparktop::Frame;
use sparktop::time::{MissedTickBehavior, interval_at, sleep, sleep_until, timeout};

use crate::common::{
    Gate, Tally, builder, cluster, finishes, frame_when, get, json, result_of, until,
};

const MS: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_hours(1);

fn books(frame: &Frame) -> [u64; 4] {
    ["set", "fired", "cancelled", "pending"].map(|it| get(frame, &format!("timers.{it}")))
}

#[test]
fn no_timer_is_early_and_each_is_counted_once() {
    let cluster = cluster(3);
    let sleepers = Vec::from_iter((0..500).map(|number| {
        cluster.spawn(async move {
            let due = Instant::now() + MS * (number % 20);
            timeout(HOUR, sleep_until(due)).await.unwrap();
            assert!(Instant::now() >= due);
            assert!(timeout(MS, sleep(Duration::MAX)).await.is_err());
        })
    }));
    sleepers.into_iter().for_each(|task| result_of(task).unwrap());
    (0..7).for_each(|_| drop(cluster.spawn(sleep(HOUR))));
    let frame = frame_when(&cluster, "the last are set", |it| get(it, "timers.set") == 2007);
    assert_eq!(books(&frame)[..3], [2007, 1000, 1000]);
    assert_eq!(json(&frame)["latency"]["timer_late"]["count"], 1000);
    frame_when(&cluster, "they are pending", |it| get(it, "timers.pending") == 7);
    assert_eq!(books(&cluster.shutdown()), [2007, 1000, 1007, 0]);
}

#[test]
fn a_future_that_is_ready_beats_its_timeout_and_sets_no_timer() {
    let cluster = cluster(1);
    assert_eq!(cluster.block_on(timeout(Duration::ZERO, async { 7 })), Ok(7));
    assert_eq!(books(&cluster.snapshot()), [0; 4]);
    let late = cluster.block_on(timeout(Duration::ZERO, pending::<()>())).unwrap_err();
    assert_eq!(std::io::Error::from(late).kind(), std::io::ErrorKind::TimedOut);
}

#[test]
fn an_earlier_timer_or_a_reset_wakes_a_cluster_that_sleeps_for_a_later_one() {
    finishes("the short sleeps", || {
        let cluster = cluster(2);
        cluster.spawn(sleep(HOUR));
        cluster.block_on(async {
            let mut timer = pin!(sleep(HOUR));
            for _ in 0..50 {
                assert!(poll_once(&mut timer).await.is_none() && !timer.is_elapsed());
                timer.as_mut().reset(Instant::now() + MS / 10);
                timer.as_mut().await;
                timer.as_mut().reset(Instant::now() + HOUR);
            }
        });
    });
}

#[test]
fn each_way_to_miss_ticks_has_its_next_tick() {
    let (cluster, period) = (cluster(1), 1000 * MS);
    let start = Instant::now() - period * 5 / 2;
    let second_tick = |missed| {
        let mut ticks = interval_at(start, period);
        ticks.set_missed_tick_behavior(missed);
        cluster.spawn(async move {
            assert_eq!(ticks.tick().await, start);
            ticks.tick().await - start
        })
    };
    let [burst, skip, delay] =
        [MissedTickBehavior::Burst, MissedTickBehavior::Skip, MissedTickBehavior::Delay]
            .map(second_tick)
            .map(|it| result_of(it).unwrap());
    assert_eq!((burst, skip.subsec_nanos()), (period, 0));
    assert!(skip >= 3 * period && delay >= period * 7 / 2, "{skip:?} {delay:?}");
}

#[test]
fn a_task_that_a_timer_woke_and_that_blocks_delays_no_other_timer() {
    // Without stand-ins, so that only the other processor can serve them.
    let cluster = cluster(2);
    for _ in 0..30 {
        let gate = Gate::default();
        let (held, opener) = (gate.clone(), gate.clone());
        let blocker = cluster.spawn(async move {
            sleep(MS).await;
            // The timer that will free it is one of its own processor's.
            let mut later = sleep(2 * MS);
            assert!(poll_once(&mut later).await.is_none());
            sparktop::spawn(async move {
                later.await;
                opener.open();
            });
            held.block();
        });
        result_of(blocker).unwrap();
    }
}

#[test]
fn timers_fire_among_tasks_that_never_stop() {
    let cluster = cluster(1);
    cluster.spawn(async {
        loop {
            sparktop::yield_now().await;
        }
    });
    result_of(cluster.spawn(sleep(MS))).unwrap();
}

#[test]
fn with_every_processor_held_and_more_blockers_queued_stand_ins_serve_timers() {
    let (cluster, ticks) = (builder(2).build().unwrap(), Tally::default());
    let counted = ticks.clone();
    cluster.spawn(async move {
        loop {
            sleep(MS).await;
            counted.add();
        }
    });
    let gate = Gate::holding(&cluster, 10);
    let before = ticks.get();
    until("timers fire", || ticks.get() > before + 10);
    gate.open();
    frame_when(&cluster, "the stand-ins have retired", |it| get(it, "preempt.stand_ins") == 0);
    let before = ticks.get();
    until("timers still fire", || ticks.get() > before + 10);
}

#[test]
fn a_timer_goes_on_in_another_cluster_and_says_so_where_there_is_none() {
    let (first, second) = (cluster(1), cluster(1));
    let set = |time| {
        let mut timer = sleep(time);
        assert!(first.block_on(poll_once(&mut timer)).is_none());
        timer
    };
    let (mut moved, orphan) = (set(HOUR), set(HOUR));
    block_on(set(MS));
    assert_eq!(books(&first.shutdown()), [3, 1, 2, 0]);
    assert!(second.block_on(poll_once(&mut moved)).is_none());
    Pin::new(&mut moved).reset(Instant::now());
    result_of(second.spawn(moved)).unwrap();
    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| block_on(orphan))).unwrap_err();
    assert!(panic.downcast_ref::<&str>().unwrap().contains("outside a running cluster"));
}
