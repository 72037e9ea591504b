//! Tasks: their creation, and the way from a wake to a queue.

mod blocking;
mod cell;
mod home;
mod join;
mod panics;
mod registry;
mod supervised;

use std::cell::Cell;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};

use sparktop_model::catalogue::{Counter, Route};

pub(crate) use self::blocking::{BlockingPool, spawn_blocking};
pub(crate) use self::home::{Home, OwnHome};
pub use self::join::{JoinError, JoinHandle};
pub(crate) use self::panics::{Payload, drop_quietly, panic_message, quietly};
pub(crate) use self::registry::Registry;
use self::registry::RegistryKey;
use self::supervised::Supervised;
use super::context::{self, Context};
use super::monitor::ReadyStamp;
use super::shared::Shared;
use super::sleep::Work;
use super::worker::Worker;
use crate::stats::block::Count;
use crate::stats::site::SiteId;
use crate::trace::{ThreadId, ThreadKind};

/// The right to poll a task once.
pub(crate) type Task = cell::Runnable<Meta>;

/// What the scheduler keeps with each task.
pub(crate) struct Meta {
    home: Arc<Home>,
    pub(crate) site: SiteId,
    pub(crate) ready: ReadyStamp,
    pub(crate) traced: ThreadId,
    registry_key: RegistryKey,
    last_worker: AtomicU16,
    /// Spawned after shutdown began. It is not counted, or a thread that kept spawning would keep
    /// the books from ever balancing.
    refused: bool,
    #[expect(
        dead_code,
        reason = "`sparktop why` reads it, to tell a task from a later one at its address"
    )]
    id: u64,
    #[expect(dead_code, reason = "`sparktop why` reads it")]
    is_blocking_call: bool,
}

/// Each thread takes a run of ids at a time.
#[inline]
fn next_id() -> u64 {
    const RUN: u64 = 1024;
    static RUNS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static LATEST: Cell<u64> = const { Cell::new(0) });

    let latest = Some(LATEST.get()).filter(|it| !it.is_multiple_of(RUN));
    let id = latest.unwrap_or_else(|| RUNS.fetch_add(RUN, Relaxed)) + 1;
    LATEST.set(id);
    id
}

impl Meta {
    const NEVER_RAN: u16 = u16::MAX;

    #[inline(always)]
    fn new(home: Arc<Home>, location: &'static Location<'static>) -> Self {
        let (site, id) = (SiteId::of_location(location), next_id());
        Self {
            site,
            ready: ReadyStamp::default(),
            traced: ThreadId::default(),
            registry_key: RegistryKey::default(),
            last_worker: AtomicU16::new(Self::NEVER_RAN),
            id,
            is_blocking_call: false,
            refused: home.shared.notices.is_closed(),
            home,
        }
    }

    /// Notes where the task runs now, and returns whether it last ran elsewhere.
    #[inline]
    pub(crate) fn moves_to(&self, index: usize) -> bool {
        let last = self.last_worker.load(Relaxed);
        if last == index as u16 {
            return false;
        }
        self.last_worker.store(index as u16, Relaxed);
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
        let own_home = || worker.map_or_else(|| Arc::clone(home), |it| it.home.take_clone());
        let meta = || Meta::new(own_home(), location);
        let (task, output) = cell::allocate(Supervised { future: Some(future) }, meta);
        launch(&home.shared, worker, task);
        JoinHandle { task: output }
    })
}

#[inline]
fn launch(shared: &Shared, worker: Option<&Worker<'_>>, task: Task) {
    if task.metadata().refused {
        return task.cancel();
    }
    shared.count(worker, Counter::TasksSpawned, 1);
    let meta = task.metadata();
    shared.trace(worker, |lane| lane.create(&meta.traced, ThreadKind::Task, meta.site));
    match worker {
        Some(worker) => worker.push(task),
        None => send(shared, task),
    }
}

impl cell::Metadata for Meta {
    /// Where the wake of every parked task ends up.
    #[inline]
    fn schedule(task: Task) {
        context::with(|context| match context.worker_of(&task.metadata().home.shared) {
            Some(worker) => worker.wake(task),
            None => schedule_from_outside(context, task),
        });
    }

    #[inline]
    fn recycle(self) {
        context::with(|context| {
            if let Some(worker) = context.worker() {
                worker.home.recycle(self.home);
            }
        });
    }
}

#[inline(never)]
fn schedule_from_outside(context: Context<'_, '_>, task: Task) {
    // Once it is queued the task can end, and take its link to the cluster with it.
    let shared = Arc::clone(&task.metadata().home.shared);
    match context {
        // Nobody would run it, and its destructors are the parent's to run.
        _ if shared.origin.is_inherited() => {}
        Context::Reaper(reaper) if reaper.reaps(&shared) => reaper.condemn(task),
        _ => {
            shared.outside.count(Counter::TasksExternWakes);
            let (meta, processors) = (task.metadata(), shared.processors() as u16);
            let on = || Some(meta.last_worker.load(Relaxed)).filter(|&index| index < processors);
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
    let last_worker = usize::from(meta.last_worker.load(Relaxed));
    let processor =
        if last_worker < shared.processors() { last_worker } else { shared.next_queue() };
    let outside = &shared.outside;
    match shared.queues[processor].send(task, || outside.count_try(Route::PUSH_EXTERN, true)) {
        Ok(()) => shared.sleep.announce(Work::For(processor), outside),
        Err(task) => {
            outside.count_try(Route::PUSH_EXTERN, false);
            task.cancel();
        }
    }
}
