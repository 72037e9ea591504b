//! A worker as the taker of sparks: when it is idle, and while it waits for one.

use std::time::{Duration, Instant};

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::{Doing, State};
use sparktop_model::sparks::Fate;
use sparktop_model::units::nanoseconds;

use super::Worker;
use super::search::{GRACE, SPIN, SearchRound, spin_for};
use crate::runtime::context::Context;
use crate::runtime::monitor::{Picked, Stopwatch};
use crate::runtime::spark::halves::{Awaited, JobRef};
use crate::runtime::spark::{CallSite, Claimed, FateRecorder, INSTALL_EVENTS, Notifier};
use crate::stats::block::Count;
use crate::trace::Mark;

/// A waiting join sleeps for an eighth of its wait so far, within these limits, and then looks for
/// new halves to help with. Having makers wake it would cost every join a check.
const SHORTEST_NAP: Duration = Duration::from_micros(30);
const LONGEST_NAP: Duration = Duration::from_millis(5);

/// A spark that has left its pool and has to be run.
pub(super) enum Converted {
    Half { half: JobRef, victim: usize },
    Thunk { thunk: Claimed, site: CallSite, from: usize },
}

impl Worker<'_> {
    /// Our own thunks first, then the other pools, starting anywhere.
    pub(super) fn find_spark(&self, round: &mut SearchRound) -> Option<Converted> {
        if self.own.is_none() || !self.shared.sparks_in_use() {
            return None;
        }
        self.take_thunk(self.index).or_else(|| {
            self.other_workers().find_map(|victim| {
                self.steal_half(victim, None, round).or_else(|| self.take_thunk(victim))
            })
        })
    }

    fn other_workers(&self) -> impl Iterator<Item = usize> {
        let workers = self.shared.remotes.len();
        let first = self.random_below(self.shared.processors());
        (first..workers).chain(0..first).filter(|&index| index != self.index)
    }

    fn take_thunk(&self, from: usize) -> Option<Converted> {
        let (spark, thunk) = self.shared.remotes[from].pool.take_thunk(self)?;
        if thunk.won {
            self.count_conversion(from);
            self.remote.sample_fate(&spark, Fate::Converted);
        } else {
            self.ended(&spark, Fate::Fizzled);
        }
        Some(Converted::Thunk { thunk, site: spark.site, from })
    }

    fn steal_half(
        &self,
        victim: usize,
        awaited: Option<Awaited<'_>>,
        round: &mut SearchRound,
    ) -> Option<Converted> {
        let halves = &self.shared.remotes[victim].pool.halves;
        if !halves.has_one_for(awaited) {
            return None;
        }
        // A theft interrupts the victim's CPU, so it is not tried on halves that come and go.
        let half =
            halves.oldest_outlasts(|| spin_for(GRACE)).then(|| halves.steal(awaited)).flatten();
        round.saw_quick_owner |= half.is_none();
        half.inspect(|_| self.count_conversion(victim)).map(|half| Converted::Half { half, victim })
    }

    fn count_conversion(&self, from: usize) {
        if from == self.index {
            return self.remote.counters.count(Counter::SparksConverted);
        }
        self.remote.counters.count(Counter::SparksStolen);
        self.remote.sparks_stolen_from.count(from);
    }

    pub(super) fn run_spark(&self, spark: Converted) {
        match spark {
            Converted::Thunk { thunk, site, from } => {
                self.as_spark_thread(thunk.won.then_some(site), from, || {
                    self.remote.activity.at(Some(site), || thunk.evaluate());
                });
            }
            Converted::Half { half, victim } => {
                let site = half.site();
                let picked = site.map(|site| Picked { site, weight: 1, depth: half.depth() });
                let stopwatch = Stopwatch::start();
                let run = || self.remote.activity.at(site, || self.sparks.forker.adopt(half));
                let done = self.as_spark_thread(site, victim, run);
                if let Some(picked) = picked {
                    let size_ns = Some(stopwatch.elapsed_ns());
                    self.remote.spark_samples.record(picked.sample(Some(Fate::Converted), size_ns));
                }
                drop(done);
                self.shared.remotes[victim].pool.half_done.notify();
            }
        }
    }

    pub(super) fn run_install(&self, closure: (CallSite, JobRef)) {
        self.remote.activity.begin(Some(Doing::Install));
        self.finish_install(closure);
    }

    /// As part of the work in hand, which waits for it.
    pub(crate) fn run_nested_install(&self, closure: (CallSite, JobRef)) {
        let _waiting = self.trace_wait();
        self.finish_install(closure);
    }

    fn finish_install(&self, (site, closure): (CallSite, JobRef)) {
        drop(self.remote.activity.at(Some(site), || closure.run()));
        INSTALL_EVENTS.notify();
    }

    /// See Note "Leapfrog".
    pub(super) fn await_half(&self, half: Awaited<'_>) {
        if half.is_done() {
            return;
        }
        self.remote.counters.count(Counter::SparksWaits);
        let (timesheet, _waiting) = (&self.remote.timesheet, self.trace_wait());
        let mut since = timesheet.wait(State::Searching);
        // Others' halves must not run on a thread that unwinds, where a panic poisons no lock.
        let may_help = !std::thread::panicking();
        while !half.is_done() {
            let round = &mut SearchRound::default();
            let descendant = self
                .other_workers()
                .filter(|_| may_help)
                .find_map(|it| self.steal_half(it, Some(half), round));
            if let Some(descendant) = descendant {
                timesheet.enter(State::Running);
                self.run_spark(descendant);
                since = timesheet.wait(State::Searching);
            } else if since.elapsed() < SPIN {
                std::thread::yield_now();
            } else {
                let nap = (since.elapsed() / 8).clamp(SHORTEST_NAP, LONGEST_NAP);
                timesheet.wait(State::Halted);
                self.trace_halt(|| self.remote.pool.half_done.wait(Some(nap), || half.is_done()));
                timesheet.wait(State::Searching);
            }
        }
        timesheet.enter(State::Running);
    }
}

/// Blocks until a thunk that another thread is evaluating is done. It runs nothing meanwhile.
pub(crate) fn await_thunk(
    context: Context<'_, '_>,
    evaluated: &Notifier,
    is_done: impl Fn() -> bool,
) {
    let sleep = || {
        while !is_done() {
            evaluated.wait(None, &is_done);
        }
    };
    match context {
        Context::Worker(worker) => {
            let (remote, _waiting) = (worker.remote, worker.trace_wait());
            remote.counters.count(Counter::SparksWaits);
            let since = remote.timesheet.wait(State::Searching);
            while !is_done() && since.elapsed() < SPIN {
                std::thread::yield_now();
            }
            remote.timesheet.wait(State::Halted);
            worker.trace_halt(sleep);
            remote.timesheet.enter(State::Running);
        }
        Context::BlockOn(handle) => {
            let (outside, since) = (&handle.home.shared.outside, Instant::now());
            outside.count(Counter::SparksWaits);
            handle.home.shared.trace(None, |lane| lane.note(Mark::OutsiderWaits));
            sleep();
            handle.home.shared.trace(None, |lane| lane.note_in_order(Mark::OutsiderResumes));
            outside.add(Counter::SparksWait, nanoseconds(since.elapsed()));
        }
        Context::Outside | Context::Reaper(_) => sleep(),
    }
}
