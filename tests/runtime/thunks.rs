//! `Thunk`, and the fates of its sparks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread;

use sparktop::{Cluster, Frame, Thunk, join};

use crate::common::*;
use crate::laws::{assert_balanced, quiet_frame};

fn counting(evaluations: &Tally) -> Thunk<usize> {
    let evaluations = evaluations.clone();
    Thunk::new(move || evaluations.add() + 7)
}

/// The counters that are not zero.
fn fates(frame: &Frame) -> String {
    let names = ["converted", "stolen", "fizzled", "pruned", "dud", "overflowed", "remaining"];
    let counts = names.map(|name| (name, get(frame, &format!("sparks.{name}"))));
    Vec::from_iter(
        counts.iter().filter(|it| it.1 > 0).map(|(name, count)| format!("{count} {name}")),
    )
    .join(", ")
}

fn panic_text<T>(body: impl FnOnce() -> T) -> String {
    let payload = catch_unwind(AssertUnwindSafe(body)).map(drop).unwrap_err();
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap()
}

#[test]
fn outside_a_cluster_it_is_a_lazy_value() {
    let evaluations = Tally::default();
    let thunk = counting(&evaluations);
    thunk.spark();
    assert_eq!((evaluations.get(), format!("{thunk:?}").as_str()), (0, "Thunk(<not evaluated>)"));
    assert_eq!((*thunk.clone().force(), *thunk.force(), evaluations.get()), (7, 7, 1));
}

#[test]
fn each_fate_is_counted_as_the_spark_leaves_the_pool() {
    let (cluster, evaluations) = (cluster(1), Tally::default());
    let wanted = cluster.install(|| {
        let [wanted, forced, forced_and_dropped, dropped] =
            [(); 4].map(|()| counting(&evaluations));
        [&wanted, &forced, &forced_and_dropped, &dropped].into_iter().for_each(Thunk::spark);
        forced_and_dropped.force();
        forced.force();
        forced.spark();
        drop((forced_and_dropped, dropped));
        assert_eq!(fates(&cluster.snapshot()), "1 dud, 4 remaining");
        (wanted, forced)
    });
    assert_eq!(fates(&quiet_frame(&cluster)), "1 converted, 2 fizzled, 1 pruned, 1 dud");
    assert_eq!((evaluations.get(), *wanted.0.force(), evaluations.get()), (3, 9, 3));
    assert!(cluster.shutdown().to_string().contains(
        "\nSPARKS: 5 (1 converted, 0 inlined, 0 overflowed, 1 dud, 1 GC'd, 2 fizzled)\n"
    ));
}

#[test]
fn a_full_pool_prunes_its_dead_sparks_before_it_overflows() {
    let cluster = builder(1).spark_pool(5).build().unwrap();
    cluster.install(|| {
        let sparked = || Some(Thunk::new(|| 1)).inspect(Thunk::spark);
        let mut thunks = [(); 6].map(|()| sparked());
        assert_eq!(join(|| 1, || 2), (1, 2));
        assert_eq!(fates(&cluster.snapshot()), "2 overflowed, 5 remaining");

        // These two are in the middle of the pool.
        thunks[1] = None;
        thunks[3].as_ref().unwrap().force();
        let _newest = sparked();
        assert_eq!(fates(&cluster.snapshot()), "1 fizzled, 1 pruned, 2 overflowed, 4 remaining");

        // A join's half takes the last place, and then the place of a dead spark.
        join(|| drop(sparked()), || {});
        let _last = sparked();
        thunks[2] = None;
        join(|| {}, || {});
        assert_eq!(fates(&cluster.snapshot()), "3 fizzled, 2 pruned, 3 overflowed, 4 remaining");
    });
}

#[test]
fn the_oldest_is_stolen_first_and_ready_tasks_come_before_it() {
    let (cluster, order) = (cluster(2), Tally::default());
    let other_processor = Gate::holding(&cluster, 1);
    cluster.install(|| {
        let thunks = [(); 3].map(|()| counting(&order));
        thunks.iter().for_each(Thunk::spark);
        let turn = order.clone();
        let task = sparktop::spawn(async move { turn.add() + 7 });
        other_processor.open();
        until("all have run", || order.get() == 4);
        assert_eq!((result_of(task).unwrap(), thunks.map(|it| *it.force())), (7, [8, 9, 10]));
    });
    assert_eq!(fates(&cluster.shutdown()), "3 converted, 3 stolen");
}

#[test]
fn other_forcers_wait_for_the_one_evaluation() {
    let (cluster, gate, evaluations) = (cluster(2), Gate::default(), Tally::default());
    let (inside, counted) = (gate.clone(), evaluations.clone());
    let thunk = Thunk::new(move || {
        inside.block();
        counted.add()
    });
    cluster.block_on(async { thunk.spark() });
    gate.until_arrived(1);
    thread::scope(|scope| {
        let forcers = [
            scope.spawn(|| *thunk.force()),
            scope.spawn(|| cluster.install(|| *thunk.force())),
            scope.spawn(|| cluster.block_on(async { *thunk.force() })),
        ];
        frame_when(&cluster, "two wait", |it| {
            get(it, "sparks.waits") == 2 && get(it, "sparks.wait_ns") > 0
        });
        gate.open();
        assert_eq!(forcers.map(|forcer| forcer.join().unwrap()), [0; 3]);
    });
    assert_eq!(evaluations.get(), 1);
}

#[test]
fn a_panic_reaches_every_forcer_and_spares_the_processor() {
    let cluster = cluster(1);
    let thunk = Thunk::<()>::new(|| fail("no value"));
    cluster.block_on(async { thunk.spark() });
    frame_when(&cluster, "it is converted", |frame| get(frame, "sparks.converted") == 1);
    for _ in 0..3 {
        assert_eq!(panic_text(|| cluster.install(|| *thunk.force())), "no value");
    }
}

/// Thunks that can refer to one another. `work` gets all of them, and its own index.
fn knot(
    count: usize,
    work: impl Fn(&[Thunk<u8>], usize) -> u8 + Clone + Send + 'static,
) -> Vec<Thunk<u8>> {
    let all = Arc::new(OnceLock::<Vec<Thunk<u8>>>::new());
    let thunk = |index| {
        let (all, work) = (Arc::clone(&all), work.clone());
        Thunk::new(move || work(all.get().unwrap(), index))
    };
    all.get_or_init(|| (0..count).map(thunk).collect()).clone()
}

fn assert_cycle(cluster: &Cluster, thunk: &Thunk<u8>) {
    let text = panic_text(|| cluster.install(|| *thunk.force()));
    assert!(text.contains("forced during its own evaluation"), "{text}");
}

#[test]
fn a_thunk_that_needs_itself_panics_wherever_that_is_found() {
    let cluster = cluster(2);
    assert_cycle(&cluster, &knot(1, |all, _| *all[0].force())[0]);
    assert_cycle(&cluster, &knot(1, |all, _| stolen(|| {}, || *all[0].force()).1)[0]);

    // Each of these is under way on its own processor before it needs the other.
    let started = Tally::default();
    let pair = knot(2, move |all, own| {
        started.add();
        all[1 - own].spark();
        until("both are under way", || started.get() == 2);
        *all[1 - own].force()
    });
    pair.iter().for_each(|thunk| assert_cycle(&cluster, thunk));
}

#[test]
fn sparks_that_wait_for_a_thunk_do_not_stop_its_join() {
    let cluster = Arc::new(cluster(2));
    let watched = Arc::clone(&cluster);
    let thunks = knot(3, move |all, own| {
        if own > 0 {
            return *all[0].force();
        }
        all[1..].iter().for_each(Thunk::spark);
        frame_when(&watched, "both processors wait", |frame| get(frame, "sparks.waits") == 2);
        fib(5) as u8
    });
    assert_eq!(cluster.block_on(async { thunks.iter().map(Thunk::force).sum::<u8>() }), 15);
}

#[test]
fn shutdown_prunes_pending_sparks_and_their_thunks_can_still_be_forced() {
    let (cluster, evaluations) = (cluster(1), Tally::default());
    // Shutdown itself frees the processor, by dropping this task.
    let gate = Gate::holding(&cluster, 1);
    let opener = OnDrop(move || gate.open());
    cluster.spawn(async move { drop(opener) });
    let thunks = [(); 10].map(|()| counting(&evaluations));
    cluster.block_on(async { thunks.iter().for_each(Thunk::spark) });
    let last = cluster.shutdown();
    assert_balanced(&last);
    assert_eq!((fates(&last).as_str(), evaluations.get(), *thunks[0].force()), ("10 pruned", 0, 7));
}
