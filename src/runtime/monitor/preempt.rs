//! The preemption tick.
//!
//! Note "Preemption": the first tick that sees a poll only notes it. The second, a slice later,
//! raises the flag that checkpoints read. Each later one is *rolled forward*, and counts the worker
//! as *held*. When tasks wait and every worker is held, the tick starts a stand-in.
//! Waiting sparks never start one. A waiting `install` does, but only after so long that its caller
//! may well hold a lock which all the workers are blocked on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::lock::Unpoisoned;
use crate::runtime::activity::Stint;
use crate::runtime::seat::Seat;
use crate::runtime::shared::Shared;
use crate::runtime::worker;
use crate::stats::block::Count;
use crate::stats::catalogue::Counter;
use crate::stats::site::SiteId;

/// The ticks that must see one piece of work for its worker to count as held.
const HELD: u64 = 3;
/// The ticks for which every worker must be held before an `install` gets a stand-in.
const INSTALL_PATIENCE: u64 = 50;

/// What the ticks have seen in each seat.
pub(super) struct Holds(Box<[Option<Hold>]>);

struct Hold {
    stint: Stint,
    since: Instant,
    ticks: u64,
    /// The site at the latest tick, and since when it has been that one. A poll can pass through
    /// several labels, and each answers only for its own part.
    site: Option<SiteId>,
    labels_entered: u64,
    site_since: Instant,
}

impl Holds {
    pub(super) fn new(seats: usize) -> Self {
        Self((0..seats).map(|_| None).collect())
    }

    /// At least how long the work now in this seat has run, if that is a slice or more.
    pub(super) fn held_for(&self, shared: &Shared, seat: usize) -> Option<Duration> {
        let hold = self.0[seat].as_ref()?;
        let held = hold.since.elapsed();
        let goes_on = hold.stint == shared.seats[seat].activity.stint();
        (goes_on && held >= shared.settings.time_slice).then_some(held)
    }

    /// Looks at one seat, and returns what is known of its present work.
    fn observe(&mut self, shared: &Shared, index: usize) -> Option<&Hold> {
        let activity = &shared.seats[index].activity;
        // The clock is read on the safe side of each look, so that times are lower bounds.
        let before = Instant::now();
        let (stint, site) = (activity.stint(), activity.site());
        let earlier = self.0[index].take().filter(|hold| hold.stint == stint);
        stint.doing()?;
        let now = Instant::now();
        let labels_entered = activity.labels_entered();
        let first_seen =
            Hold { stint, since: now, ticks: 0, site, labels_entered, site_since: now };
        let mut hold = earlier.unwrap_or(first_seen);
        hold.ticks += 1;
        if (hold.site, hold.labels_entered) != (site, labels_entered) {
            (hold.site, hold.labels_entered, hold.site_since) = (site, labels_entered, now);
        }
        if let Some(site) = site {
            let running_for = before.saturating_duration_since(hold.site_since);
            shared.monitor.profile.lock().unpoisoned().saw_running(site, running_for);
        }
        Some(self.0[index].insert(hold))
    }
}

/// See Note "Preemption".
pub(super) fn tick(shared: &Arc<Shared>) {
    shared.bulletin.post();
    let mut holds = shared.monitor.holds.lock().unpoisoned();
    // For how many ticks all workers so far have been in their present work.
    let mut shortest_hold = u64::MAX;
    for (index, seat) in shared.seats.iter().enumerate().filter(|(_, seat)| seat.is_occupied()) {
        if index >= shared.processors() {
            // A stand-in is needed only while all workers before it are held.
            seat.dismissed.store(shortest_hold < HELD, Relaxed);
        }
        let hold = holds.observe(shared, index).inspect(|hold| preempt(seat, hold));
        shortest_hold = shortest_hold.min(hold.map_or(0, |hold| hold.ticks));
    }
    drop(holds);
    let wanted = (shortest_hold >= HELD && shared.queued_work().is_some())
        || (shortest_hold >= INSTALL_PATIENCE && shared.installs.any_wait());
    if wanted && !shared.bulletin.is_closed() {
        start_stand_in(shared);
    }
}

fn preempt(seat: &Seat, hold: &Hold) {
    match hold.ticks {
        ..=1 => {}
        2 => seat.activity.ask_to_yield(hold.stint),
        HELD.. => seat.counters.count(Counter::PreemptRollforward),
    }
}

fn start_stand_in(shared: &Arc<Shared>) {
    let Some(free) = shared.stand_in_seats().iter().position(|seat| !seat.is_occupied()) else {
        return;
    };
    let index = shared.processors() + free;
    shared.seats[index].dismissed.store(false, Relaxed);
    // If the system refuses a thread, the next tick tries again.
    let _ = worker::start(shared, index, ());
}
