//! What a worker does when its own queue is empty: steal, search, run a spark, halt.

use std::time::{Duration, Instant};

use super::Worker;
use super::converting::Converted;
use crate::runtime::queue::Part;
use crate::runtime::sleep::{Rest, Rising, Sleeper, Work};
use crate::runtime::spark::CallSite;
use crate::runtime::spark::halves::Loan;
use crate::runtime::task::Task;
use crate::stats::block::Count;
use crate::stats::catalogue::{Counter, Route};
use crate::stats::frame::State;
use crate::trace::Lane;

/// Random victims to try before a sweep of all queues.
const STEAL_TRIES: usize = 4;
/// How long to keep looking before a halt: about what a halt and a wake cost together.
pub(super) const SPIN: Duration = Duration::from_micros(20);
/// How long a lone task or a join's half is left to its owner, which has its data in cache.
pub(super) const GRACE: Duration = Duration::from_micros(3);
/// Dozes in a row double in length between these two. See Note "Sleep".
const SHORTEST_DOZE: Duration = Duration::from_micros(50);
const LONGEST_DOZE: Duration = Duration::from_micros(800);
/// After a sleep of this length, the next halt comes without spinning if the cluster is idle.
const LONG_SLEEP: Duration = Duration::from_millis(1);
/// How long a stand-in stays with nothing to do.
const STAND_IN_PATIENCE: Duration = Duration::from_millis(100);

/// What a round of looks has seen, apart from tasks to take.
#[derive(Default)]
pub(super) struct Lookout {
    /// Some processor ran its lone task or its half within the grace period.
    pub(super) saw_quick_owner: bool,
}

pub(super) enum Found {
    Task(Task),
    Install((CallSite, Loan)),
    Spark(Converted),
}

impl Worker<'_> {
    /// Finds work, sleeping if there is none. `None` means that the worker must leave.
    #[inline(never)]
    pub(super) fn search(&self) -> Option<Found> {
        self.end_hurry();
        self.trace(Lane::search);
        let sleep = &self.shared.sleep;
        self.seat.activity.begin(None);
        let mut since = self.seat.timesheet.enter(State::Searching);
        sleep.begin_search();
        let mut doze = SHORTEST_DOZE;
        let found = loop {
            let mut lookout = Lookout::default();
            if let found @ Some(_) = self.look_around(since, &mut lookout) {
                break found;
            }
            let rest = match &self.own {
                _ if self.must_leave() => break None,
                None => Rest::AtMost(STAND_IN_PATIENCE),
                Some(_) if lookout.saw_quick_owner => Rest::Doze(doze),
                Some(_) => Rest::UntilWoken,
            };
            doze =
                if rest == Rest::Doze(doze) { LONGEST_DOZE.min(doze * 2) } else { SHORTEST_DOZE };
            let rising;
            (rising, since) = self.halt(rest);
            if rising == Rising::TimedOut && self.own.is_none() {
                break None;
            }
        };
        sleep.end_search(|| self.shared.pending_work(), &self.seat.counters);
        if found.is_some() {
            self.seat.timesheet.enter(State::Running);
        }
        found
    }

    fn look_around(&self, since: Instant, lookout: &mut Lookout) -> Option<Found> {
        while !self.must_leave() {
            // Others may have filled our inbox. An empty queue is not worth counting as a look.
            let own = self.own.as_ref().filter(|own| !own.queue().is_empty());
            let found = own
                .and_then(|own| self.pop_local(own))
                .or_else(|| self.steal(lookout))
                .or_else(|| self.sweep(lookout))
                .map(Found::Task)
                .or_else(|| self.shared.installs.take().map(Found::Install))
                .or_else(|| self.find_spark(lookout).map(Found::Spark));
            if found.is_some() || lookout.saw_quick_owner || !self.is_worth_spinning(since) {
                return found;
            }
            std::thread::yield_now();
        }
        None
    }

    fn is_worth_spinning(&self, since: Instant) -> bool {
        let sleep = &self.shared.sleep;
        // Half of the cores are enough to notice new work, and leave the rest to make it.
        let crowded = sleep.searchers() > self.shared.settings.cores.div_ceil(2);
        // With all idle, work can only come from outside, and lately it has been slow to.
        let deserted = self.slept_long.get() && sleep.idle_workers() >= self.shared.processors();
        !crowded && !deserted && since.elapsed() < SPIN
    }

    fn steal(&self, lookout: &mut Lookout) -> Option<Task> {
        self.own.as_ref()?;
        let processors = self.shared.processors();
        (0..STEAL_TRIES.min(processors - 1)).find_map(|_| {
            let victim = (self.index + 1 + self.random_below(processors - 1)) % processors;
            self.look_at(victim, Route::POP_STEAL, lookout)
        })
    }

    /// Looks at every other queue, starting anywhere.
    pub(super) fn sweep(&self, lookout: &mut Lookout) -> Option<Task> {
        let processors = self.shared.processors();
        let first = self.random_below(processors);
        (first..processors)
            .chain(0..first)
            .filter(|&victim| victim != self.index)
            .find_map(|victim| self.look_at(victim, Route::POP_SEARCH, lookout))
    }

    fn look_at(&self, victim: usize, route: Route, lookout: &mut Lookout) -> Option<Task> {
        let queue = &self.shared.queues[victim];
        let mut worth_taking = !queue.is_empty();
        if worth_taking && self.own.is_some() && queue.is_at_most_lone() {
            let mark = queue.mark();
            spin_for(GRACE);
            worth_taking = queue.waiting_since(mark).is_some();
            lookout.saw_quick_owner |= !worth_taking;
        }
        if !worth_taking {
            self.seat.counters.count_try(route, false);
            return None;
        }
        // Either part may be filled without end while its owner is held, so neither comes first.
        let first = if self.random_below(2) == 0 { Part::Ring } else { Part::Inbox };
        self.take_from(victim, first, route)
    }

    /// Returns how the halt ended, and when.
    fn halt(&self, rest: Rest) -> (Rising, Instant) {
        let counters = &self.seat.counters;
        counters.count(Counter::SleepHalts);
        self.trace_spark_counters(true);
        let start = Instant::now();
        let rising = self.shared.sleep.halt(self.index, rest, self);
        let slept = rising != Rising::Cancelled;
        self.trace(Lane::rise);
        let risen = self.seat.timesheet.enter(State::Searching);
        counters.count(if slept { Counter::SleepExits } else { Counter::SleepCancels });
        self.slept_long.set(risen - start > LONG_SLEEP);
        (rising, risen)
    }
}

impl Sleeper for Worker<'_> {
    fn sees_work(&self, rest: Rest) -> bool {
        // A dozer will be back for sparks anyway, and spares their makers the heavy fence.
        let work = match rest {
            Rest::Doze(_) => self.shared.pending_besides_sparks(),
            Rest::UntilWoken | Rest::AtMost(_) => self.shared.pending_work(),
        };
        if work == Some(Work::Spark) && self.own.is_none() {
            // Its maker may have counted on our search, but stand-ins run no sparks.
            self.announce(Work::Spark);
        }
        work.is_some_and(|work| rest.is_cut_short_by(work))
    }

    fn falls_asleep(&self) {
        self.seat.timesheet.enter(State::Halted);
        self.trace(Lane::halt);
    }

    fn resumes_ticks(&self) {
        self.shared.monitor.rouse_timer();
    }
}

pub(super) fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}
