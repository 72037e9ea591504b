//! No ready task is stranded or starved. These clusters have no stand-ins to come to the rescue.

use std::sync::mpsc;

use sparktop::Cluster;

use crate::common::*;

fn spawn_yielders(cluster: &Cluster, tasks: usize) {
    cluster.spawn(async move {
        for _ in 0..tasks {
            sparktop::spawn(async {
                loop {
                    sparktop::yield_now().await;
                }
            });
        }
    });
}

/// Two tasks that wake each other without end.
fn spawn_pair(cluster: &Cluster) {
    let ((ping, pings), (pong, pongs)) = (async_channel::bounded(1), async_channel::bounded(1));
    cluster
        .spawn(async move { while pings.recv().await.is_ok() && pong.send(()).await.is_ok() {} });
    cluster
        .spawn(async move { while ping.send(()).await.is_ok() && pongs.recv().await.is_ok() {} });
}

#[test]
fn a_task_woken_by_one_that_then_blocks_runs_elsewhere() {
    let cluster = cluster(2);
    for _ in 0..300 {
        let (wake_b, b_has_run) = (Gate::default(), Gate::default());
        let (wait, release_a) = (wake_b.wait(), b_has_run.clone());
        cluster.spawn(async move {
            wait.await;
            release_a.open();
        });
        wake_b.until_arrived(1);
        let a = cluster.spawn(async move {
            wake_b.open();
            b_has_run.block();
        });
        result_of(a).unwrap();
    }
}

/// In a run of quick wakes the other processor only backs off, and lone pushes do not wake it.
#[test]
fn the_same_holds_in_the_middle_of_a_ping_pong() {
    let (cluster, turns, rescued) = (cluster(2), Tally::default(), Tally::default());
    let ((ping, pings), (pong, pongs)) = (async_channel::bounded(1), async_channel::bounded(1));
    let (b_turns, a_rescued) = (turns.clone(), rescued.clone());
    cluster.spawn(async move {
        while pings.recv().await.is_ok() {
            b_turns.add();
            let _ = pong.send(()).await;
        }
    });
    let a = cluster.spawn(async move {
        for turn in 1..=100_000 {
            ping.send(()).await.unwrap();
            if turn % 2000 == 0 {
                until("B has run", || turns.get() == turn);
                a_rescued.add();
            }
            pongs.recv().await.unwrap();
        }
    });
    result_of(a).unwrap();
    assert_eq!(rescued.get(), 50);
}

#[test]
fn busy_tasks_starve_neither_a_queued_task_nor_one_from_outside() {
    // 3,000 tasks overflow a processor's ring.
    let loads: [fn(&Cluster); 3] =
        [|it| spawn_yielders(it, 1), |it| spawn_yielders(it, 3000), spawn_pair];
    for processors in [1, 2] {
        for load in loads {
            let cluster = cluster(processors);
            (0..processors).for_each(|_| load(&cluster));
            frame_when(&cluster, "the load is running", |frame| get(frame, "tasks.runs") > 10_000);
            for _ in 0..20 {
                let from_outside = cluster.spawn(async { sparktop::spawn(async { 7 }).await });
                assert_eq!(result_of(from_outside).unwrap().unwrap(), 7);
            }
        }
    }
}

#[test]
fn a_busy_processor_helps_the_queue_of_a_blocked_one() {
    let cluster = cluster(2);
    let (fill, done) = (Gate::default(), Gate::default());
    let (sender, finished) = mpsc::channel();
    let blocker = cluster.spawn({
        let (fill, done) = (fill.clone(), done.clone());
        async move {
            fill.block();
            for sender in vec![sender; 3000] {
                sparktop::spawn(async move { sender.send(()).unwrap() });
            }
            done.block();
        }
    });
    fill.until_arrived(1);
    // The other processor now never runs out of work, so it never steals.
    spawn_yielders(&cluster, 10);
    let before = frame_when(&cluster, "it is busy", |frame| get(frame, "tasks.runs") > 1000);
    fill.open();
    (0..3000).for_each(|_| finished.recv_timeout(PATIENCE).unwrap());
    let after = cluster.snapshot();
    done.open();
    result_of(blocker).unwrap();

    let gained = |name| get(&after, name) - get(&before, name);
    assert_eq!(gained("pop.help.success") + gained("pop.moved"), 3000);
    assert_eq!(gained("pop.steal.success") + gained("pop.search.success"), 0);
}
