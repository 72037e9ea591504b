//! What a look at a runtime tells the log of holds.
//!
//! A poll in a report is timed as such. A worker with no poll there can only be seen to stand still,
//! which is a hog if its thread sleeps meanwhile: many short polls that compute look like a long one.

use std::time::{Duration, Instant};

use sparktop_model::frame::{HoldKind, OsState};
use sparktop_model::units::nanoseconds;

use super::census::RuntimeThreads;
use super::report::WorkerView;
use super::worker::WorkerTracker;
use crate::cpu_time;
use crate::stats::holds::{HoldId, HoldLog, Sighting};
use crate::stats::kernel::{KernelThread, ThreadReading};

/// A thread that is about to be a hog has kept its worker still for at least this long.
const NEARLY_A_HOG: Duration = Duration::from_millis(150);
/// Sets the holders that are threads apart from those that are workers or reports.
const THREAD: u32 = 1 << 31;

/// One look.
pub(super) struct Scene<'a> {
    pub(super) now: Instant,
    pub(super) origin: Instant,
    pub(super) workers: &'a [WorkerTracker],
    /// The reports of unplaced threads.
    pub(super) unplaced: &'a [WorkerView],
    pub(super) threads: Option<&'a RuntimeThreads<'a>>,
    /// Whether those are all.
    pub(super) has_all_threads: bool,
}

impl Scene<'_> {
    pub(super) fn tell(&self, log: &mut HoldLog) {
        let mut threadless = Vec::new();
        for (index, worker) in (0..).zip(self.workers) {
            let (view, processor) = (&worker.view, Some(index));
            if worker.poll.is_some() {
                tell_of_poll(log, view, index, processor);
            } else if worker.progress.stands_still() {
                match self.lone_driver().or(view.kernel()) {
                    Some(thread) => log.saw(self.silence(index, worker), || thread.reading()),
                    None => threadless.push((index, worker)),
                }
            }
        }
        self.tell_of_threads(log, &threadless);
        for &(thread, task) in self.threads.iter().flat_map(|it| &it.in_local_tasks) {
            log.saw(silence_of(thread, task, None), || thread.reading());
        }
    }

    fn lone_driver(&self) -> Option<&KernelThread> {
        match (self.workers, &self.threads?.drivers[..]) {
            ([_], [(thread, _)]) => Some(thread),
            _ => None,
        }
    }

    fn silence(&self, index: u32, worker: &WorkerTracker) -> Sighting {
        let since = worker.progress.silent_since;
        let id = HoldId {
            kind: HoldKind::Silence,
            holder: index,
            work: nanoseconds(since - self.origin),
        };
        Sighting { id, processor: Some(index), site: None, since: Some(since) }
    }

    /// `threadless` are the workers that stand still, and whose threads are not known.
    fn tell_of_threads(&self, log: &mut HoldLog, threadless: &[(u32, &WorkerTracker)]) {
        let is_unexplained = |&&(index, worker): &&(u32, &WorkerTracker)| {
            self.now - worker.progress.silent_since >= NEARLY_A_HOG
                && log.lasting_hogs().all(|hog| hog.processor != Some(index))
        };
        let processor = match Vec::from_iter(threadless.iter().filter(is_unexplained))[..] {
            [&(only, _)] => Some(only),
            _ => None,
        };
        for (holder, view) in (self.workers.len() as u32..).zip(self.unplaced) {
            tell_of_poll(log, view, holder, processor);
        }
        let polling = self.unplaced.iter().filter(|view| view.poll.is_some());
        let Some(threads) = self.threads.filter(|_| self.has_all_threads) else {
            for &(index, worker) in threadless.iter().filter(|_| polling.clone().count() == 0) {
                log.saw(self.silence(index, worker), read_whole_process);
            }
            return;
        };
        if threadless.is_empty() || threads.drivers.len() > self.workers.len() {
            return;
        }
        let told =
            self.workers.iter().map(|it| &it.view).chain(polling).filter_map(WorkerView::kernel);
        for &(thread, is_polling) in &threads.drivers {
            if is_polling && told.clone().all(|it| it.tid != thread.tid) {
                log.saw(silence_of(thread, 0, processor), || thread.reading());
            }
        }
    }
}

fn tell_of_poll(log: &mut HoldLog, view: &WorkerView, holder: u32, processor: Option<u32>) {
    if let Some(poll) = view.poll {
        let id = HoldId { kind: HoldKind::Poll, holder, work: view.polls_begun };
        let sighting = Sighting { id, processor, site: Some(poll.site), since: Some(poll.since) };
        log.saw(sighting, || view.kernel()?.reading());
    }
}

fn silence_of(thread: &KernelThread, work: u64, processor: Option<u32>) -> Sighting {
    let id = HoldId { kind: HoldKind::Silence, holder: THREAD | thread.tid, work };
    Sighting { id, processor, site: None, since: None }
}

/// A worker whose thread cannot be found has surely slept if all threads but the caller have.
fn read_whole_process() -> Option<ThreadReading> {
    let own = KernelThread::current()?.tid;
    let is_asleep =
        KernelThread::all().all(|it| it.tid == own || it.state() != Some(OsState::Running));
    Some(ThreadReading {
        tid: None,
        cpu_ns: nanoseconds(cpu_time::of_process()),
        wait_ns: 0,
        is_asleep,
    })
}
