//! The programs that run on sparktop's own runtime.

use std::hint::black_box;
use std::thread::sleep;
use std::time::{Duration, Instant};

use sparktop::{Cluster, Thunk, checkpoint, join, yield_now};

use crate::Case::{self, Healthy, Twins};
use crate::Health::{self, Cured, Sick};
use crate::work::{CRUMB, HOLD, JOB, REST, RUN, compute, cores, flood_with_jobs, running, trickle};

pub const CASES: &[(&str, Case)] = &[
    ("hog.computing", Twins(hog_computing)),
    ("hog.asleep", Twins(hog_asleep)),
    ("hog.repeated", Twins(hog_repeated)),
    ("backlog.waits", Twins(backlog_waits)),
    ("backlog.growing", Twins(backlog_growing)),
    ("serial", Twins(serial)),
    ("sleep-thrash", Twins(sleep_thrash)),
    ("spark-overflow", Twins(spark_overflow)),
    ("tiny-sparks", Twins(tiny_sparks)),
    ("cpu-starved", Twins(cpu_starved)),
    ("healthy.idle", Healthy(idle)),
    ("healthy.busy", Healthy(busy)),
    ("healthy.fork-join", Healthy(fork_join)),
    ("healthy.start-stop", Healthy(start_stop)),
];

/// A long loop with no await. The cure is a checkpoint in it.
fn hog_computing(health: Health) {
    let cluster = cluster(2);
    finish(&cluster, 1, || async move {
        let start = Instant::now();
        while start.elapsed() < HOLD {
            compute(JOB);
            if let Cured = health {
                checkpoint().await;
            }
        }
    });
    sleep(REST);
}

/// A blocking call in a task. The cure moves it to a thread that may block.
async fn block(health: Health, time: Duration) {
    match health {
        Sick => sleep(time),
        Cured => sparktop::spawn_blocking(move || sleep(time)).await.unwrap(),
    }
}

fn hog_asleep(health: Health) {
    let cluster = cluster(2);
    finish(&cluster, 1, || block(health, HOLD));
    sleep(REST);
}

/// Every task blocks, and none for long.
fn hog_repeated(health: Health) {
    let cluster = cluster(2);
    while running() {
        finish(&cluster, 1, || block(health, 100 * JOB));
    }
}

/// So many tasks take turns that each waits 300 ms. The cure is fewer at a time.
fn backlog_waits(health: Health) {
    let tasks = match health {
        Sick => 300,
        Cured => 4,
    };
    finish(&cluster(1), tasks, take_turns);
}

fn backlog_growing(health: Health) {
    let cluster = cluster(1);
    flood_with_jobs(health, |job| drop(cluster.spawn(job.run())));
}

/// One task does all the jobs. The cure shares them out.
fn serial(health: Health) {
    let tasks = match health {
        Sick => 1,
        Cured => 4,
    };
    finish(&cluster(2), tasks, take_turns);
}

/// A processor is woken for every crumb of work. The cure hands them over in batches.
fn sleep_thrash(health: Health) {
    let cluster = cluster(2);
    let batch = match health {
        Sick => 1,
        Cured => 200,
    };
    trickle(batch, |work| drop(cluster.spawn(async move { compute(work) })));
}

/// A spark for each of more items than a pool holds. The cure is one for each chunk.
fn spark_overflow(health: Health) {
    const ITEMS: u32 = 20_000;
    let chunk = match health {
        Sick => 1,
        Cured => 100,
    };
    cluster(2).install(|| {
        while running() {
            let part = |_| Thunk::new(move || compute(chunk * 20 * CRUMB));
            let parts: Vec<_> = (0..ITEMS / chunk).map(part).collect();
            parts.iter().for_each(|part| part.spark());
            parts.iter().rev().for_each(|part| *part.force());
        }
    });
}

/// A join for every addition. The cure is a cut-off.
fn tiny_sparks(health: Health) {
    fn fib(n: u32, cutoff: u32) -> u64 {
        if n < 2 {
            return n.into();
        }
        let (a, b) = (|| fib(n - 1, cutoff), || fib(n - 2, cutoff));
        let (a, b) = if n > cutoff { join(a, b) } else { (a(), b()) };
        a + b
    }
    let cutoff = match health {
        Sick => 0,
        Cured => 20,
    };
    cluster(2).install(|| {
        while running() {
            black_box(fib(black_box(32), cutoff));
        }
    });
}

/// Far more busy processors than cores. The cure is one for each core.
fn cpu_starved(health: Health) {
    let processors = match health {
        Sick => 6 * cores(),
        Cured => cores(),
    };
    finish(&cluster(processors), 2 * processors, take_turns);
}

fn idle() {
    let _cluster = cluster(2);
    sleep(RUN);
}

fn busy() {
    finish(&cluster(2), 16, take_turns);
}

/// One `install` for the whole run, with leaves of a [`JOB`].
fn fork_join() {
    fn tree(depth: u32) {
        if depth == 0 {
            compute(JOB);
        } else if running() {
            join(|| tree(depth - 1), || tree(depth - 1));
        }
    }
    cluster(2).install(|| tree(20));
}

/// A little serial setting up, a burst of tasks, and a shutdown while most of them are queued.
fn start_stop() {
    let cluster = cluster(2);
    cluster.install(|| compute(200 * JOB));
    (0..1000).for_each(|_| drop(cluster.spawn(async { compute(JOB) })));
    sleep(100 * JOB);
}

fn cluster(processors: usize) -> Cluster {
    Cluster::builder().processors(processors.min(256)).build().unwrap()
}

/// Spawns so many tasks, and waits for them all.
fn finish<F>(cluster: &Cluster, tasks: usize, task: impl Fn() -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let handles: Vec<_> = (0..tasks).map(|_| cluster.spawn(task())).collect();
    handles.into_iter().for_each(|handle| cluster.block_on(handle).unwrap());
}

async fn take_turns() {
    while running() {
        compute(JOB);
        yield_now().await;
    }
}
