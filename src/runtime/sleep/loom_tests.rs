//! Loom runs the real sleep protocol over the real queues. A lost wake-up shows as a deadlock.

use std::cell::Cell;
use std::time::Duration;

use loom::sync::Arc;
use loom::thread::{self, JoinHandle};

use super::{Rest, Sleep, Sleeper, Work};
use crate::runtime::queue::{Part, ReadyQueue};
use crate::runtime::sync::model;
use crate::stats::block::SharedBlock;

thread_local! {
    /// Loom runs all of a model's threads on the test's own.
    static WEAKENED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn fence_is_weakened() -> bool {
    WEAKENED.get()
}

struct Model {
    sleep: Sleep,
    queue: ReadyQueue<Box<u8>>,
    counters: SharedBlock,
}

impl Sleeper for Model {
    fn sees_work(&self, rest: Rest) -> bool {
        self.work().is_some_and(|work| rest.is_cut_short_by(work))
    }

    fn falls_asleep(&self) {}

    fn resumes_ticks(&self) {}
}

impl Model {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            sleep: Sleep::new(2),
            queue: ReadyQueue::new(),
            counters: SharedBlock::default(),
        })
    }

    fn work(&self) -> Option<Work> {
        let kind = || if self.queue.is_at_most_lone() { Work::Lone } else { Work::Any };
        (!self.queue.is_empty()).then(kind)
    }

    /// As a processor does before it goes on to block.
    fn push_locally(&self, tasks: u8) {
        let owner = self.queue.owner();
        for task in 0..tasks {
            let lone = owner.push(Box::new(task)) == Ok(1);
            self.sleep.announce(if lone { Work::Lone } else { Work::Any }, &self.counters);
        }
    }

    fn push_from_outside(&self) {
        assert!(self.queue.send(Box::new(0), || {}).is_ok());
        self.sleep.announce(Work::For(0), &self.counters);
    }
}

/// A worker that finds one task and is then held by it for good, so that it rescues no other.
fn worker(model: &Arc<Model>, index: usize, first_rest: Option<Rest>) -> JoinHandle<()> {
    let model = Arc::clone(model);
    thread::spawn(move || {
        model.sleep.begin_search();
        if let Some(rest) = first_rest {
            model.sleep.halt(index, rest, &*model);
        }
        while model.queue.pop(Part::Ring).is_none() {
            model.sleep.halt(index, Rest::UntilWoken, &*model);
        }
        model.sleep.end_search(|| model.work(), &model.counters);
    })
}

fn push_races_with_halt() {
    let model = Model::new();
    let worker = worker(&model, 0, None);
    model.push_locally(1);
    worker.join().unwrap();
}

#[test]
fn a_push_that_races_with_a_halt_is_not_lost() {
    model(push_races_with_halt);
}

/// The model cannot be resumed after its deadlock, so it runs in a process of its own.
#[test]
fn with_a_weaker_fence_the_wake_up_is_lost() {
    const CHILD: &str = "SPARKTOP_LOOM_WEAKEN";
    if std::env::var_os(CHILD).is_some() {
        WEAKENED.set(true);
        return model(push_races_with_halt);
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["with_a_weaker_fence", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let complaint = String::from_utf8_lossy(&child.stderr);
    assert!(!child.status.success() && complaint.contains("deadlock"), "{complaint}");
}

#[test]
fn the_last_searcher_passes_on_the_pushes_that_counted_on_it() {
    model(|| {
        let model = Model::new();
        let workers = [worker(&model, 0, None), worker(&model, 1, None)];
        model.push_locally(2);
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

#[test]
fn pushes_from_outside_reach_both_workers() {
    model(|| {
        let model = Model::new();
        let workers = [worker(&model, 0, None), worker(&model, 1, None)];
        model.push_from_outside();
        model.push_from_outside();
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

/// Loom has no clock, so a doze either ends at once or lasts until a wake.
#[test]
fn a_dozer_takes_over_the_lone_task_that_counted_on_it() {
    model(|| {
        let model = Model::new();
        let workers =
            [worker(&model, 0, Some(Rest::Doze(Duration::ZERO))), worker(&model, 1, None)];
        model.push_locally(2);
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

#[test]
fn a_second_task_ends_a_doze() {
    model(|| {
        let model = Model::new();
        let dozer = worker(&model, 0, Some(Rest::Doze(Duration::from_secs(3600))));
        model.push_locally(2);
        dozer.join().unwrap();
    });
}

#[test]
fn a_requeued_task_needs_no_announcement() {
    model(|| {
        let model = Model::new();
        let worker = worker(&model, 0, None);
        let owner = model.queue.owner();
        assert!(owner.push(Box::new(0)).is_ok());
        model.sleep.announce(Work::Lone, &model.counters);
        // Two tasks for two threads, each of which is held by the first that it takes.
        assert!(owner.push(Box::new(1)).is_ok());
        assert!(owner.pop().is_some());
        worker.join().unwrap();
    });
}

#[test]
fn a_spark_wakes_a_processor_and_not_the_stand_in_beside_it() {
    model(|| {
        let model = Model::new();
        let processor = worker(&model, 0, None);
        let stand_in = thread::spawn({
            let model = Arc::clone(&model);
            move || {
                model.sleep.begin_search();
                model.sleep.halt(1, Rest::AtMost(Duration::from_secs(3600)), &StandIn(&model));
            }
        });
        // The queue plays the pool.
        assert!(model.queue.send(Box::new(0), || {}).is_ok());
        model.sleep.announce(Work::Spark, &model.counters);
        processor.join().unwrap();
        model.sleep.close();
        stand_in.join().unwrap();
    });
}

/// Takes nothing, and passes on what its last look sees.
struct StandIn<'a>(&'a Model);

impl Sleeper for StandIn<'_> {
    fn sees_work(&self, _: Rest) -> bool {
        if self.0.work().is_some() {
            self.0.sleep.announce(Work::Spark, &self.0.counters);
        }
        false
    }

    fn falls_asleep(&self) {}

    fn resumes_ticks(&self) {}
}

#[test]
fn close_ends_a_halt_at_any_step() {
    model(|| {
        let model = Model::new();
        let sleeper = thread::spawn({
            let model = Arc::clone(&model);
            move || {
                model.sleep.begin_search();
                model.sleep.halt(0, Rest::UntilWoken, &*model);
            }
        });
        model.sleep.close();
        sleeper.join().unwrap();
        assert_eq!(model.sleep.searchers(), 1);
    });
}
