//! Each counter moves when, and as much as, its event happens.

use std::time::Duration;

use crate::common::*;
use crate::laws::{assert_balanced, quiet_frame};

#[test]
fn a_known_program_gives_known_counts() {
    let cluster = cluster(1);
    let parent = cluster.spawn(async {
        for _ in 0..10 {
            let child = sparktop::spawn(async {
                for _ in 0..3 {
                    sparktop::yield_now().await;
                }
            });
            child.await.unwrap();
        }
    });
    result_of(parent).unwrap();
    let last = cluster.shutdown();
    for (name, expected) in [
        ("tasks.spawned", 11),
        ("tasks.runs", 51),
        ("tasks.migrations", 0),
        ("push.extern.attempt", 1),
        ("push.local.attempt", 50),
        ("push.local.success", 50),
        ("pop.local.success", 51),
        ("pop.steal.attempt", 0),
    ] {
        assert_eq!(get(&last, name), expected, "{name}");
    }
    assert_eq!(
        (last.get("no.such.counter"), json(&last)["outside"]["tasks.spawned"].as_u64()),
        (None, Some(1))
    );
}

#[test]
fn a_full_queue_fails_local_pushes_and_ready_counts_what_really_waits() {
    let (cluster, gate) = (cluster(1), Gate::default());
    let inside = gate.clone();
    cluster.spawn(async move {
        (0..5000).for_each(|_| drop(sparktop::spawn(async {})));
        inside.block();
    });
    gate.until_arrived(1);
    let frame = cluster.snapshot();
    gate.open();
    assert_balanced(&frame);
    assert_eq!(frame.processors()[0].get("tasks.ready"), Some(5000));
    let pushes = ["push.local.attempt", "push.local.success", "push.share.success"];
    assert_eq!(pushes.map(|name| get(&frame, name)), [5000, 1024, 3976]);
}

#[test]
fn a_theft_shows_in_the_matrix_and_as_a_migration() {
    let cluster = cluster(2);
    let (other_processor, done) = (Gate::holding(&cluster, 1), Gate::default());
    let (release, finish) = (other_processor.clone(), done.clone());
    let traveller = cluster.spawn(async move {
        // The blocker is ahead of us in this processor's queue, so only a thief can run us again.
        sparktop::spawn(async move {
            release.open();
            finish.block();
        });
        sparktop::yield_now().await;
    });
    result_of(traveller).unwrap();
    let frame = cluster.snapshot();
    done.open();
    assert_eq!(get(&frame, "tasks.migrations"), 1);
    let thief =
        frame.processors().iter().position(|it| it.get("tasks.migrations") == Some(1)).unwrap();
    let thefts = &json(&frame)["processors"][thief]["stolen_from"][(1 - thief).to_string()];
    assert!(thefts.as_u64() >= Some(1));
}

#[test]
fn waking_a_sleeping_processor_counts_one_wake_and_one_exit() {
    let cluster = cluster(1);
    let before = quiet_frame(&cluster);
    result_of(cluster.spawn(async {})).unwrap();
    let after = quiet_frame(&cluster);
    let gained = |name| get(&after, name) - get(&before, name);
    // The processor shows as halted just before it sleeps, so the waker may catch it early.
    assert_eq!(gained("sleep.wakes") + gained("sleep.early"), 1);
    assert_eq!((gained("sleep.exits"), gained("sleep.halts")), (gained("sleep.wakes"), 1));
}

#[test]
fn a_waker_can_find_a_processor_already_waking() {
    let cluster = cluster(2);
    let mut delay = (0..60).cycle().map(Duration::from_micros);
    until("each kind of wake has happened", || {
        for _ in 0..100 {
            spin_for(delay.next().unwrap());
            let tasks = [(); 3].map(|()| cluster.spawn(async {}));
            tasks.into_iter().for_each(|task| cluster.block_on(task).unwrap());
        }
        let frame = cluster.snapshot();
        ["sleep.wakes", "sleep.seen"].iter().all(|name| get(&frame, name) > 0)
    });
    assert_balanced(&quiet_frame(&cluster));
}

#[test]
fn a_poll_in_progress_counts_as_busy_time() {
    let cluster = cluster(1);
    let gate = Gate::holding(&cluster, 1);
    let before = cluster.snapshot();
    let busy = get(&before, "time.busy_ns");
    let after =
        frame_when(&cluster, "busy time grows", |it| get(it, "time.busy_ns") > busy + 5_000_000);
    gate.open();
    for name in ["time.search_ns", "time.halted_ns"] {
        assert_eq!(after.get(name), before.get(name), "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_view_is_that_of_the_processor_s_own_thread() {
    use rustix::time::{ClockId, clock_gettime};

    let cluster = cluster(1);
    let task = cluster.spawn(async {
        let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        while cpu() < Duration::from_millis(50) {}
        (0..20).for_each(|_| std::thread::sleep(Duration::from_micros(200)));
        (rustix::thread::gettid().as_raw_pid(), cpu().as_nanos() as u64)
    });
    let (tid, cpu_ns) = result_of(task).unwrap();
    let frame = frame_when(&cluster, "the kernel has it asleep", |frame| {
        let processor = &json(frame)["processors"][0];
        processor["state"] == "halted" && processor["os_state"] == "sleeping"
    });
    assert_eq!(json(&frame)["processors"][0]["tid"], tid);
    assert!((cpu_ns..2 * cpu_ns).contains(&get(&frame, "os.cpu_ns")));
    assert!(get(&frame, "os.switches.voluntary") >= 10);
    assert!(get(&cluster.shutdown(), "os.cpu_ns") >= get(&frame, "os.cpu_ns"));
}
