//! Where one runtime's workers tell what they are doing, and how a thread finds that place.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use crossbeam_utils::CachePadded;
use tokio::runtime::{self, Handle};

use super::core::WorkerIndex;
use super::profile::RunProfile;
use super::report::WorkerReport;
use crate::lock::Unpoisoned;

static ALL_REPORTS: Mutex<Vec<Weak<Reports>>> = Mutex::new(Vec::new());
static ALL_REPORTS_MADE: AtomicU64 = AtomicU64::new(0);

/// Hooks, labels and watches of one runtime share it. It holds no `Handle`, because the runtime
/// owns the hooks and would never be freed.
pub(super) struct Reports {
    pub(super) runtime: runtime::Id,
    /// One for each worker. Where Tokio does not tell a thread which worker it is, more follow, for
    /// *unplaced* threads.
    pub(super) all: Box<[CachePadded<WorkerReport>]>,
    workers: usize,
    /// What has been collected from the workers.
    pub(super) profile: Mutex<RunProfile>,
    /// Whether hooks time every poll.
    pub(super) times_all_polls: AtomicBool,
    watches: AtomicUsize,
}

impl Reports {
    /// The runtime's reports, which are made if there are none.
    pub(super) fn of(runtime: &Handle) -> Arc<Self> {
        let mut all_reports = ALL_REPORTS.lock().unpoisoned();
        find_in(&all_reports, runtime.id()).unwrap_or_else(|| {
            let workers = runtime.metrics().num_workers();
            let is_untold = workers > 1 && WorkerIndex::of_this_thread() == WorkerIndex::Untold;
            // Threads that have handed their workers on keep their reports for a while.
            let count = if is_untold { 3 * workers } else { workers };
            let reports = Arc::new(Self {
                workers,
                runtime: runtime.id(),
                all: (0..count).map(|_| Default::default()).collect(),
                profile: Mutex::default(),
                times_all_polls: AtomicBool::new(false),
                watches: AtomicUsize::new(0),
            });
            all_reports.retain(|reports| reports.strong_count() > 0);
            all_reports.push(Arc::downgrade(&reports));
            ALL_REPORTS_MADE.fetch_add(1, Release);
            reports
        })
    }

    pub(super) fn find(runtime: runtime::Id) -> Option<Arc<Self>> {
        find_in(&ALL_REPORTS.lock().unpoisoned(), runtime)
    }

    /// What [`Self::find`] said holds until this changes.
    pub(super) fn made_so_far() -> u64 {
        ALL_REPORTS_MADE.load(Acquire)
    }

    pub(super) fn placed(&self) -> &[CachePadded<WorkerReport>] {
        &self.all[..self.workers]
    }

    pub(super) fn unplaced(&self) -> &[CachePadded<WorkerReport>] {
        &self.all[self.workers..]
    }

    /// Which report the calling thread has, or would take if it ran a worker of this runtime.
    pub(super) fn own_index(&self) -> Option<usize> {
        thread_local!(static LATEST: Cell<usize> = const { Cell::new(0) });

        match WorkerIndex::of_this_thread() {
            WorkerIndex::Known(index) => (index < self.workers).then_some(index),
            WorkerIndex::NoWorker => None,
            WorkerIndex::Untold if self.workers == 1 => Some(0),
            WorkerIndex::Untold if self.all.get(LATEST.get()).is_some_and(|it| it.is_ours()) => {
                Some(LATEST.get())
            }
            WorkerIndex::Untold => {
                // Two new threads must not both take the first that is free.
                let first = fastrand::usize(..self.unplaced().len());
                let unplaced =
                    (self.workers..self.all.len()).cycle().skip(first).take(self.unplaced().len());
                let index = unplaced.min_by_key(|&index| self.all[index].occupancy())?;
                LATEST.set(index);
                Some(index)
            }
        }
    }

    /// A first watch starts with no polls from before it.
    pub(super) fn add_watch(&self) {
        let mut profile = self.profile.lock().unpoisoned();
        if self.watches.fetch_add(1, Relaxed) == 0 {
            self.all.iter().for_each(|report| drop(report.take_profile()));
            *profile = RunProfile::default();
        }
    }

    pub(super) fn remove_watch(&self) {
        self.watches.fetch_sub(1, Relaxed);
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watches.load(Relaxed) > 0
    }
}

fn find_in(all_reports: &[Weak<Reports>], runtime: runtime::Id) -> Option<Arc<Reports>> {
    all_reports.iter().filter_map(Weak::upgrade).find(|reports| reports.runtime == runtime)
}
