//! What a worker does when its own queue is empty: steal, search, run a spark, halt.

use std::time::{Duration, Instant};

use sparktop_model::catalogue::{Counter, Route};
use sparktop_model::frame::State;

use super::Worker;
use super::converting::Converted;
use crate::runtime::queue::QueuePart;
use crate::runtime::sleep::{HaltHooks, SleepKind, WakeReason, Work};
use crate::runtime::spark::CallSite;
use crate::runtime::spark::halves::JobRef;
use crate::runtime::task::Task;
use crate::stats::block::Count;
use crate::trace::Lane;

/// Random victims to try before a sweep of all queues.
const STEAL_TRIES: usize = 4;
/// How long to keep looking before a halt: about what a halt and a wake cost together.
pub(super) const SPIN: Duration = Duration::from_micros(20);
/// How long a lone task or a join's half is left to its owner, which has its data in cache.
pub(super) const GRACE: Duration = Duration::from_micros(3);
/// Backoffs in a row double in length between these two. See Note "Sleep".
const SHORTEST_BACKOFF: Duration = Duration::from_micros(50);
const LONGEST_BACKOFF: Duration = Duration::from_micros(800);
/// After a sleep of this length, the next halt comes without spinning if the cluster is idle.
const LONG_SLEEP: Duration = Duration::from_millis(1);
/// How long a stand-in stays with nothing to do.
const STAND_IN_PATIENCE: Duration = Duration::from_millis(100);

/// What a round of looks has seen, apart from tasks to take.
#[derive(Default)]
pub(super) struct SearchRound {
    /// Some processor ran its lone task or its half within the grace period.
    pub(super) saw_quick_owner: bool,
}

pub(super) enum Found {
    Task(Task),
    Install((CallSite, JobRef)),
    Spark(Converted),
}

impl Worker<'_> {
    /// Finds work, sleeping if there is none. `None` means that the worker must leave.
    #[inline(never)]
    pub(super) fn search(&self) -> Option<Found> {
        self.end_unfenced();
        self.trace(Lane::search);
        let sleep = &self.shared.sleep;
        self.remote.activity.begin(None);
        let mut since = self.remote.timesheet.enter(State::Searching);
        sleep.begin_search();
        let mut backoff = SHORTEST_BACKOFF;
        let mut is_back_idle = false;
        let found = loop {
            let mut round = SearchRound::default();
            if let found @ Some(_) = self.look_around(since, &mut round) {
                break found;
            }
            let kind = match &self.own {
                _ if self.must_leave() => break None,
                None => SleepKind::AtMost(STAND_IN_PATIENCE),
                Some(_) if round.saw_quick_owner => SleepKind::Backoff(backoff),
                Some(_) => SleepKind::UntilWoken,
            };
            backoff = if kind == SleepKind::Backoff(backoff) {
                LONGEST_BACKOFF.min(backoff * 2)
            } else {
                SHORTEST_BACKOFF
            };
            let reason;
            (reason, since) = self.halt(kind, std::mem::replace(&mut is_back_idle, true));
            if reason == WakeReason::TimedOut && self.own.is_none() {
                break None;
            }
        };
        sleep.end_search(|| self.shared.pending_work(), &self.remote.counters);
        if found.is_some() {
            self.remote.timesheet.enter(State::Running);
        }
        found
    }

    fn look_around(&self, since: Instant, round: &mut SearchRound) -> Option<Found> {
        while !self.must_leave() {
            // Others may have filled our inbox. An empty queue is not worth counting as a look.
            let own = self.own.as_ref().filter(|own| !own.queue().is_empty());
            let found = own
                .and_then(|own| self.pop_local(own))
                .or_else(|| self.steal(round))
                .or_else(|| self.sweep(round))
                .map(Found::Task)
                .or_else(|| self.shared.installs.take().map(Found::Install))
                .or_else(|| self.find_spark(round).map(Found::Spark));
            if found.is_some() || round.saw_quick_owner || !self.is_worth_spinning(since) {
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
        !crowded && !deserted && !self.has_driver_served() && since.elapsed() < SPIN
    }

    fn steal(&self, round: &mut SearchRound) -> Option<Task> {
        self.own.as_ref()?;
        let processors = self.shared.processors();
        (0..STEAL_TRIES.min(processors - 1)).find_map(|_| {
            let victim = (self.index + 1 + self.random_below(processors - 1)) % processors;
            self.look_at(victim, Route::POP_STEAL, round)
        })
    }

    /// Looks at every other queue, starting anywhere.
    pub(super) fn sweep(&self, round: &mut SearchRound) -> Option<Task> {
        let processors = self.shared.processors();
        let first = self.random_below(processors);
        (first..processors)
            .chain(0..first)
            .filter(|&victim| victim != self.index)
            .find_map(|victim| self.look_at(victim, Route::POP_SEARCH, round))
    }

    fn look_at(&self, victim: usize, route: Route, round: &mut SearchRound) -> Option<Task> {
        let queue = &self.shared.queues[victim];
        let mut worth_taking = !queue.is_empty();
        if worth_taking && self.own.is_some() && queue.is_at_most_lone() {
            let mark = queue.mark();
            spin_for(GRACE);
            worth_taking = queue.waiting_since(mark).is_some();
            round.saw_quick_owner |= !worth_taking;
        }
        if !worth_taking {
            self.remote.counters.count_try(route, false);
            return None;
        }
        // Either part may be filled without end while its owner is held, so neither comes first.
        let first = if self.random_below(2) == 0 { QueuePart::Ring } else { QueuePart::Inbox };
        self.take_from(victim, first, route)
    }

    /// Returns how the halt ended, and when.
    fn halt(&self, kind: SleepKind, is_back_idle: bool) -> (WakeReason, Instant) {
        let counters = &self.remote.counters;
        counters.count(Counter::SleepHalts);
        self.trace_spark_counters(true);
        let start = Instant::now();
        let reason = self.shared.sleep.halt(self.index, (kind, is_back_idle), self);
        let slept = reason != WakeReason::Cancelled;
        self.trace(Lane::end_halt);
        let resumed = self.remote.timesheet.enter(State::Searching);
        counters.count(if slept { Counter::SleepExits } else { Counter::SleepCancels });
        self.slept_long.set(resumed - start > LONG_SLEEP);
        self.serve_after_halt(resumed, resumed - start);
        (reason, resumed)
    }
}

impl HaltHooks for Worker<'_> {
    fn sees_work(&self, kind: SleepKind) -> bool {
        // A worker in backoff will be back for sparks anyway, and spares their makers the heavy fence.
        let work = match kind {
            SleepKind::Backoff(_) => self.shared.pending_besides_sparks(),
            SleepKind::UntilWoken | SleepKind::AtMost(_) => self.shared.pending_work(),
        };
        if work == Some(Work::Spark) && self.own.is_none() {
            // Its maker may have counted on our search, but stand-ins run no sparks.
            self.announce(Work::Spark);
        }
        work.is_some_and(|work| kind.is_cut_short_by(work))
    }

    fn falls_asleep(&self) {
        self.remote.timesheet.enter(State::Halted);
        self.trace(Lane::halt);
    }

    fn resumes_ticks(&self) {
        self.shared.monitor.wake_timer();
    }
}

pub(super) fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}
