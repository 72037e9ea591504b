//! Every way in which a task can end, crossed with every other.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use futures_lite::future::{block_on, poll_once};

use crate::common::{Gate, OnDrop, Tally, cluster, fail, get, result_of, until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum LastPoll {
    Returns,
    Panics,
    Parks,
    WakesItself,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    None,
    AbortQueued,
    AbortInPoll,
    AbortAfterPoll,
    Shutdown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Handle {
    DroppedBefore,
    DroppedInPoll,
    PolledThenDropped,
    DroppedAfter,
    Awaited,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    last_poll: LastPoll,
    stop: Stop,
    handle: Handle,
    future_drop_panics: bool,
    output_drop_panics: bool,
    waker_outlives: bool,
}

fn check(case: Case) {
    let cluster = cluster(1);
    let (futures, outputs, in_poll) = (Tally::default(), Tally::default(), Gate::default());
    let dropper = |tally: &Tally, panics: bool| {
        let tally = tally.clone();
        OnDrop(move || {
            tally.add();
            if panics {
                fail("in a drop");
            }
        })
    };
    let kept = Arc::new(Mutex::new(None::<Waker>));
    let (guard, made, gate, keep) = (
        dropper(&futures, case.future_drop_panics),
        outputs.clone(),
        in_poll.clone(),
        Arc::clone(&kept),
    );
    let queued = Gate::holding(&cluster, 1);
    let mut task = Some(cluster.spawn(poll_fn(move |cx| {
        let _ = &guard;
        *keep.lock().unwrap() = case.waker_outlives.then(|| cx.waker().clone());
        gate.block();
        match case.last_poll {
            LastPoll::Returns => return Poll::Ready(dropper(&made, case.output_drop_panics)),
            LastPoll::Panics => fail("in a poll"),
            LastPoll::Parks => {}
            LastPoll::WakesItself => cx.waker().wake_by_ref(),
        }
        Poll::Pending
    })));
    let step = |task: &mut Option<sparktop::JoinHandle<_>>, stop, handle| {
        task.iter().filter(|_| case.stop == stop).for_each(|it| it.abort());
        task.take_if(|_| case.handle == handle);
    };

    if case.handle == Handle::PolledThenDropped {
        assert!(block_on(poll_once(task.as_mut().unwrap())).is_none());
    }
    step(&mut task, Stop::AbortQueued, Handle::DroppedBefore);
    queued.open();
    let is_polled = case.stop != Stop::AbortQueued;
    if is_polled {
        in_poll.until_arrived(1);
    }
    step(&mut task, Stop::AbortInPoll, Handle::DroppedInPoll);
    in_poll.open();
    result_of(cluster.spawn(async {})).unwrap();
    step(&mut task, Stop::AbortAfterPoll, Handle::PolledThenDropped);
    if case.stop != Stop::Shutdown {
        until("the future is dropped", || futures.get() == 1);
    }
    let last = cluster.shutdown();

    let returns = is_polled && case.last_poll == LastPoll::Returns;
    let ending = match () {
        () if case.future_drop_panics || (is_polled && case.last_poll == LastPoll::Panics) => {
            "panicked"
        }
        () if returns => "completed",
        () => "cancelled",
    };
    if let Some(task) = task.filter(|_| case.handle == Handle::Awaited) {
        let result = result_of(task);
        let seen = result.as_ref().map_or_else(
            |it| if it.is_panic() { "panicked" } else { "cancelled" },
            |_| "completed",
        );
        assert_eq!(seen, ending, "{case:?}");
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(result)));
    }
    kept.lock().unwrap().take().into_iter().for_each(Waker::wake);
    assert_eq!((futures.get(), outputs.get()), (1, returns.into()), "{case:?}");
    let own = get(&last, &format!("tasks.{ending}")) - if ending == "completed" { 2 } else { 0 };
    assert_eq!((own, get(&last, "tasks.alive")), (1, 0), "{case:?}");
}

#[test]
fn however_a_task_ends_its_future_and_output_are_dropped_once_and_it_is_counted_once() {
    use {Handle::*, LastPoll::*, Stop::*};

    for last_poll in [Returns, Panics, Parks, WakesItself] {
        for stop in [None, AbortQueued, AbortInPoll, AbortAfterPoll, Shutdown] {
            for handle in [DroppedBefore, DroppedInPoll, PolledThenDropped, DroppedAfter, Awaited] {
                let never_ends = stop == None && matches!(last_poll, Parks | WakesItself);
                let lacks_handle = matches!(
                    (stop, handle),
                    (AbortInPoll | AbortAfterPoll, DroppedBefore) | (AbortAfterPoll, DroppedInPoll)
                );
                for bits in (0..8).filter(|_| !never_ends && !lacks_handle) {
                    let [future_drop_panics, output_drop_panics, waker_outlives] =
                        [1, 2, 4].map(|bit| bits & bit != 0);
                    check(Case {
                        last_poll,
                        stop,
                        handle,
                        future_drop_panics,
                        output_drop_panics,
                        waker_outlives,
                    });
                }
            }
        }
    }
}
