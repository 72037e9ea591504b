//! The preemption tick.
//!
//! Note "Preemption": the first tick that sees a poll only notes it. The second, a slice later,
//! raises the flag that checkpoints read. Each later one is *rolled forward*, and counts the worker
//! as *held*. When tasks wait and every worker is held, the tick starts a stand-in.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::lock::Unpoisoned;
use crate::runtime::seat::{Seat, Stint};
use crate::runtime::shared::Shared;
use crate::runtime::worker;
use crate::stats::block::Count;
use crate::stats::catalogue::Counter;
use crate::stats::site::SiteId;

/// What the ticks have seen in each seat.
pub(super) struct Holds(Box<[Option<Hold>]>);

struct Hold {
    stint: Stint,
    since: Instant,
    ticks: u64,
    /// The site at the latest tick, and since when it has been that one. A poll can pass through
    /// several labels, and each answers only for its own part.
    site: Option<SiteId>,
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
        let mut hold =
            earlier.unwrap_or(Hold { stint, since: now, ticks: 0, site, site_since: now });
        hold.ticks += 1;
        if hold.site != site {
            (hold.site, hold.site_since) = (site, now);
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
    shared.bulletin.tick();
    let mut holds = shared.monitor.holds.lock().unpoisoned();
    let mut all_held = true;
    for (index, seat) in shared.seats.iter().enumerate().filter(|(_, seat)| seat.is_occupied()) {
        if index >= shared.processors() {
            // A stand-in is needed only while all workers before it are held.
            seat.dismissed.store(!all_held, Relaxed);
        }
        all_held &= holds.observe(shared, index).is_some_and(|hold| preempt(seat, hold));
    }
    drop(holds);
    if all_held && !shared.bulletin.is_closed() && shared.queued_work().is_some() {
        start_stand_in(shared);
    }
}

/// Returns whether the worker is held.
fn preempt(seat: &Seat, hold: &Hold) -> bool {
    match hold.ticks {
        ..=1 => {}
        2 => seat.activity.ask_to_yield(hold.stint),
        3.. => seat.counters.count(Counter::PreemptRollforward),
    }
    hold.ticks >= 3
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
