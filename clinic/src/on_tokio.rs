//! The programs that run on Tokio.

use std::thread::sleep;

use sparktop::label;
use sparktop::tokio::{Watch, install_hooks, watch};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{spawn_blocking, yield_now};

use crate::Case::{self, Healthy, Twins};
use crate::Health::{self, Cured, Sick};
use crate::work::{HOLD, JOB, REST, RUN, compute, cores, flood_with_jobs, running, trickle};

pub const CASES: &[(&str, Case)] = &[
    ("hog.computing", Twins(|health| hog(health, || compute(HOLD)))),
    ("hog.asleep", Twins(|health| hog(health, || sleep(HOLD)))),
    ("hog.repeated", Twins(hog_repeated)),
    ("hog.unlabelled", Twins(hog_unlabelled)),
    ("backlog.growing", Twins(backlog_growing)),
    // Without the flag, Tokio says nothing about its blocking pool.
    #[cfg(tokio_unstable)]
    ("backlog.blocking", Twins(backlog_blocking)),
    ("serial", Twins(serial)),
    ("sleep-thrash", Twins(sleep_thrash)),
    ("cpu-starved", Twins(cpu_starved)),
    ("healthy.idle", Healthy(idle)),
    ("healthy.busy", Healthy(busy)),
    ("healthy.start-stop", Healthy(start_stop)),
];

/// A long call in a handler. The cure moves it to the blocking pool.
async fn handler(health: Health, call: fn()) {
    match health {
        Sick => call(),
        Cured => spawn_blocking(call).await.unwrap(),
    }
}

fn hog(health: Health, call: fn()) {
    let tokio = Watched::hooked(2);
    tokio.finish(1, || label("GET /report", handler(health, call)));
    sleep(REST);
}

/// Every request blocks, and none for long.
fn hog_repeated(health: Health) {
    let tokio = Watched::new(Builder::new_multi_thread().worker_threads(2));
    while running() {
        tokio.finish(1, || label("GET /user", handler(health, || sleep(100 * JOB))));
    }
}

/// With neither a label nor the hooks, all that shows is a worker that makes no progress.
fn hog_unlabelled(health: Health) {
    let tokio = Watched::new(Builder::new_multi_thread().worker_threads(2));
    tokio.finish(1, || handler(health, || sleep(HOLD)));
    sleep(REST);
}

fn backlog_growing(health: Health) {
    let tokio = Watched::hooked(1);
    flood_with_jobs(health, |job| drop(tokio.runtime.spawn(job.run())));
}

/// Blocking calls come faster than their few threads end them. The cure is more threads.
#[cfg(tokio_unstable)]
fn backlog_blocking(health: Health) {
    let threads = match health {
        Sick => 4,
        Cured => 64,
    };
    let tokio =
        Watched::new(Builder::new_multi_thread().worker_threads(2).max_blocking_threads(threads));
    crate::work::flood(|| drop(tokio.runtime.spawn_blocking(|| sleep(5 * JOB))));
    tokio.runtime.shutdown_background();
}

/// One task does all the jobs. The cure shares them out.
fn serial(health: Health) {
    let tasks = match health {
        Sick => 1,
        Cured => 8,
    };
    Watched::hooked(2).finish(tasks, take_turns);
}

/// A worker is woken for every crumb of work. The cure hands them over in batches.
fn sleep_thrash(health: Health) {
    let tokio = Watched::hooked(4);
    let batch = match health {
        Sick => 1,
        Cured => 200,
    };
    trickle(batch, |work| drop(tokio.runtime.spawn(async move { compute(work) })));
}

/// Far more busy workers than cores. The cure is one for each core.
fn cpu_starved(health: Health) {
    let workers = match health {
        Sick => 6 * cores(),
        Cured => cores(),
    };
    // The label makes a worker's thread known even if it never parks.
    Watched::hooked(workers).finish(4 * workers, || label("turns", take_turns()));
}

fn idle() {
    let _tokio = Watched::hooked(2);
    sleep(RUN);
}

fn busy() {
    Watched::hooked(2).finish(16, take_turns);
}

/// A little serial setting up, a burst of tasks, and a shutdown while most of them are queued.
fn start_stop() {
    let tokio = Watched::hooked(2);
    tokio.runtime.block_on(async { compute(200 * JOB) });
    (0..1000).for_each(|_| drop(tokio.runtime.spawn(async { compute(JOB) })));
    sleep(100 * JOB);
}

struct Watched {
    runtime: Runtime,
    _watch: Watch,
}

impl Watched {
    fn new(builder: &mut Builder) -> Self {
        let runtime = builder.build().unwrap();
        Self { _watch: watch(runtime.handle()).unwrap(), runtime }
    }

    fn hooked(workers: usize) -> Self {
        Self::new(install_hooks(Builder::new_multi_thread().worker_threads(workers)))
    }

    /// Spawns so many tasks, and waits for them all.
    fn finish<F>(&self, tasks: usize, task: impl Fn() -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let handles: Vec<_> = (0..tasks).map(|_| self.runtime.spawn(task())).collect();
        handles.into_iter().for_each(|handle| self.runtime.block_on(handle).unwrap());
    }
}

async fn take_turns() {
    while running() {
        compute(JOB);
        yield_now().await;
    }
}
