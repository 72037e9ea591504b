//! Loom runs the real sleep protocol over the real queues. A lost wake-up shows as a deadlock.

mod driver;

use std::time::{Duration, Instant};

use loom::sync::Arc;
use loom::thread::{self, JoinHandle};

use super::{DriverHooks, HaltHooks, PollerTaken, Sleep, SleepKind, Work};
use crate::runtime::fence;
use crate::runtime::queue::{QueuePart, ReadyQueue};
use crate::runtime::sync::{ModelledFence, model};
use crate::stats::block::SharedCounterBlock;

struct Model {
    sleep: Sleep,
    queue: ReadyQueue<Box<u8>>,
    counters: SharedCounterBlock,
}

/// These models have no timers and no sockets.
pub(crate) trait WithoutDriver {}

impl WithoutDriver for Model {}
impl WithoutDriver for StandIn<'_> {}

impl<T: WithoutDriver> DriverHooks for T {
    fn is_flowing(&self) -> bool {
        false
    }

    fn next_timer(&self) -> Option<Instant> {
        None
    }

    fn claim_poller(&self) -> Result<Option<impl FnOnce(Option<Duration>)>, PollerTaken> {
        Ok(None::<fn(_)>)
    }
}

impl HaltHooks for Model {
    fn sees_work(&self, kind: SleepKind) -> bool {
        self.work().is_some_and(|work| kind.is_cut_short_by(work))
    }

    fn falls_asleep(&self) {}

    fn resumes_ticks(&self) {}
}

impl Model {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            sleep: Sleep::new(2),
            queue: ReadyQueue::new(),
            counters: SharedCounterBlock::default(),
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
fn worker(model: &Arc<Model>, index: usize, first_kind: Option<SleepKind>) -> JoinHandle<()> {
    let model = Arc::clone(model);
    thread::spawn(move || {
        model.sleep.begin_search();
        if let Some(kind) = first_kind {
            model.sleep.halt(index, (kind, false), &*model);
        }
        while model.queue.pop(QueuePart::Ring).is_none() {
            model.sleep.halt(index, (SleepKind::UntilWoken, false), &*model);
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

#[test]
fn with_a_weaker_fence_the_wake_up_is_lost() {
    ModelledFence::Sleep.breaks(push_races_with_halt, "deadlock");
}

fn unfenced_push_races_with_halt() {
    fence::register();
    let model = Model::new();
    model.sleep.spare_fences_if_all_busy();
    let worker = worker(&model, 0, None);
    model.push_locally(1);
    worker.join().unwrap();
}

#[test]
fn a_push_that_found_all_busy_is_not_lost() {
    model(unfenced_push_races_with_halt);
}

#[test]
fn without_its_light_fence_that_push_is_lost() {
    ModelledFence::Light.breaks(unfenced_push_races_with_halt, "deadlock");
}

#[test]
fn without_the_searchers_heavy_fence_that_push_is_lost() {
    ModelledFence::Heavy.breaks(unfenced_push_races_with_halt, "deadlock");
}

#[test]
fn a_tick_that_races_with_two_searchers_loses_no_push() {
    model(|| {
        fence::register();
        let model = Model::new();
        let workers = [worker(&model, 0, None), worker(&model, 1, None)];
        model.sleep.spare_fences_if_all_busy();
        model.push_locally(2);
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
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

/// Loom has no clock, so a backoff either ends at once or lasts until a wake.
#[test]
fn a_worker_in_backoff_takes_over_the_lone_task_that_counted_on_it() {
    model(|| {
        let model = Model::new();
        let workers =
            [worker(&model, 0, Some(SleepKind::Backoff(Duration::ZERO))), worker(&model, 1, None)];
        model.push_locally(2);
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

#[test]
fn a_second_task_ends_a_backoff() {
    model(|| {
        let model = Model::new();
        let worker = worker(&model, 0, Some(SleepKind::Backoff(Duration::from_secs(3600))));
        model.push_locally(2);
        worker.join().unwrap();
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
                model.sleep.halt(
                    1,
                    (SleepKind::AtMost(Duration::from_secs(3600)), false),
                    &StandIn(&model),
                );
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

impl HaltHooks for StandIn<'_> {
    fn sees_work(&self, _: SleepKind) -> bool {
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
                model.sleep.halt(0, (SleepKind::UntilWoken, false), &*model);
            }
        });
        model.sleep.close();
        sleeper.join().unwrap();
        assert_eq!(model.sleep.searchers(), 1);
    });
}
