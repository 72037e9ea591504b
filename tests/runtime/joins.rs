//! `join` and `install`.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use sparktop::internal::next_join_is_unfenced;
use sparktop::{Cluster, Thunk, join};

use crate::common::*;
use crate::laws::assert_balanced;

/// Joins so densely that the next join makes no fences. That takes Linux's `membarrier`.
fn reach_unfenced_path() {
    until("joins are unfenced", || {
        fib(16);
        next_join_is_unfenced() || !cfg!(target_os = "linux")
    });
}

#[test]
fn every_call_is_one_spark_on_any_number_of_processors() {
    for processors in [1, 2, 7, 256] {
        let cluster = cluster(processors);
        assert_eq!(cluster.install(|| fib(25)), 75_025);
        let last = cluster.shutdown();
        assert_balanced(&last);
        assert_eq!(get(&last, "sparks.created"), 121_392);
        assert_eq!(get(&last, "sparks.inlined") + get(&last, "sparks.stolen"), 121_392);
        assert_eq!((get(&last, "tasks.spawned"), get(&last, "tasks.runs")), (0, 0));
    }
}

#[test]
fn halves_borrow_mutably_wherever_the_join_is() {
    let fill = || {
        let mut numbers = [0; 2];
        let (left, right) = numbers.split_at_mut(1);
        join(|| left[0] = 1, || right[0] = 2);
        numbers
    };
    let cluster = cluster(2);
    assert_eq!(fill(), [1, 2]);
    assert_eq!(get(&cluster.snapshot(), "sparks.created"), 0);
    assert_eq!(cluster.install(fill), [1, 2]);
    assert_eq!(cluster.block_on(async { fill() }), [1, 2]);
    assert_eq!(result_of(cluster.spawn(async move { fill() })).unwrap(), [1, 2]);
    assert_eq!(get(&cluster.shutdown(), "sparks.created"), 3);
}

#[test]
fn a_half_is_stolen_with_no_help_from_its_blocked_owner() {
    let cluster = cluster(2);
    for round in 0..300 {
        cluster.install(|| {
            if round % 2 == 0 {
                reach_unfenced_path();
            }
            spin_for(Duration::from_micros(round % 60));
            stolen(|| {}, || {});
        });
    }
    let last = json(&cluster.shutdown());
    let thefts = |thief: usize| {
        last["processors"][thief]["sparks_stolen_from"][(1 - thief).to_string()].as_u64()
    };
    assert_eq!(thefts(0).unwrap_or(0) + thefts(1).unwrap_or(0), last["total"]["sparks.stolen"]);
    assert!(last["total"]["sparks.stolen"].as_u64() >= Some(300));
}

#[test]
fn a_full_pool_drops_the_spark_and_the_result_stands() {
    fn nest(depth: u32, innermost: &(impl Fn() + Sync)) -> u32 {
        if depth == 0 {
            innermost();
            return 0;
        }
        let (inner, one) = join(|| nest(depth - 1, innermost), || 1);
        inner + one
    }

    let cluster = builder(1).spark_pool(4).build().unwrap();
    let pool_is_full = || assert_eq!(get(&cluster.snapshot(), "sparks.remaining"), 4);
    assert_eq!(cluster.install(|| nest(10, &pool_is_full)), 10);
    let (mut rounds, mut unfenced) = (0, 0);
    cluster.install(|| {
        until("the pool has filled up during unfenced joins", || {
            for _ in 0..5000 {
                // A full pool ends the unfenced path, and a join that fits opens it again.
                join(|| {}, || {});
                unfenced += u32::from(next_join_is_unfenced());
                assert_eq!(nest(6, &|| {}), 6);
            }
            rounds += 5000;
            unfenced >= 1000 || !cfg!(target_os = "linux")
        });
    });
    let last = cluster.shutdown();
    assert_eq!(get(&last, "sparks.created"), 4 + 5 * rounds);
    assert_eq!(get(&last, "sparks.overflowed"), 6 + 2 * rounds);
}

#[test]
fn a_panic_waits_for_the_stolen_half_and_the_first_half_s_wins() {
    let cluster = cluster(2);
    for (a_fails, b_fails, expected) in [(true, false, "a"), (false, true, "b"), (true, true, "a")]
    {
        let b_ended = Tally::default();
        let waits_before = get(&cluster.snapshot(), "sparks.waits");
        let a = || {
            if a_fails {
                fail("a")
            }
        };
        let b = || {
            frame_when(&cluster, "the owner waits", |it| get(it, "sparks.waits") > waits_before);
            b_ended.add();
            if b_fails {
                fail("b")
            }
        };
        let payload =
            catch_unwind(AssertUnwindSafe(|| cluster.install(|| stolen(a, b)))).unwrap_err();
        assert_eq!((payload.downcast_ref(), b_ended.get()), (Some(&expected), 1));
    }
    assert_eq!(cluster.install(|| fib(10)), 55);
    assert_balanced(&cluster.shutdown());
}

#[test]
fn a_panic_prunes_the_half_that_nobody_stole() {
    let (cluster, drops) = (cluster(1), Tally::default());
    let guard = drops.on_drop();
    let never_started = move || {
        let _held = guard;
        unreachable!()
    };
    let result =
        catch_unwind(AssertUnwindSafe(|| cluster.install(|| join(|| fail("a"), never_started))));
    assert_eq!((result.map(drop).unwrap_err().downcast_ref(), drops.get()), (Some(&"a"), 1));
    let last = cluster.shutdown();
    assert_eq!(["sparks.pruned", "sparks.inlined"].map(|name| get(&last, name)), [1, 0]);
}

#[test]
fn a_waiting_join_helps_with_the_halves_inside_its_stolen_half() {
    let cluster = cluster(2);
    let (owner, helper) = cluster.install(|| {
        let (owner, (_, helper)) = stolen(
            || thread::current().id(),
            || {
                // The owner is asleep by the time that there is something to help with.
                frame_when(&cluster, "the owner naps", |it| {
                    doing(it).contains(&"wait halted".into())
                });
                stolen(|| {}, || thread::current().id())
            },
        );
        (owner, helper)
    });
    assert_eq!(owner, helper);
}

/// Each processor's `doing` and `state`.
fn doing(frame: &sparktop::Frame) -> Vec<String> {
    let words =
        |it: &serde_json::Value| format!("{} {}", it["doing"], it["state"]).replace('"', "");
    json(frame)["processors"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn a_waiting_join_runs_no_task_thunk_or_unrelated_half_and_is_not_busy() {
    let cluster = cluster(3);
    let (release, intruders) = (Gate::default(), Tally::default());
    let intrude = || {
        let intruders = intruders.clone();
        move || intruders.add()
    };
    thread::scope(|scope| {
        scope.spawn(|| cluster.install(|| stolen(|| {}, || release.block())));
        release.until_arrived(1);
        // The third processor offers one of each, and then blocks too.
        scope.spawn(|| {
            cluster.install(|| {
                let (thunk, in_task) = (Thunk::new(intrude()), intrude());
                thunk.spark();
                sparktop::spawn(async move { in_task() });
                join(|| release.block(), intrude());
            })
        });
        release.until_arrived(2);

        let start = frame_when(&cluster, "it waits", |it| {
            get(it, "sparks.waits") == 1 && get(it, "sparks.wait_ns") > 0
        });
        let waited = get(&start, "sparks.wait_ns");
        let end = frame_when(&cluster, "it has looked often", |it| {
            get(it, "sparks.wait_ns") > waited + 50_000_000
        });
        let intrusions = intruders.get();
        release.open();
        assert_eq!(
            (intrusions, get(&end, "sparks.remaining"), get(&end, "tasks.ready")),
            (0, 2, 1)
        );
        let waiter = doing(&end).iter().position(|it| it.starts_with("wait")).unwrap();
        let busy = |frame: &sparktop::Frame| frame.processors()[waiter].get("time.busy_ns");
        assert_eq!(busy(&start), busy(&end));
    });
}

#[test]
fn a_mutex_can_be_held_across_a_join() {
    fn locked_leaves(lock: &Mutex<u64>, leaves: u32) {
        if leaves == 1 {
            let mut total = lock.lock().unwrap();
            *total += fib(14);
        } else {
            join(|| locked_leaves(lock, leaves / 2), || locked_leaves(lock, leaves / 2));
        }
    }

    let (cluster, lock) = (cluster(4), Mutex::new(0));
    cluster.install(|| locked_leaves(&lock, 1024));
    assert_eq!(lock.into_inner().unwrap(), 1024 * 377);
}

#[test]
fn a_join_in_block_on_runs_in_place_when_every_processor_waits_for_its_caller() {
    let cluster = cluster(2);
    let gate = Gate::holding(&cluster, 2);
    assert_eq!(cluster.block_on(async { fib(10) }), 55);
    gate.open();
    assert_eq!(get(&cluster.shutdown(), "sparks.overflowed"), 88);
}

#[test]
fn install_runs_in_place_on_its_own_cluster_and_moves_from_another() {
    let (first, second) = (cluster(1), cluster(1));
    let here = || thread::current().id();
    let threads = first.install(|| {
        let through_block_on = second.block_on(async { first.install(|| (here(), fib(3))).0 });
        [here(), first.install(here), through_block_on, second.install(here)]
    });
    assert_eq!((HashSet::from(threads).len(), threads[0], threads[0]), (2, threads[1], threads[2]));
    assert_eq!([first, second].map(|it| get(&it.shutdown(), "sparks.created")), [2, 0]);
}

#[test]
fn installs_get_their_turn_among_tasks_that_never_run_out() {
    let cluster = builder(1).time_slice(Duration::from_secs(3600)).build().unwrap();
    cluster.spawn(async {
        loop {
            spin_for(Duration::from_millis(1));
            sparktop::yield_now().await;
        }
    });
    finishes("eight installs", move || {
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(cluster.install(|| fib(5)), 5));
            }
        });
    });
}

#[test]
fn an_install_that_comes_back_to_its_waiting_cluster_runs_there() {
    finishes("the nested installs", || {
        let [a, b, c] = [1, 1, 2].map(cluster);
        let here = || thread::current().id();
        let (outer, inner) = a.install(|| (here(), b.install(|| a.install(here))));
        assert_eq!(outer, inner);
        assert_eq!(a.install(|| b.install(|| a.install(|| b.install(|| fib(5))))), 5);
        // Through a stolen half, beside a pending one, and from inside a `block_on`.
        let through_c = || c.install(|| stolen(|| {}, || a.install(|| fib(6))).1);
        assert_eq!(a.install(|| join(through_c, || 1)), (8, 1));
        assert_eq!(a.install(|| c.block_on(async { b.install(|| a.install(here)) })), outer);
        [a, b, c].into_iter().for_each(|it| assert_balanced(&it.shutdown()));
    });
}

#[test]
fn a_worker_that_waits_for_another_cluster_runs_no_unrelated_install() {
    let (a, b, gate, lock) = (cluster(1), cluster(1), Gate::default(), Mutex::new(()));
    thread::scope(|scope| {
        scope.spawn(|| a.install(|| drop((lock.lock(), b.install(|| gate.block())))));
        gate.until_arrived(1);
        let unrelated = scope.spawn(|| a.install(|| lock.try_lock().is_ok()));
        // Each of these wakes the waiting worker.
        let other = cluster(1);
        (0..1000).for_each(|_| other.install(|| {}));
        gate.open();
        assert!(unrelated.join().unwrap());
    });
}

#[test]
fn an_install_that_every_processor_is_blocked_on_gets_a_stand_in() {
    let cluster = builder(1).time_slice(Duration::from_millis(1)).build().unwrap();
    let gate = Gate::holding(&cluster, 1);
    finishes("the install", move || {
        cluster.install(|| join(|| gate.open(), || {}));
        assert_balanced(&cluster.shutdown());
    });
}

#[test]
fn tasks_keep_their_heartbeat_during_a_computation_and_sparks_start_no_stand_in() {
    let cluster = builder(2).time_slice(Duration::from_millis(2)).build().unwrap();
    let done = Gate::default();
    let compute = || {
        while !done.is_open() {
            fib(15);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| cluster.install(|| stolen(compute, compute)));
        let held = frame_when(&cluster, "both are held", |frame| {
            frame.processors().iter().all(|it| it.get("preempt.rollforward") > Some(5))
        });
        let heartbeat = cluster.spawn(async {
            for _ in 0..10 {
                async_io::Timer::after(Duration::from_millis(5)).await;
            }
        });
        result_of(heartbeat).unwrap();
        done.open();
        assert_eq!(get(&held, "preempt.handoff"), 0);
        assert_eq!(
            HashSet::from_iter(doing(&held)),
            HashSet::from(["install running".into(), "spark running".to_owned()])
        );
    });
}

#[test]
fn shutdown_in_the_middle_of_joins_lets_them_finish_and_balances() {
    for _ in 0..20 {
        let (cluster, started) = (cluster(3), Tally::default());
        let tasks = [(); 2].map(|()| {
            let started = started.clone();
            cluster.spawn(async move { join(|| started.add(), || fib(22)).1 })
        });
        until("both have started", || started.get() == 2);
        assert_balanced(&cluster.shutdown());
        assert_eq!(tasks.map(|task| result_of(task).unwrap()), [17_711; 2]);
    }
}

#[test]
fn a_stuck_join_keeps_its_half_past_shutdown() {
    let cluster = builder(1).shutdown_timeout(Duration::ZERO).build().unwrap();
    let gate = Gate::default();
    let inside = gate.clone();
    let task = cluster.spawn(async move { join(|| inside.block(), || fib(10)).1 });
    gate.until_arrived(1);
    let last = cluster.shutdown();
    assert_eq!(["sparks.created", "sparks.remaining"].map(|name| get(&last, name)), [1, 1]);
    gate.open();
    assert_eq!(result_of(task).unwrap(), 55);
}

#[test]
fn a_stolen_half_can_end_its_own_cluster() {
    let cluster = builder(2).shutdown_timeout(Duration::from_millis(10)).build().unwrap();
    let (sender, own_cluster) = mpsc::channel::<Cluster>();
    let own_cluster = Arc::new(Mutex::new(own_cluster));
    let task = cluster.spawn(async move {
        stolen(|| fib(5), || drop(own_cluster.lock().unwrap().recv())).0 + fib(5)
    });
    sender.send(cluster).unwrap();
    assert_eq!(result_of(task).unwrap(), 10);
}
