//! Saying what is wrong, and on which line, from looks into a program. `docs/findings.md` has the thresholds.
//!
//! A [`Diagnosis`] follows one process. The graph of `waits` gives `deadlock`s. The `recent`
//! seconds give `contention`, `hog`s, and faults in the use of the `cpu`. Counts over time give
//! `growth`. Each verdict extends one of the `episodes`, and all of it goes out as [`Evidence`].

mod by_key;
mod contention;
mod cpu;
mod deadlock;
mod episodes;
mod groups;
mod growth;
mod hog;
mod profile;
mod recent;
mod stuck;
#[cfg(test)]
mod tests;
mod waits;
mod workers;

use std::sync::Arc;

use self::episodes::Episodes;
use self::growth::Growth;
use self::hog::Polls;
use self::profile::Profiler;
use self::recent::Recent;
use self::waits::{Turnover, WaitGraph};
use self::workers::Workers;
use crate::evidence::Evidence;
use crate::findings::MS;
use crate::inspection::{Census, Inspection, Phase, Readings};
use crate::stack::Primitive;

/// The rules run no more often than this, unless the tasks have been read anew.
const BETWEEN_VERDICTS_NS: u64 = 90 * MS;

/// What is known of one process so far.
#[derive(Default)]
pub struct Diagnosis {
    /// Its samples, census and readings have been taken out.
    latest: Inspection,
    /// The latest, and its time.
    census: Option<(u64, Census)>,
    readings: Readings,
    judged_ns: u64,
    recent: Recent,
    turnover: Turnover,
    polls: Polls,
    growth: Growth,
    workers: Workers,
    profiler: Profiler,
    episodes: Episodes,
}

impl Diagnosis {
    /// Takes the next look.
    pub fn observe(&mut self, mut look: Inspection) {
        let step_ns = if self.latest.ns == 0 { 0 } else { look.ns.saturating_sub(self.latest.ns) };
        let is_census_new = look.census.is_some();
        if let Some(census) = look.census.take() {
            let step_ns = self.census.as_ref().map_or(0, |(ns, _)| look.ns.saturating_sub(*ns));
            self.recent.add_census(look.ns, step_ns, &census);
            self.growth.count_tasks(&look, &census);
            self.census = Some((look.ns, census));
        }
        let census = self.census.as_ref().map(|it| &it.1);
        // Blocking in `block_on` harms nobody unless there are tasks.
        let driving =
            match census.is_some_and(|it| it.groups.iter().map(|it| it.count).sum::<u64>() > 1) {
                true => Phase::Working,
                false => Phase::Plain,
            };
        for phase in look.threads.iter_mut().filter_map(|it| it.phase.as_mut()) {
            *phase = if *phase == Phase::Driving { driving } else { *phase };
        }
        self.readings = look.readings.take().unwrap_or(std::mem::take(&mut self.readings));
        self.recent.add(&look, step_ns);
        self.profiler.add(&look, step_ns);
        self.workers.add(&look, step_ns);
        self.polls.observe(&look, census, &self.recent);
        look.samples.clear();
        self.latest = look;
        if is_census_new || self.latest.ns.saturating_sub(self.judged_ns) >= BETWEEN_VERDICTS_NS {
            self.judge();
        }
    }

    fn judge(&mut self) {
        let (look, episodes) = (&self.latest, &mut self.episodes);
        let census = self.census.as_ref().map(|it| &it.1);
        self.judged_ns = look.ns;
        self.growth.count_threads(look);
        let graph = WaitGraph::new(look, census, &mut self.turnover);
        self.recent.add_holders(&graph);
        episodes.begin(look.ns);
        let undecided = deadlock::judge(&graph, episodes);
        census.into_iter().for_each(|census| stuck::judge(look.ns, census, episodes));
        contention::judge(&self.recent, &undecided, episodes);
        self.polls.judge(&graph, episodes);
        hog::judge_blocking(&self.recent, episodes);
        hog::judge_unyielding(look, episodes);
        cpu::judge(&self.recent, episodes);
        self.growth.judge(look, episodes);
        episodes.settle();
    }

    /// Whether a thread is in a wait that may be a fault, which only closer looks can tell.
    pub fn has_suspect(&self) -> bool {
        self.latest.threads.iter().any(|thread| {
            let in_poll = thread.role.is_some_and(|it| it.polls_tasks())
                && thread.phase == Some(Phase::Working);
            let is_fresh = thread.party.still_ns < 3000 * MS;
            thread.party.wait.is_some_and(|it| is_fresh && (in_poll || Primitive::is_lock(it.on)))
        })
    }

    /// All that it has to say now.
    pub fn evidence(&self) -> Evidence {
        let look = &self.latest;
        let mut coverage = look.coverage.clone();
        coverage.tasks_age_ns = self.census.as_ref().map(|(ns, _)| look.ns.saturating_sub(*ns));
        let census = self.census.as_ref().map(|it| &it.1);
        Evidence {
            findings: self.episodes.findings(),
            held: self.polls.held(),
            hottest: self.recent.hottest(),
            serves_sockets: self.recent.serves_sockets(),
            threads: (!look.threads.is_empty())
                .then(|| groups::of_threads(look, census, &self.growth)),
            tasks: census.map(|census| groups::of_tasks(census, &self.growth)),
            workers: self.workers.rows(look),
            busy_ns: self.workers.busy_ns(),
            readings: self.readings.clone(),
            profile: self.profiler.profile().map(Arc::new),
            coverage,
            source_texts: Vec::new(),
        }
    }
}
