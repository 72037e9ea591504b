use crate::common::*;

#[test]
fn counters_begin_with_the_watch_and_what_tokio_lacks_is_absent() {
    let runtime = workers(2).build().unwrap();
    (0..100).for_each(|_| runtime.block_on(runtime.spawn(async {})).unwrap());
    let parks = || (0..2).map(|it| runtime.metrics().worker_park_count(it)).sum::<u64>();
    let earlier_parks = parks();
    let watch = sparktop::tokio::watch(runtime.handle()).unwrap();
    (0..7).for_each(|_| drop(runtime.spawn(std::future::pending::<()>())));
    let frame = until(&watch, |frame| {
        let [halts, exits] = ["sleep.halts", "sleep.exits"].map(|it| number(&frame["total"][it]));
        all_parked(frame) && halts == exits + 2 && frame["gauges"]["tasks.alive"] == 7
    });
    assert!(number(&frame["total"]["sleep.halts"]) <= parks() - earlier_parks + 2);
    assert_eq!(frame["total"]["tasks.spawned"].as_u64(), cfg!(tokio_unstable).then_some(7));
    assert_eq!(frame["gauges"]["tasks.ready"].is_u64(), cfg!(tokio_unstable));
    for absent in ["pop.steal.attempt", "time.search_ns", "os.cpu_ns", "sparks.created"] {
        assert!(frame["total"][absent].is_null(), "{absent}");
    }
}

#[cfg(tokio_unstable)]
#[test]
fn queues_overflows_and_polls_add_up() {
    let (runtime, watch) = watched(&mut workers(1));
    let (open, wait) = gate();
    runtime.spawn(async {
        (0..300).for_each(|_| drop(tokio::spawn(async {})));
        wait();
    });
    // The newest task is in the LIFO slot, which Tokio may leave out.
    let frame = until(&watch, |frame| number(&frame["gauges"]["tasks.ready"]) >= 299);
    assert!(number(&frame["gauges"]["queue.global"]) > 0);
    assert!(number(&rows(&frame)[0]["gauges"]["tasks.ready"]) > 0);
    drop(open);
    let frame = until(&watch, |frame| frame["total"]["tasks.runs"] == 301);
    assert_eq!(frame["total"]["queue.overflows"], 1);
    assert_eq!(frame["total"]["push.local.success"], 300);
    assert_eq!(frame["total"]["push.extern.success"], 1);
}

#[cfg(tokio_unstable)]
#[test]
fn a_blocked_worker_s_queue_is_stolen() {
    let (runtime, watch) = watched(&mut workers(2));
    let (_open, wait) = gate();
    runtime.spawn(async {
        (0..21).for_each(|_| drop(tokio::spawn(async {})));
        wait();
    });
    until(&watch, |frame| {
        let [steals, moved] = ["pop.steal.success", "pop.moved"].map(|it| &frame["total"][it]);
        (20..=22).contains(&(number(steals) + number(moved)))
    });
}

#[cfg(tokio_unstable)]
#[test]
fn the_blocking_pool_shows_its_threads_and_its_queue() {
    let (runtime, watch) = watched(workers(1).max_blocking_threads(2));
    let gates = [(); 5].map(|()| {
        let (open, wait) = gate();
        runtime.spawn_blocking(wait);
        open
    });
    let pool_is = |expected: [u64; 3]| {
        let names = ["blocking.threads", "blocking.idle", "blocking.queued"];
        until(&watch, |frame| names.map(|name| number(&frame["gauges"][name])) == expected);
    };
    pool_is([2, 0, 3]);
    drop(gates);
    pool_is([2, 2, 0]);
}
