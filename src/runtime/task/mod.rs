//! Tasks: their creation, and the way from a wake to a queue. async-task supplies the state
//! machine that keeps a task in at most one queue and on at most one thread.

mod join;
mod registry;
mod supervised;

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16};

use async_task::ScheduleInfo;

pub use self::join::{JoinError, JoinHandle};
pub(crate) use self::join::{drop_quietly, panic_message};
pub(crate) use self::registry::Registry;
use self::registry::Ticket;
use super::context::{self, Context};
use super::monitor::ReadyStamp;
use super::shared::Shared;
use super::sleep::Work;
use super::worker::Worker;
use crate::stats::block::Count;
use crate::stats::catalogue::{Counter, Route};
use crate::stats::site::SiteId;
use crate::trace::{ThreadId, ThreadKind};

/// The right to poll a task once.
pub(crate) type Task = async_task::Runnable<Meta>;

/// A task's link to its cluster. Each worker has one of its own for the tasks that it spawns, so
/// that spawning does not fight over one reference count.
#[repr(align(128))]
pub(crate) struct Home {
    pub(crate) shared: Arc<Shared>,
    registry: usize,
}

impl Home {
    /// `processor` is `None` for threads that are not one.
    pub(crate) fn new(shared: Arc<Shared>, processor: Option<usize>) -> Arc<Self> {
        Arc::new(Self { registry: processor.unwrap_or(shared.processors()), shared })
    }

    fn registry(&self) -> &Registry {
        &self.shared.registries[self.registry]
    }
}

/// What the scheduler keeps with each task.
pub(crate) struct Meta {
    home: Arc<Home>,
    pub(crate) site: SiteId,
    pub(crate) ready: ReadyStamp,
    pub(crate) traced: ThreadId,
    ticket: Ticket,
    last_seat: AtomicU16,
    aborted: AtomicBool,
    /// Spawned after shutdown began. It is not counted, or a thread that kept spawning would keep
    /// the books from ever balancing.
    refused: bool,
}

impl Meta {
    const NEVER_RAN: u16 = u16::MAX;

    /// Notes where the task runs now, and returns whether it last ran elsewhere.
    #[inline]
    pub(crate) fn moves_to(&self, seat: usize) -> bool {
        let last = self.last_seat.load(Relaxed);
        if last == seat as u16 {
            return false;
        }
        self.last_seat.store(seat as u16, Relaxed);
        last != Self::NEVER_RAN
    }
}

/// Spawns on the cluster of `home`, from a thread that may be one of its workers.
#[inline]
pub(crate) fn spawn<F>(
    home: &Arc<Home>,
    future: F,
    location: &'static Location<'static>,
) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    context::with(|context| {
        let worker = context.worker_of(&home.shared);
        let meta = Meta {
            home: Arc::clone(worker.map_or(home, |worker| &worker.home)),
            site: SiteId::of_location(location),
            ready: ReadyStamp::default(),
            traced: ThreadId::default(),
            ticket: Ticket::default(),
            last_seat: AtomicU16::new(Meta::NEVER_RAN),
            aborted: AtomicBool::new(false),
            refused: home.shared.bulletin.is_closed(),
        };
        let (task, output) = supervised::allocate(future, meta);
        launch(&home.shared, worker, task);
        JoinHandle::new(output)
    })
}

fn launch(shared: &Shared, worker: Option<&Worker<'_>>, task: Task) {
    if task.metadata().refused {
        return cancel(task);
    }
    count(shared, worker, Counter::TasksSpawned);
    let meta = task.metadata();
    shared.trace(worker, |lane| lane.create(&meta.traced, ThreadKind::Task, meta.site));
    match worker {
        Some(worker) => worker.push(task),
        None => send(shared, task),
    }
}

/// Counts an event for the worker that the caller is, or else for `outside`.
#[inline]
fn count(shared: &Shared, worker: Option<&Worker<'_>>, counter: Counter) {
    match worker {
        Some(worker) => worker.seat.counters.count(counter),
        None => shared.outside.count(counter),
    }
}

/// Where every wake ends up.
#[inline]
fn schedule(task: Task, info: ScheduleInfo) {
    context::with(|context| match context.worker_of(&task.metadata().home.shared) {
        Some(worker) if info.woken_while_running => worker.push_between_polls(task),
        Some(worker) => worker.wake(task),
        None => schedule_from_outside(context, task),
    });
}

#[inline(never)]
fn schedule_from_outside(context: Context<'_, '_>, task: Task) {
    // Once it is queued the task can end, and take its link to the cluster with it.
    let shared = Arc::clone(&task.metadata().home.shared);
    match context {
        Context::Reaper(reaper) if reaper.reaps(&shared) => reaper.condemn(task),
        _ => {
            shared.outside.count(Counter::TasksExternWakes);
            let (meta, processors) = (task.metadata(), shared.processors() as u16);
            let on = || Some(meta.last_seat.load(Relaxed)).filter(|&seat| seat < processors);
            shared.trace(None, |lane| lane.wake(&meta.traced, on().unwrap_or(0)));
            send(&shared, task);
        }
    }
}

/// Queues a task from a thread that has no queue here, where the task last ran if it has.
#[inline(never)]
pub(crate) fn send(shared: &Shared, task: Task) {
    let meta = task.metadata();
    meta.ready.stamp(shared, fastrand::u32(..));
    let last_seat = usize::from(meta.last_seat.load(Relaxed));
    let processor = if last_seat < shared.processors() { last_seat } else { shared.next_queue() };
    let outside = &shared.outside;
    match shared.queues[processor].send(task, || outside.count_try(Route::PUSH_EXTERN, true)) {
        Ok(()) => shared.sleep.announce(Work::For(processor), outside),
        Err(task) => {
            outside.count_try(Route::PUSH_EXTERN, false);
            cancel(task);
        }
    }
}

/// Drops the task's future on this thread, and tells its handle.
pub(crate) fn cancel(task: Task) {
    task.metadata().aborted.store(true, Release);
    task.run();
}
