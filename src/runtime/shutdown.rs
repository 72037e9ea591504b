//! Ending a cluster.
//!
//! Note "Shutdown": the steps, in order.
//!
//! 1. Close the notices and wake all workers. Each leaves after its present poll. A spawn that sees
//!    the notices closed drops its future at once.
//! 2. Close the registries and abort every task in them. A task in its first poll finds
//!    its registry closed and cancels itself. One in a later poll goes back to its worker's queue.
//!    Then close the blocking pool, which cancels the calls that have not begun, and the driver, which
//!    wakes whoever still waits for one of its timers or sockets.
//! 3. Empty the queues again and again, until no task is alive and all threads have left, or time
//!    is up. The queues stay open meanwhile, because a wake may come from under a lock that the
//!    task's own drop takes, so the waker must not be the one to drop it.
//! 4. Close the queues, and empty them and the pools. A spawn that missed step 1 either got in before
//!    this, or is refused and drops its future itself.
//! 5. Join the threads that have left. A stuck one empties its own queue if it ever returns.
//!
//! Steps 2 to 5 run destructors, which can block, for instance on a lock that a stuck task holds. So
//! they have a thread of their own, which is left behind too if it stops getting anywhere.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{ptr, thread};

use sparktop_model::catalogue::Counter;

use super::context::Context;
use super::queue::{QueuePart, ReadyQueue};
use super::shared::Shared;
use super::task::{Home, Task};
use super::worker;
use crate::lock::Unpoisoned;
use crate::stats::block::Count;
use crate::trace::Mark;
use crate::wait::wait_until;

/// How much longer than the timeout one destructor may take.
const DROP_PATIENCE: Duration = Duration::from_millis(500);

/// See Note "Shutdown".
pub(crate) fn shut_down(home: &Arc<Home>) {
    let shared = &*home.shared;
    shared.trace(None, |lane| lane.note(Mark::Shutdown));
    shared.notices.close();
    shared.sleep.close();

    let own_index = worker::current_worker_index(shared);
    let (working, finished) = mpsc::channel::<()>();
    let undertaker = thread::Builder::new().name("sparktop-end".into()).spawn({
        let home = Arc::clone(home);
        move || {
            wind_down(&home, own_index);
            drop(working);
        }
    });
    let Ok(undertaker) = undertaker else { return wind_down(home, own_index) };

    let patience = shared.settings.shutdown_timeout.saturating_add(DROP_PATIENCE);
    let mut alive = shared.tasks_alive();
    while finished.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
        let still_alive = shared.tasks_alive();
        if still_alive >= std::mem::replace(&mut alive, still_alive) {
            return;
        }
    }
    // If it panicked, it has said so itself.
    let _ = undertaker.join();
}

/// `own_index` is that of the thread which asked for shutdown, if it is a worker.
fn wind_down(home: &Arc<Home>, own_index: Option<usize>) {
    let shared = &*home.shared;
    let other_workers =
        || shared.remotes.iter().enumerate().filter(|&(index, _)| Some(index) != own_index);

    let reaper = Reaper::new(home);
    for task in shared.registries.iter().flat_map(|registry| registry.close()) {
        reaper.reap(|| task.abort());
    }
    reaper.reap(|| shared.blocking.close());
    reaper.reap(|| shared.driver.close(&shared.outside));

    wait_until(shared.settings.shutdown_timeout, || {
        shared.queues.iter().for_each(|queue| reaper.reap_queue(queue));
        // A task that asked for shutdown lives on.
        other_workers().all(|(_, remote)| !remote.is_occupied())
            && !shared.blocking.has_threads()
            && shared.tasks_alive() <= u64::from(own_index.is_some())
    });

    for queue in &shared.queues {
        queue.close();
        reaper.reap_queue(queue);
    }
    shared.remotes.iter().for_each(|remote| remote.pool.discard_thunks(shared));

    let threads_that_left = other_workers()
        .filter(|(_, remote)| !remote.is_occupied())
        .filter_map(|(_, remote)| remote.thread.lock().unpoisoned().take());
    for thread in threads_that_left {
        let _ = thread.join();
    }
}

/// Cancels tasks on the calling thread. Tasks that wake meanwhile come here and not to a queue, so
/// a chain of drops neither recurses nor shows up as pushes.
pub(crate) struct Reaper {
    pub(crate) home: Arc<Home>,
    condemned: RefCell<Vec<Task>>,
}

impl Reaper {
    pub(crate) fn new(home: &Arc<Home>) -> Self {
        Self { home: Arc::clone(home), condemned: RefCell::default() }
    }

    pub(crate) fn reaps(&self, cluster: &Shared) -> bool {
        ptr::eq(&*self.home.shared, cluster)
    }

    pub(crate) fn condemn(&self, task: Task) {
        self.condemned.borrow_mut().push(task);
    }

    pub(crate) fn reap_queue(&self, queue: &ReadyQueue<Task>) {
        while let Some(task) = queue.pop(QueuePart::Inbox) {
            self.home.shared.outside.count(Counter::PopDropped);
            self.reap(|| self.condemn(task));
        }
    }

    /// Cancels every task that `body` condemns or wakes, and those that their drops wake.
    fn reap(&self, body: impl FnOnce()) {
        Context::Reaper(self).enter(|| {
            body();
            std::iter::from_fn(|| self.condemned.borrow_mut().pop()).for_each(Task::cancel);
        });
    }
}
