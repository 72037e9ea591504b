//! Sleeping in the driver. The poller is edge-triggered, as the kernel's is: whoever looks first takes the event.

use std::cell::Cell;
use std::time::{Duration, Instant};

use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use crate::runtime::queue::{QueuePart, ReadyQueue};
use crate::runtime::sleep::{DriverHooks, HaltHooks, PollerTaken, Sleep, SleepKind, Work};
use crate::runtime::sync::model;
use crate::stats::block::SharedCounterBlock;

#[derive(Default)]
struct Kernel {
    /// An interrupt, and an event of a socket.
    edges: Mutex<(bool, bool)>,
    has_edge: Condvar,
}

impl Kernel {
    fn raise(&self, edge: impl FnOnce(&mut (bool, bool))) {
        edge(&mut self.edges.lock().unwrap());
        self.has_edge.notify_all();
    }

    /// Returns whether a socket had an event.
    fn poll(&self, blocks: bool) -> bool {
        let mut edges = self.edges.lock().unwrap();
        while blocks && *edges == (false, false) {
            edges = self.has_edge.wait(edges).unwrap();
        }
        std::mem::take(&mut *edges).1
    }
}

struct Model {
    sleep: Sleep,
    queue: ReadyQueue<Box<u8>>,
    counters: SharedCounterBlock,
    kernel: Arc<Kernel>,
    poller: Option<Mutex<()>>,
    /// A timer that is due at once, and this long ago.
    has_timer: AtomicBool,
    started: Instant,
}

impl Model {
    fn new(has_sockets: bool) -> Arc<Self> {
        let (sleep, kernel, counters) =
            (Sleep::new(2), Arc::<Kernel>::default(), SharedCounterBlock::default());
        if has_sockets {
            let kernel = Arc::clone(&kernel);
            sleep.set_poller_interrupt(move || kernel.raise(|it| it.0 = true));
            sleep.announce_to_driver(Instant::now(), &counters);
        }
        let (queue, poller) = (ReadyQueue::new(), has_sockets.then(Mutex::default));
        Arc::new(Self {
            sleep,
            queue,
            counters,
            kernel,
            poller,
            has_timer: AtomicBool::new(false),
            started: Instant::now(),
        })
    }

    fn work(&self) -> Option<Work> {
        (!self.queue.is_empty()).then_some(Work::Any)
    }

    fn push(&self) {
        assert!(self.queue.send(Box::new(0), || {}).is_ok());
        self.sleep.announce(Work::Any, &self.counters);
    }

    fn set_timer(&self) {
        // Loom can order a plain store before a swap that has not seen it.
        self.has_timer.swap(true, Relaxed);
        self.sleep.announce_to_driver(self.started, &self.counters);
    }
}

struct Worker<'a> {
    model: &'a Model,
    has_event: Cell<bool>,
    /// It is so once, which sends a worker that comes back idle to watch.
    is_flowing: Cell<bool>,
}

impl HaltHooks for Worker<'_> {
    fn sees_work(&self, _: SleepKind) -> bool {
        self.model.work().is_some()
    }

    fn falls_asleep(&self) {}

    fn resumes_ticks(&self) {}
}

impl DriverHooks for Worker<'_> {
    fn is_flowing(&self) -> bool {
        self.is_flowing.take()
    }

    fn next_timer(&self) -> Option<Instant> {
        self.model.has_timer.load(Relaxed).then_some(self.model.started)
    }

    fn claim_poller(&self) -> Result<Option<impl FnOnce(Option<Duration>)>, PollerTaken> {
        let held =
            self.model.poller.as_ref().map(Mutex::try_lock).transpose().map_err(|_| PollerTaken)?;
        Ok(held.map(|held| {
            move |limit: Option<Duration>| {
                self.has_event.set(self.model.kernel.poll(limit.is_none()));
                drop(held);
            }
        }))
    }
}

/// It finds one task, timer or event, and is then held by it for good.
fn worker(model: &Arc<Model>, index: usize) -> JoinHandle<()> {
    let model = Arc::clone(model);
    thread::spawn(move || {
        let worker = Worker {
            model: &model,
            has_event: Cell::new(false),
            is_flowing: Cell::new(index == 1),
        };
        model.sleep.begin_search();
        loop {
            model.sleep.halt(index, (SleepKind::UntilWoken, true), &worker);
            if worker.has_event.get()
                || model.queue.pop(QueuePart::Inbox).is_some()
                || model.has_timer.swap(false, Relaxed)
            {
                break;
            }
            thread::yield_now();
        }
        model.sleep.end_search(|| model.work(), &model.counters);
    })
}

#[test]
fn a_push_wakes_the_sleeper_in_the_poller_though_a_busy_processor_looks_too() {
    model(|| {
        let model = Model::new(true);
        let worker = worker(&model, 0);
        model.push();
        if let Ok(_held) = model.poller.as_ref().unwrap().try_lock() {
            model.kernel.poll(false);
        }
        worker.join().unwrap();
    });
}

#[test]
fn a_new_timer_reaches_a_sleeper_with_or_without_sockets() {
    for has_sockets in [false, true] {
        model(move || {
            let model = Model::new(has_sockets);
            let worker = worker(&model, 0);
            model.set_timer();
            worker.join().unwrap();
        });
    }
}

#[test]
fn when_the_driving_worker_is_held_the_other_serves_the_next_socket_or_timer() {
    for is_timer in [false, true] {
        model(move || {
            let model = Model::new(true);
            let workers = [worker(&model, 0), worker(&model, 1)];
            model.kernel.raise(|it| it.1 = true);
            if is_timer {
                model.set_timer()
            } else {
                model.push()
            }
            workers.into_iter().for_each(|worker| worker.join().unwrap());
        });
    }
}

#[test]
fn close_ends_a_sleep_in_the_poller_at_any_step() {
    model(|| {
        let model = Model::new(true);
        let sleeper = thread::spawn({
            let model = Arc::clone(&model);
            move || {
                let worker = Worker {
                    model: &model,
                    has_event: Cell::new(false),
                    is_flowing: Cell::new(false),
                };
                model.sleep.begin_search();
                model.sleep.halt(0, (SleepKind::UntilWoken, false), &worker);
            }
        });
        model.sleep.close();
        sleeper.join().unwrap();
    });
}
