//! Tasks that post and then wait on random semaphores, so that every wake moves a task about.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use crossbeam_utils::CachePadded;

use super::group::TaskGroup;
use super::{Sparktop, TASKS, TaskRuntime};
use crate::plan::{Invocation, StopAfter, Workload, WorkloadResult, expect};

/// Operations that a task claims at a time, so that claiming is no bottleneck.
const CLAIM: u64 = 64;

pub(crate) const CHURN: Workload = Workload {
    name: "churn",
    about: "Tasks that post and wait on half as many random semaphores",
    caption: "Any task may wake any other, so tasks keep changing processor: see the migrations.",
    round: "a post and a wait, times the number of tasks",
    settings: &[TASKS],
    run: |cluster, job| cluster.block_on(churn::<Sparktop>(job)),
};

/// An operation is one post and one wait.
pub async fn churn<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let tasks = job.processors * job.get(&TASKS);
    // The tasks share one budget. With one each, the last would wait for posts that never come.
    let field = Arc::new(Semaphores {
        semaphores: (0..tasks / 2).map(|_| CachePadded::default()).collect(),
        unclaimed: CachePadded::new(job.limit.rounds.saturating_mul(tasks).into()),
        limit: job.limit.clone(),
    });
    let mut group = TaskGroup::new();
    for task in 0..tasks {
        group.spawn::<R>(churner(Arc::clone(&field), task));
    }
    let operations = group.total().await?;
    let (posts, waits) = field.semaphores.iter().fold((0, 0), |(posts, waits), semaphore| {
        let line = semaphore.line();
        (posts + line.posts, waits + line.waits)
    });
    expect("the number of posts", posts, operations)?;
    expect("the number of waits", waits, operations + tasks / 2)?;
    job.limit.check(operations, tasks)
}

struct Semaphores {
    semaphores: Box<[CachePadded<Semaphore>]>,
    unclaimed: CachePadded<AtomicU64>,
    limit: StopAfter,
}

impl Semaphores {
    fn claim(&self) -> Option<u64> {
        let goes_on = |left| left > 0 && !self.limit.control.is_over();
        let take = |left: u64| goes_on(left).then(|| left.saturating_sub(CLAIM));
        self.unclaimed.fetch_update(Relaxed, Relaxed, take).ok().map(|left| left.min(CLAIM))
    }
}

async fn churner(field: Arc<Semaphores>, task: u64) -> WorkloadResult {
    let semaphores = &field.semaphores;
    // Half of the tasks begin by waiting, so that each post has somebody to wake.
    if let Some(own) = semaphores.get(task as usize) {
        own.wait().await;
    }
    let mut random = fastrand::Rng::with_seed(task);
    let mut operations = 0;
    while let Some(claimed) = field.claim() {
        for _ in 0..claimed {
            let semaphore = &semaphores[random.usize(..semaphores.len())];
            semaphore.post();
            semaphore.wait().await;
        }
        operations += claimed;
    }
    // The first task to finish releases all others.
    for semaphore in semaphores.iter().rev().take_while(|_| !semaphores[0].line().closed) {
        semaphore.close();
    }
    Ok(operations)
}

/// First come, first served, and with no ties to any runtime.
#[derive(Default)]
struct Semaphore(Mutex<SemaphoreCounts>);

#[derive(Default)]
struct SemaphoreCounts {
    posts: u64,
    waits: u64,
    waiting: VecDeque<Waker>,
    closed: bool,
}

impl Semaphore {
    fn line(&self) -> MutexGuard<'_, SemaphoreCounts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self) {
        let mut line = self.line();
        line.posts += 1;
        let first = line.waiting.pop_front();
        drop(line);
        if let Some(first) = first {
            first.wake();
        }
    }

    /// It is only ever awaited by one task, so the waker of the first poll stays good.
    fn wait(&self) -> impl Future<Output = ()> {
        let mut place = None;
        poll_fn(move |cx| {
            let mut line = self.line();
            let arrives = place.is_none();
            line.waits += u64::from(arrives);
            if *place.get_or_insert(line.waits) <= line.posts || line.closed {
                return Poll::Ready(());
            }
            if arrives {
                line.waiting.push_back(cx.waker().clone());
            }
            Poll::Pending
        })
    }

    fn close(&self) {
        let mut line = self.line();
        line.closed = true;
        let waiting = std::mem::take(&mut line.waiting);
        drop(line);
        waiting.into_iter().for_each(Waker::wake);
    }
}
