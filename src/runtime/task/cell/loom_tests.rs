//! Loom runs the real cell. A lost wake shows as a deadlock, a cell that is never freed as a leak of the
//! model's `Arc`, and an access that breaks a rule as a race.

use std::pin::Pin;
use std::task::{Context, Poll, Wake, Waker};

use loom::sync::atomic::AtomicUsize;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Arc, Condvar, Mutex, Notify};
use loom::thread::{self, JoinHandle};

use super::{Handle, Job, Metadata, Runnable, TaskRef, allocate};
use crate::runtime::sync::{model, model_with_preemptions};

#[derive(Default)]
struct Model {
    queue: Mutex<Option<Runnable<Arc<Model>>>>,
    is_queued: Condvar,
    /// Relaxed, so that only the cell's own ordering can make it seen.
    events: AtomicUsize,
    outputs_made: AtomicUsize,
    outputs_dropped: AtomicUsize,
}

impl Metadata for Arc<Model> {
    fn schedule(task: Runnable<Self>) {
        let model = Arc::clone(task.metadata());
        assert!(model.queue.lock().unwrap().replace(task).is_none(), "a task has one Runnable");
        model.is_queued.notify_one();
    }
}

struct Output {
    model: Arc<Model>,
    is_cancelled: bool,
}

impl Drop for Output {
    fn drop(&mut self) {
        self.model.outputs_dropped.fetch_add(1, Relaxed);
    }
}

/// Ends when its closure says so.
struct Until<F>(F);

impl<F: FnMut(&Model, &Waker) -> bool + Send + Unpin + 'static> Job<Arc<Model>> for Until<F> {
    type Output = Output;

    fn poll(
        mut self: Pin<&mut Self>,
        task: &TaskRef<Arc<Model>>,
        cx: &mut Context<'_>,
    ) -> Poll<Output> {
        if self.0(task.metadata(), cx.waker()) {
            Poll::Ready(output(task, false))
        } else {
            Poll::Pending
        }
    }

    fn cancel(self: Pin<&mut Self>, task: &TaskRef<Arc<Model>>) -> Output {
        output(task, true)
    }
}

fn output(task: &TaskRef<Arc<Model>>, is_cancelled: bool) -> Output {
    task.metadata().outputs_made.fetch_add(1, Relaxed);
    Output { model: Arc::clone(task.metadata()), is_cancelled }
}

type Task = Handle<Arc<Model>, Output>;

/// Runs the job on a thread of its own beside `outside`, and checks that it ends exactly once.
fn check(
    job: impl FnMut(&Model, &Waker) -> bool + Send + Unpin + 'static,
    outside: impl FnOnce(&Arc<Model>, Task),
) {
    let model = Arc::new(Model::default());
    let (task, handle) = allocate(Until(job), || Arc::clone(&model));
    let worker = work(Arc::clone(&model), task);
    outside(&model, handle);
    worker.join().unwrap();
    assert_eq!([&model.outputs_made, &model.outputs_dropped].map(|it| it.load(Relaxed)), [1, 1]);
}

fn work(model: Arc<Model>, mut task: Runnable<Arc<Model>>) -> JoinHandle<()> {
    thread::spawn(move || {
        while !task.is_aborted() {
            task = match task.run() {
                Some(again) => again,
                None if model.outputs_made.load(Relaxed) == 1 => return,
                None => {
                    let mut queue = model.queue.lock().unwrap();
                    while queue.is_none() {
                        queue = model.is_queued.wait(queue).unwrap();
                    }
                    queue.take().unwrap()
                }
            };
        }
        task.cancel();
    })
}

fn join(mut task: Task) -> Output {
    struct Awaiter(Notify);

    impl Wake for Awaiter {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.notify();
        }
    }

    let awaiter = std::sync::Arc::new(Awaiter(Notify::new()));
    loop {
        match task.poll(&Waker::from(awaiter.clone())) {
            Poll::Ready(output) => return output.unwrap(),
            Poll::Pending => awaiter.0.wait(),
        }
    }
}

/// In its first poll it gives its waker to so many threads, and then it waits for an event from each.
fn woken_by(threads: usize, by_value: bool) -> impl FnMut(&Model, &Waker) -> bool + Send + Unpin {
    let mut started = Vec::new();
    let own = std::sync::Arc::new(std::sync::OnceLock::new());
    move |_, waker| {
        let events: &Arc<AtomicUsize> = own.get_or_init(Arc::default);
        while started.len() < threads {
            let (waker, events) = (waker.clone(), Arc::clone(events));
            thread::spawn(move || {
                events.fetch_add(1, Relaxed);
                if by_value { waker.wake() } else { waker.wake_by_ref() }
            });
            started.push(());
        }
        events.load(Relaxed) == threads
    }
}

#[test]
fn no_wake_is_lost_before_during_or_after_a_poll() {
    for by_value in [false, true] {
        model(move || check(woken_by(1, by_value), |_, task| drop(task)));
        model_with_preemptions(1, move || check(woken_by(2, by_value), |_, task| drop(task)));
    }
}

#[test]
fn a_task_that_wakes_itself_and_is_woken_too_runs_again() {
    model(|| {
        let (mut woken, mut polls) = (woken_by(1, true), 0);
        let job = move |model: &Model, waker: &Waker| {
            polls += 1;
            let is_done = woken(model, waker);
            if polls == 1 {
                waker.wake_by_ref();
            }
            is_done && polls > 1
        };
        check(job, |_, task| assert!(!join(task).is_cancelled));
    });
}

#[test]
fn an_abort_at_any_step_ends_a_task_that_nobody_wakes() {
    model(|| {
        check(
            |_, _| false,
            |_, task| {
                task.abort();
                assert!(join(task).is_cancelled);
            },
        );
    });
}

#[test]
fn an_abort_a_wake_and_the_drop_of_the_handle_race_with_the_end() {
    model(|| check(woken_by(1, true), |_, task| task.abort()));
}

#[test]
fn a_handle_changes_its_waker_or_gives_up_while_the_task_ends() {
    for gives_up in [false, true] {
        model(move || {
            let job = |model: &Model, _: &Waker| model.events.fetch_add(1, Relaxed) == 0;
            check(job, |model, mut task| {
                if task.poll(Waker::noop()).is_pending() && !gives_up {
                    drop(join(task));
                    assert_eq!(model.events.load(Relaxed), 1);
                }
            });
        });
    }
}
