//! The preemption tick.
//!
//! Note "Preemption": the first tick that sees a poll only notes it. The second, a slice later,
//! raises the flag that checkpoints read. Each later one is *rolled forward*, and counts the worker
//! as *held*. When tasks wait and every worker is held, the tick starts a stand-in.
//! Waiting sparks never start one. A waiting `install` does, but only after so long that its caller
//! may well hold a lock which all the workers are blocked on.
//!
//! A cluster with timers or sockets cannot wait three ticks for each stand-in. There, once every processor
//! has been asked to yield and work waits, the timer looks twice a millisecond, and starts a stand-in
//! whenever two looks in a row find every worker in the same work.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use sparktop_model::catalogue::Counter;

use crate::lock::Unpoisoned;
use crate::runtime::activity::WorkId;
use crate::runtime::remote::Remote;
use crate::runtime::shared::Shared;
use crate::runtime::worker;
use crate::stats::block::Count;
use crate::stats::site::SiteId;

/// The ticks that must see one piece of work for its worker to count as held.
const HELD: u64 = 3;
/// The ticks for which every worker must be held before an `install` gets a stand-in.
const INSTALL_PATIENCE: u64 = 50;

/// How soon [`Relief`] looks again.
pub(super) const RELIEF_PACE: Duration = Duration::from_micros(500);

/// What the ticks have seen of each worker.
pub(super) struct SeenWorks(Box<[Option<SeenWork>]>);

struct SeenWork {
    work_id: WorkId,
    since: Instant,
    ticks: u64,
    latest_tick: Instant,
    /// The site at the latest tick, and since when it has been that one. A poll can pass through
    /// several labels, and each answers only for its own part.
    site: Option<SiteId>,
    labels_entered: u64,
    site_since: Instant,
}

impl SeenWorks {
    pub(super) fn new(workers: usize) -> Self {
        Self((0..workers).map(|_| None).collect())
    }

    /// At least how long the work now on this worker has run, if that is a slice or more.
    pub(super) fn held_for(&self, shared: &Shared, index: usize) -> Option<Duration> {
        let work = self.0[index].as_ref()?;
        let held = work.since.elapsed();
        let goes_on = work.work_id == shared.remotes[index].activity.work_id();
        (goes_on && held >= shared.settings.time_slice).then_some(held)
    }

    /// Looks at one worker, and returns what is known of its present work.
    fn observe(&mut self, shared: &Shared, index: usize) -> Option<&SeenWork> {
        let activity = &shared.remotes[index].activity;
        // The clock is read on the safe side of each look, so that times are lower bounds.
        let before = Instant::now();
        let (work_id, site) = (activity.work_id(), activity.site());
        let earlier = self.0[index].take().filter(|work| work.work_id == work_id);
        work_id.doing()?;
        let now = Instant::now();
        let labels_entered = activity.labels_entered();
        let first_seen = SeenWork {
            work_id,
            since: now,
            ticks: 0,
            latest_tick: now,
            site,
            labels_entered,
            site_since: now,
        };
        let mut work = earlier.unwrap_or(first_seen);
        // Ticks pause while all sleep, so the time since the one before counts only within one poll.
        let since_tick = now - std::mem::replace(&mut work.latest_tick, now);
        let step = if work.ticks == 0 { shared.settings.time_slice } else { since_tick };
        work.ticks += 1;
        if (work.site, work.labels_entered) != (site, labels_entered) {
            (work.site, work.labels_entered, work.site_since) = (site, labels_entered, now);
        }
        if let Some(site) = site {
            let running_for = before.saturating_duration_since(work.site_since);
            shared.monitor.profile.lock().unpoisoned().saw_running(site, step, running_for);
        }
        Some(self.0[index].insert(work))
    }
}

/// See Note "Preemption".
pub(super) fn tick(shared: &Arc<Shared>) {
    shared.notices.post();
    let mut seen = shared.monitor.seen.lock().unpoisoned();
    // For how many ticks all workers so far have been in their present work.
    let mut shortest_hold = u64::MAX;
    let has_relief = needs_relief(shared);
    for (index, remote) in
        shared.remotes.iter().enumerate().filter(|(_, remote)| remote.is_occupied())
    {
        if index >= shared.processors() {
            // A stand-in is needed only while all workers before it are held.
            remote.dismissed.store(shortest_hold < if has_relief { 1 } else { HELD }, Relaxed);
        }
        let work = seen.observe(shared, index).inspect(|work| preempt(remote, work));
        shortest_hold = shortest_hold.min(work.map_or(0, |work| work.ticks));
    }
    drop(seen);
    let wanted = (shortest_hold >= HELD && shared.queued_work().is_some())
        || (shortest_hold >= INSTALL_PATIENCE && shared.installs.any_wait());
    if wanted && !shared.notices.is_closed() {
        start_stand_in(shared);
    }
}

fn needs_relief(shared: &Shared) -> bool {
    let processors = &shared.remotes[..shared.processors()];
    shared.sleep.is_driver_in_use()
        && processors.iter().all(|it| it.activity.is_asked_to_yield())
        && shared.driver.is_awaited()
}

/// The work of each stand-in at the last look, if all had some.
#[derive(Default)]
pub(super) struct Relief(Option<Vec<WorkId>>);

impl Relief {
    /// Returns whether to look again soon.
    pub(super) fn look(&mut self, shared: &Arc<Shared>) -> bool {
        let (earlier, stand_ins) = (self.0.take(), shared.stand_in_remotes());
        let is_pressing = needs_relief(shared)
            && !stand_ins.iter().all(Remote::is_occupied)
            && !shared.notices.is_closed()
            && (shared.queued_work().is_some() || shared.driver.has_due_work());
        if is_pressing {
            let works =
                stand_ins.iter().filter(|it| it.is_occupied()).map(|it| it.activity.work_id());
            self.0 = works.map(|it| it.doing().and(Some(it))).collect();
            if self.0.take_if(|works| Some(&*works) == earlier.as_ref()).is_some() {
                start_stand_in(shared);
            }
        }
        is_pressing
    }
}

fn preempt(remote: &Remote, work: &SeenWork) {
    match work.ticks {
        ..=1 => {}
        2 => remote.activity.ask_to_yield(work.work_id),
        HELD.. => remote.counters.count(Counter::PreemptRollforward),
    }
}

fn start_stand_in(shared: &Arc<Shared>) {
    let Some(free) = shared.stand_in_remotes().iter().position(|remote| !remote.is_occupied())
    else {
        return;
    };
    let index = shared.processors() + free;
    shared.remotes[index].dismissed.store(false, Relaxed);
    // If the system refuses a thread, the next tick tries again.
    let _ = worker::start(shared, index, ());
}
