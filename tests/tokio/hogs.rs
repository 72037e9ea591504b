//! Which holds are hogs, and whose.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use sparktop::label;
use tokio::runtime::{Builder, Handle};
use tokio::task::{LocalSet, block_in_place, spawn_local, yield_now};

use crate::common::*;

#[test]
fn every_worker_that_sleeps_in_a_poll_is_named_with_or_without_labels_and_hooks() {
    for (mut builder, is_labelled) in [(workers(3), false), (workers(3), true), (hooked(3), false)]
    {
        let (runtime, watch) = watched(&mut builder);
        // Its CPU time must not hide the others' sleep.
        let (_stop, stopped) = mpsc::channel::<()>();
        thread::spawn(move || while stopped.try_recv() == Err(TryRecvError::Empty) {});
        let (tell, tids) = mpsc::channel();
        let stuck = [(); 2].map(|()| {
            let ((open, wait), tell) = (gate(), tell.clone());
            let work = async move { tell.send(own_tid()).map(|()| wait()) };
            drop(if is_labelled {
                runtime.spawn(label("stuck", work))
            } else {
                runtime.spawn(work)
            });
            (tids.recv().unwrap(), open)
        });
        let (holds, frame) = lasting(&watch, 2);
        assert!(stuck.iter().all(|(tid, _)| holds.iter().any(|it| it["tid"] == *tid)), "{frame}");
        assert!(holds.iter().all(|it| (it["site"] == "stuck") == is_labelled), "{frame}");
        let message = frame["findings"][0]["message"].as_str().unwrap();
        assert!(message.contains(" and ") && message.contains("asleep"), "{message}");
        drop(stuck);
        assert!(crate::common::holds(&lasting(&watch, 0).1).len() >= 2);
    }
}

#[test]
fn a_worker_that_computes_through_many_polls_in_silence_gets_a_note_and_no_hog() {
    for mut builder in [workers(1), hooked(1)] {
        let (runtime, watch) =
            watched(builder.event_interval(1_000_000).global_queue_interval(1_000_000));
        runtime.spawn(async {
            loop {
                let start = Instant::now();
                while start.elapsed() < Duration::from_millis(1) {}
                // Unlike Tokio's own yield, this does not make the worker look at its driver.
                sparktop::yield_now().await;
            }
        });
        never_a_hog(&watch);
        if !rows(&frame(&watch))[0]["site"].is_string() && !cfg!(tokio_unstable) {
            until(&watch, |frame| {
                frame["notes"].to_string().contains("one long poll or many short ones")
            });
        }
        runtime.shutdown_background();
    }
}

#[test]
fn a_task_of_a_local_set_that_blocks_is_a_hog_on_either_scheduler() {
    for mut builder in [Builder::new_current_thread(), workers(2)] {
        let (runtime, watch) = watched(&mut builder);
        let ((open, wait), (tell, tid)) = (gate(), mpsc::channel());
        let (go, may_go) = tokio::sync::oneshot::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(|| {
                tell.send(own_tid()).unwrap();
                let task = async { may_go.await.map(|()| wait()) };
                LocalSet::new().block_on(&runtime, async { spawn_local(task).await })
            });
            never_a_hog(&watch);
            go.send(()).unwrap();
            assert_eq!(lasting(&watch, 1).0[0]["tid"], tid.recv().unwrap());
            drop(open);
        });
    }
}

#[test]
fn a_current_thread_runtime_that_nobody_drives_is_not_held_whatever_it_was_left_with() {
    let runtime =
        sparktop::tokio::install_hooks(&mut Builder::new_current_thread()).build().unwrap();
    let guard = runtime.block_on(async {
        tokio::spawn(std::future::pending::<()>());
        yield_now().await;
        Some(sparktop::tokio::watch(&Handle::current()).unwrap())
    });
    let watch = guard.as_ref().unwrap();
    never_held(watch);
    assert!(never_a_hog(watch)["notes"].is_null());
}

#[test]
fn a_label_inside_block_in_place_takes_no_blame_before_or_after_the_guilty_one() {
    for is_guilty_first in [true, false] {
        let (runtime, watch) = watched(&mut workers(1));
        let [(_a, innocent), (_b, guilty), (go_on, pause)] = [(); 3].map(|()| gate());
        let (tell, steps) = mpsc::channel();
        let told = tell.clone();
        runtime.block_on(runtime.spawn(label("earlier", async {}))).unwrap();
        runtime.spawn(async move {
            block_in_place(|| {
                told.send(()).unwrap();
                pause();
                Handle::current()
                    .block_on(label("innocent", async { told.send(()).map(|()| innocent()) }))
            })
        });
        steps.recv().unwrap();
        let mut go_on = Some(go_on);
        if !is_guilty_first {
            go_on.take();
            steps.recv().unwrap();
            never_a_hog(&watch);
        }
        runtime.spawn(label("guilty", async move { tell.send(()).map(|()| guilty()) }));
        steps.recv().unwrap();
        go_on.map(drop).inspect(|()| steps.recv().unwrap());
        let frame =
            until(&watch, |it| holds(it).iter().any(|it| number(&it["length_ns"]) > LONG_NS));
        assert!(holds(&frame).iter().all(|it| it["site"] == "guilty"), "{frame}");
        assert!(site(&frame, "innocent").is_null(), "{frame}");
    }
}
