//! Helping: a busy processor takes from a queue whose tasks have waited much longer than its own.
//!
//! Cforall stamps each task with the time, which costs a clock read per push. Instead we mark one
//! other queue. If a task from before the mark is still there when we have been through our own
//! queue twice, it has waited at least twice as long as ours do.

use std::time::{Duration, Instant};

use sparktop_model::catalogue::Route;

use super::Worker;
use crate::runtime::queue::{Owner, QueuePosition};
use crate::runtime::sleep::Work;
use crate::runtime::task::Task;

/// Polls between two checks. A timer tick brings one on too, in case polls are long.
const CHECK_EVERY: u64 = 64;
/// A shorter wait is not worth a cold cache.
const LEAST_WAIT: Duration = Duration::from_micros(500);
/// How many empty queues one check passes over. After a tick it is all of them.
const SCAN: usize = 4;

pub(super) struct Helper {
    turns: u64,
    victim: usize,
    watch: Option<WatchedQueue>,
}

struct WatchedQueue {
    mark: QueuePosition,
    /// The turn by which we will have been through our own queue twice.
    due_turn: u64,
    since: Instant,
}

impl Helper {
    pub(super) fn new(processor: usize) -> Self {
        Self { turns: 0, victim: processor, watch: None }
    }

    /// Called before each local pop.
    #[inline]
    pub(super) fn help(
        &mut self,
        worker: &Worker<'_>,
        own: &Owner<'_, Task>,
        ticked: bool,
    ) -> Option<Task> {
        self.turns += 1;
        let due = ticked || self.turns.is_multiple_of(CHECK_EVERY);
        if due { self.check(worker, own, ticked) } else { None }
    }

    #[inline(never)]
    fn check(&mut self, worker: &Worker<'_>, own: &Owner<'_, Task>, ticked: bool) -> Option<Task> {
        let queues = &worker.shared.queues;
        let own_backlog = own.queue().len();
        if own_backlog == 0 {
            // We are about to steal anyway.
            return None;
        }
        if let Some(watch) = &self.watch {
            // Looking costs the victim a cache miss, so first wait until the answer could matter.
            if self.turns < watch.due_turn || watch.since.elapsed() < LEAST_WAIT {
                return None;
            }
            if let Some(part) = queues[self.victim].waiting_since(watch.mark) {
                let task = worker.take_from(self.victim, part, Route::POP_HELP)?;
                // We leave our own tasks waiting, which Note "Requeue" does not allow for.
                worker.announce(Work::Any);
                return Some(task);
            }
        }
        let scan = if ticked { queues.len() } else { SCAN.min(queues.len()) };
        self.watch = (0..scan).find_map(|_| {
            self.victim = (self.victim + 1) % queues.len();
            let queue = &queues[self.victim];
            (self.victim != worker.index && !queue.is_empty()).then(|| WatchedQueue {
                mark: queue.mark(),
                due_turn: self.turns + 2 * own_backlog,
                since: Instant::now(),
            })
        });
        None
    }
}
