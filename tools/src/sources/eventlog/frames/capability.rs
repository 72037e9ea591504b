//! What one capability has done, and is doing.

use std::collections::BTreeMap;

use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::{Doing, ProcessorData, State};
use sparktop_model::trace::event::{Event, SparkCounts};
use sparktop_model::values::Counters;

use super::sites::{SiteNumber, Sites};
use super::threads::ThreadRole;
use crate::sources::eventlog::{Facts, MAX_CAPABILITIES};

/// A trace does not state its cluster's time slice, so this is the default one.
const SLICE_NS: u64 = 10_000_000;
/// Victims that one thief remembers, which bounds the memory of a log with very many.
const MOST_VICTIMS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct RunningThread {
    pub(super) thread: u32,
    pub(super) site: SiteNumber,
    pub(super) kind: ThreadRole,
    pub(super) is_task: bool,
    pub(super) began_ns: u64,
}

#[derive(Default)]
pub(super) struct Capability {
    pub(super) running: Option<RunningThread>,
    pub(super) gc_began_ns: Option<u64>,
    /// Whether the collection in progress, or the next, is this one's.
    pub(super) leads_gc: bool,
    /// Whether it searches when it runs nothing. GHC does not say, and so counts as halted.
    pub(super) is_awake: Option<bool>,
    /// How many of its threads wait for a stolen half or a thunk.
    pub(super) waits: u32,
    /// Counts of events. [`Self::counts`] picks those that the log can vouch for.
    pub(super) counters: Counters,
    pub(super) sparks: SparkCounts,
    booked_ns: u64,
    tasks_stolen_from: BTreeMap<u32, u64>,
    sparks_stolen_from: BTreeMap<u32, u64>,
}

impl Capability {
    #[inline]
    fn state(&self) -> (State, Counter) {
        match self {
            Self { gc_began_ns: Some(_), .. } => (State::Gc, TimeGc),
            Self { running: Some(_), .. } => (State::Running, TimeBusy),
            Self { is_awake: Some(true), .. } => (State::Searching, TimeSearch),
            _ => (State::Halted, TimeHalted),
        }
    }

    #[inline]
    pub(super) fn book_until(&mut self, now_ns: u64, sites: &mut Sites) {
        let (spent_ns, (state, account)) = (now_ns.saturating_sub(self.booked_ns), self.state());
        self.booked_ns += spent_ns;
        self.counters.add(account, spent_ns);
        if let (State::Running, Some(run)) = (state, &self.running) {
            sites.add_busy(run.site, spent_ns);
        } else if self.waits > 0 {
            self.counters.add(SparksWait, spent_ns);
        }
    }

    /// Takes an event that concerns no other capability and no thread.
    #[inline]
    pub(super) fn count(&mut self, event: Event<'_>) {
        let counter = match event {
            Event::MigrateThread { .. } => TasksMigrations,
            Event::RequestSequentialGc | Event::RequestParallelGc => return self.leads_gc = true,
            Event::Halt | Event::Rise => {
                self.is_awake = Some(event == Event::Rise);
                match event {
                    // A cluster counts the time of such a nap as halted, but counts no halt.
                    _ if self.waits > 0 => return,
                    Event::Rise => SleepExits,
                    _ => SleepHalts,
                }
            }
            Event::StealTasks { victim, .. } => {
                rob(&mut self.tasks_stolen_from, victim);
                TasksSteals
            }
            Event::SparkSteal { victim } => {
                rob(&mut self.sparks_stolen_from, victim);
                self.counters.add(SparksStolen, 1);
                SparksConverted
            }
            Event::SparkRun => SparksConverted,
            Event::SparkCreate => SparksCreated,
            Event::SparkDud => SparksDud,
            Event::SparkOverflow => SparksOverflowed,
            Event::SparkFizzle => SparksFizzled,
            Event::SparkPrune => SparksPruned,
            Event::SecondHalf => SparksInlined,
            Event::Folded { joins, .. } => return self.counters.add(SparksInlined, joins.into()),
            Event::SparkCounters { counts } => return self.sparks = counts,
            _ => return,
        };
        self.counters.add(counter, 1);
    }

    pub(super) fn counts(&self, facts: &Facts) -> Counters {
        let is_ours = facts.about.is_some();
        let fates = [SparksCreated, SparksDud, SparksOverflowed, SparksPruned, SparksFizzled];
        let mut counts = self.known(&[
            (facts.counts_tasks(), &[TasksSpawned, TasksCompleted, TasksRuns, TasksMigrations]),
            (
                is_ours,
                &[TasksCancelled, TasksSteals, SleepHalts, SleepExits, SparksWaits, SparksWait],
            ),
            (is_ours || facts.has_spark_events, &[SparksConverted, SparksStolen]),
            (facts.has_spark_fates, &fates),
            (facts.has_gc, &[GcCollections]),
        ]);
        if facts.counts_sparks() {
            let SparkCounts { created, dud, overflowed, converted, pruned, fizzled, .. } =
                self.sparks;
            let sampled = fates.into_iter().zip([created, dud, overflowed, pruned, fizzled]);
            sampled.for_each(|(counter, count)| counts.set(counter, count));
            counts.set(SparksConverted, converted);
        }
        if is_ours {
            // The events are ahead of the counters, and have the joins at a full pool too.
            let inlined = self.counters.get(SparksInlined).unwrap_or(0);
            counts.set(SparksInlined, inlined.min(self.sparks.fizzled));
        }
        counts
    }

    /// The counters of those groups that are flagged, present even at 0.
    fn known(&self, groups: &[(bool, &[Counter])]) -> Counters {
        let known = groups.iter().filter(|(is_known, _)| *is_known).flat_map(|(_, all)| *all);
        known.map(|&counter| (counter, self.counters.get(counter).unwrap_or(0))).collect()
    }

    pub(super) fn row(&self, id: u32, facts: &Facts, sites: &Sites) -> ProcessorData {
        let is_ours = facts.about.is_some();
        let mut row = ProcessorData { id, counters: self.counts(facts), ..Default::default() };
        row.counters.add_all(&self.known(&[
            (facts.counts_tasks(), &[TimeBusy, TimeHalted]),
            (is_ours, &[TimeSearch]),
            (facts.has_gc, &[TimeGc]),
        ]));
        row.state = match self.state().0 {
            State::Halted if !facts.counts_tasks() => State::Unknown,
            state => state,
        };
        if let Some(run) = self.running.filter(|_| row.state == State::Running) {
            row.site = Some(sites.name(run.site));
            row.doing = Some(match run.kind {
                ThreadRole::Task => Doing::Task,
                ThreadRole::Spark => Doing::Spark,
                ThreadRole::Install => Doing::Install,
            });
            // GHC preempts its threads, so a long run keeps nobody waiting.
            let held_ns = self.booked_ns.saturating_sub(run.began_ns);
            row.held_ns = (is_ours && held_ns >= SLICE_NS).then_some(held_ns);
        } else if self.waits > 0 {
            row.doing = Some(Doing::Wait);
        }
        if facts.counts_sparks() {
            row.gauges.set(Gauge::SparksRemaining, self.sparks.remaining);
        }
        if is_ours || facts.has_spark_events {
            let mut all = self.tasks_stolen_from.clone();
            for (&victim, count) in &self.sparks_stolen_from {
                *all.entry(victim).or_default() += count;
            }
            row.stolen_from = Some(all);
            row.sparks_stolen_from = Some(self.sparks_stolen_from.clone());
        }
        row
    }
}

fn rob(victims: &mut BTreeMap<u32, u64>, victim: u16) {
    let has_room = victims.len() < MOST_VICTIMS || victims.contains_key(&victim.into());
    if has_room && victim < MAX_CAPABILITIES {
        *victims.entry(victim.into()).or_default() += 1;
    }
}
