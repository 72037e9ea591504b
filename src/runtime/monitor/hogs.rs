//! What the timer tells the log of holds. Only a task's poll can be a hog: a spark or an `install`
//! is meant to run to its end, and so is a poll while it makes or awaits sparks.

use std::time::Instant;

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::{Doing, Hold, HoldKind, Site};

use crate::runtime::activity::WorkId;
use crate::runtime::remote::Remote;
use crate::runtime::shared::Shared;
use crate::stats::holds::{HoldId, HoldLog, Sighting};

pub(super) struct HogWatch {
    log: HoldLog,
    workers: Box<[Stretch]>,
}

/// A worker's poll, or the part of it since it last had to do with a spark.
#[derive(Clone, Copy, Default)]
struct Stretch {
    number: u64,
    work_id: Option<WorkId>,
    spark_events: u64,
    is_join: bool,
}

impl HogWatch {
    pub(super) fn new(started: Instant, processors: usize, workers: usize) -> Self {
        Self {
            log: HoldLog::new(started, processors),
            workers: vec![Stretch::default(); workers].into(),
        }
    }

    pub(super) fn look(&mut self, shared: &Shared) {
        let has_new_hog = self.log.look(Instant::now(), |log| {
            let workers = (0..).zip(shared.remotes.iter().zip(&mut self.workers));
            for (index, (remote, stretch)) in workers.filter(|(_, (it, _))| it.is_occupied()) {
                let Some(kind) = stretch.follow(shared, remote) else { continue };
                let id = HoldId { kind, holder: index, work: stretch.number };
                let processor = Some(index).filter(|&it| (it as usize) < shared.processors());
                let sighting =
                    Sighting { id, processor, site: remote.activity.site(), since: None };
                log.saw(sighting, || remote.kernel.reading());
            }
        });
        if has_new_hog {
            shared.monitor.outlet.send_at_once();
        }
    }

    pub(super) fn count_in(&self, sites: &mut [Site]) {
        self.log.count_in(sites);
    }

    pub(super) fn hogs(&self) -> Vec<Hold> {
        self.log.hogs()
    }
}

impl Stretch {
    /// `None` while the worker is in no poll of its own.
    fn follow(&mut self, shared: &Shared, remote: &Remote) -> Option<HoldKind> {
        let work_id = remote.activity.work_id();
        let taken = [Counter::SparksWaits, Counter::SparksStolen].map(|it| remote.counters.get(it));
        let spark_events = remote.sparks_made() + taken[0] + taken[1];
        let has_sparked = std::mem::replace(&mut self.spark_events, spark_events) != spark_events;
        let is_same = self.work_id.replace(work_id) == Some(work_id);
        // Those events may be of the poll before, and an unfenced join leaves no other sign.
        self.is_join = match is_same {
            true => self.is_join || has_sparked,
            false => remote.activity.has_forked() || (has_sparked && shared.unfenced_workers.any()),
        };
        self.number += u64::from(has_sparked || !is_same);
        let is_own = work_id.doing() == Some(Doing::Task) && !remote.timesheet.is_waiting();
        is_own.then_some(if self.is_join { HoldKind::Join } else { HoldKind::Poll })
    }
}
