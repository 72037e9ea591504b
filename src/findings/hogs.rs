//! Polls that hold a processor. A frame shows one in progress, and the sites show those that ended
//! since the frame before.
//!
//! A long poll is no hog if it is in a `join`, or if the kernel kept its thread off the CPU, or the
//! whole process was stopped.

use std::sync::Arc;

use super::streak::LINGER_NS;
use super::symptom::{Excess, Symptom};
use super::usage::Usage;
use super::{MS, advice};
use crate::stats::catalogue::Counter;
use crate::stats::finding::{Finding, FindingKind, Measure};
use crate::stats::frame::{Doing, FrameData, OsState, ProcessorData, Site, State};

const LONG_POLL_NS: u64 = 250 * MS;
/// For a hold that may be a run of slow polls, or a wait for a CPU that the source cannot see.
const DOUBTFUL_HOLD_NS: u64 = 600 * MS;
/// What must be left of a hold once the waits for a CPU are taken off.
const LEAST_OWN_NS: u64 = 75 * MS;
/// A frame may be so late for no reason but a busy machine.
const LATE_NS: u64 = 150 * MS;
/// A poll that has made no spark for so long has left its joins.
const LONGEST_LEAF_NS: u64 = 5000 * MS;
/// The usual time between two ticks, with room for late ones.
const TICK_NS: u64 = 15 * MS;
const MOST_AT_ONCE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Computing,
    Asleep,
    Unknown,
}

#[derive(Default)]
pub(super) struct Hogs {
    /// The time of the frame before, unless there is nothing to compare with.
    before_ns: Option<u64>,
    process_cpu_ns: Option<u64>,
    ticks: u64,
    rows: Vec<Row>,
    /// Those that have had a long poll.
    sites: Vec<Site>,
    findings: Vec<Finding>,
}

/// One processor at one frame.
#[derive(Clone, Default)]
struct Row {
    usage: Usage,
    /// The same at the latest frame before its present work began.
    usage_before: Usage,
    sparks: u64,
    /// The latest frame that found more of them.
    sparked_ns: Option<u64>,
    /// The site of its poll, and what its thread did.
    poll: Option<(Arc<str>, Manner)>,
    /// When its hold began, if it is held.
    began_ns: Option<u64>,
}

impl Usage {
    /// Whether a hold this long was the work's own doing, and not the kernel's.
    fn explains(self, held_ns: u64) -> bool {
        held_ns.saturating_sub(self.wait_ns) >= LEAST_OWN_NS
            && self.cpu_ns.is_none_or(|ns| ns >= LEAST_OWN_NS / 2)
    }
}

/// A hold that may be a hog.
struct Hold<'a> {
    ns: u64,
    /// The times between which it lay. They are wider than it is if no frame saw it.
    bounds: (u64, u64),
    site: Option<&'a Arc<str>>,
    manner: Manner,
    /// Known while it lasts.
    row: Option<&'a ProcessorData>,
}

impl Hogs {
    pub(super) fn new(is_from_start: bool) -> Self {
        Self { before_ns: is_from_start.then_some(0), ..Self::default() }
    }

    pub(super) fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub(super) fn has(&self, site: Option<&Arc<str>>) -> bool {
        self.findings.iter().any(|it| it.site.as_ref() == site)
    }

    /// Gives back the findings that have ended.
    pub(super) fn observe(&mut self, frame: &FrameData) -> Vec<Finding> {
        if frame.rows_are_threads() {
            return Vec::new();
        }
        let now_ns = frame.elapsed_ns;
        let rows = Vec::from_iter((0..frame.processors.len()).map(|index| self.row(frame, index)));
        let crowding = self.crowding(frame);
        let long = || frame.sites.iter().filter(|it| it.longest_run_ns >= LONG_POLL_NS);
        let lasting = frame
            .processors
            .iter()
            .zip(&rows)
            .filter_map(|(it, row)| lasting(&it.0, row, now_ns, crowding));
        let ended = long().filter_map(|site| self.ended(frame, &rows, site));
        let is_hog = |it: &Hold| it.ns >= it.threshold_ns(frame) && !self.was_stopped(frame, it);
        let holds = Vec::from_iter(lasting.chain(ended).filter(is_hog));

        // The time between two frames that are far apart says nothing for a hog's going on.
        let seen_ns = holds.iter().map(|it| now_ns.saturating_sub(it.ns)).min().unwrap_or(now_ns);
        let is_over = |it: &mut Finding| {
            let is_held = holds.iter().any(|hold| hold.site == it.site.as_ref());
            (if is_held { seen_ns } else { now_ns }).saturating_sub(it.until_ns) >= LINGER_NS
        };
        let over = self.findings.extract_if(.., is_over).collect();
        for hold in holds {
            let (from_ns, until_ns) = hold.bounds;
            let seen = hold.symptom(frame).into_finding(FindingKind::Hog, from_ns, until_ns);
            match self.findings.iter().position(|it| it.site == seen.site) {
                Some(known) => self.findings[known].extend(seen),
                None if self.findings.len() < MOST_AT_ONCE => self.findings.push(seen),
                None => {}
            }
        }
        (self.before_ns, self.rows) = (Some(now_ns), rows);
        self.process_cpu_ns = frame.process.as_ref().and_then(|it| it.cpu_ns);
        self.ticks = ticks(frame);
        self.sites = long().cloned().collect();
        self.sites.sort_by(|one, other| one.site.cmp(&other.site));
        over
    }

    /// How many computing workers share each CPU. Each is that much slower, through no fault.
    fn crowding(&self, frame: &FrameData) -> u64 {
        let crowding = || {
            let process = frame.process.as_ref()?;
            let cpu_ns = process.cpu_ns?.checked_sub(self.process_cpu_ns.unwrap_or(0))?;
            let running = frame.processors.iter().filter(|it| it.0.state == State::Running).count();
            let (running, gap_ns) =
                (running as u64, frame.elapsed_ns - self.before_ns.unwrap_or(0));
            let has_neighbours = running > 1 && cpu_ns / running < gap_ns / 4;
            let sharing = running.checked_div(process.allowed_cpu_count()?)?;
            (cpu_ns >= gap_ns / 10).then_some(sharing.max(if has_neighbours { 2 } else { 1 }))
        };
        crowding().unwrap_or(1).max(1)
    }

    fn row(&self, frame: &FrameData, index: usize) -> Row {
        let (now, none) = (&frame.processors[index].0, Row::default());
        let was = self.rows.get(index).unwrap_or(&none);
        let gap_ns = frame.elapsed_ns - self.before_ns.unwrap_or(0);
        // Old eventlogs tell only of the sparks that were run.
        let made = now.counters.sum(Counter::SPARK_CALLS);
        let sparks = made.or(now.counters.get(Counter::SparksConverted)).unwrap_or(0);
        let site = now.site.clone().filter(|_| now.doing == Some(Doing::Task));
        Row {
            usage: Usage::of(&now.counters),
            usage_before: if now.held_ns > Some(gap_ns) { was.usage_before } else { was.usage },
            sparks,
            sparked_ns: if sparks > was.sparks { Some(frame.elapsed_ns) } else { was.sparked_ns },
            began_ns: now.held_ns.map(|ns| frame.elapsed_ns.saturating_sub(ns)),
            poll: site.map(|site| (site, manner(now))),
        }
    }

    fn site_before(&self, site: &str) -> Option<&Site> {
        self.sites.get(self.sites.binary_search_by(|it| (*it.site).cmp(site)).ok()?)
    }

    /// A long poll of this site that has ended since the frame before.
    fn ended<'a>(&self, frame: &FrameData, rows: &[Row], now: &'a Site) -> Option<Hold<'a>> {
        let (before_ns, was) = (self.before_ns?, self.site_before(&now.site));
        let record =
            Some(now.longest_run_ns).filter(|&ns| was.is_none_or(|it| ns > it.longest_run_ns));
        let mean = was.and_then(|was| {
            let ns = now.timed_run_ns?.checked_sub(was.timed_run_ns?)?;
            ns.checked_div(now.timed_runs?.checked_sub(was.timed_runs?)?)
        });
        let ns = record.max(mean).filter(|&ns| ns >= LONG_POLL_NS)?;
        let is_there = |row: &&ProcessorData| row.site.as_ref() == Some(&now.site);
        if frame.processors.iter().map(|it| &it.0).filter(is_there).any(|it| it.held_ns >= Some(ns))
        {
            return None;
        }
        let seen = self.rows.iter().zip(rows).find_map(|(was, row)| {
            let (_, manner) = was.poll.as_ref().filter(|(site, _)| *site == now.site)?;
            (was.began_ns.is_some() || ns > frame.elapsed_ns - before_ns)
                .then(|| (*manner, row.usage.since(was.usage_before), was.began_ns))
        });
        let (manner, is_explained) = match seen {
            Some((manner, usage, _)) => (manner, usage.explains(ns)),
            // Sparks and installs have sites too, but no timed polls.
            None if now.timed_runs > Some(0) => self.unseen(rows, ns),
            None => return None,
        };
        let began_ns = before_ns.saturating_sub(ns);
        let has_forked = rows.iter().any(|it| it.sparked_ns > Some(began_ns));
        let is_blocked = manner == Manner::Asleep && (seen.is_some() || !has_forked);
        let (now_ns, latest_ns) = (frame.elapsed_ns, frame.elapsed_ns.saturating_sub(ns));
        // The frame before saw it held, saw it but could not say since when, or did not see it.
        let bounds = match seen {
            Some((.., Some(from_ns))) if from_ns.saturating_add(ns) >= before_ns => {
                (from_ns.min(latest_ns), from_ns.saturating_add(ns).min(now_ns))
            }
            Some((.., None)) => (began_ns, now_ns),
            _ => (before_ns.min(latest_ns), now_ns),
        };
        let hold = Hold { ns, bounds, site: Some(&now.site), manner, row: None };
        (is_blocked || (is_explained && !has_forked)).then_some(hold)
    }

    /// What the processors' times say of a hold that no frame saw, and whether it was its own doing.
    fn unseen(&self, rows: &[Row], ns: u64) -> (Manner, bool) {
        let was = |index| self.rows.get(index).map_or_else(Usage::default, |it: &Row| it.usage);
        let usages = rows.iter().enumerate().map(|(index, row)| row.usage.since(was(index)));
        let manner = match usages.clone().map(Usage::asleep_ns).max().flatten() {
            Some(asleep_ns) if asleep_ns >= ns / 4 * 3 => Manner::Asleep,
            Some(asleep_ns) if asleep_ns <= ns / 4 => Manner::Computing,
            _ => Manner::Unknown,
        };
        let waited_ns = usages.map(|it| it.wait_ns).max().unwrap_or(0);
        (manner, ns.saturating_sub(waited_ns) >= LEAST_OWN_NS)
    }

    /// A stopped process makes its frame late by about as long as it seems to have been held, and
    /// its timer does not tick.
    fn was_stopped(&self, frame: &FrameData, hold: &Hold) -> bool {
        let Some(before_ns) = self.before_ns.filter(|_| !self.rows.is_empty()) else {
            return false;
        };
        let (gap_ns, interval_ns) = (frame.elapsed_ns - before_ns, frame.interval_ns);
        let is_late = interval_ns > 0 && gap_ns > interval_ns.saturating_add(LATE_NS);
        let fits = hold.ns.abs_diff(gap_ns) <= interval_ns.saturating_add(LATE_NS);
        is_late && fits && ticks(frame).saturating_sub(self.ticks).saturating_mul(TICK_NS) < hold.ns
    }
}

fn ticks(frame: &FrameData) -> u64 {
    frame.sites.iter().map(|it| it.samples).fold(0, u64::saturating_add)
}

fn manner(row: &ProcessorData) -> Manner {
    match row.os_state {
        Some(OsState::Running) => Manner::Computing,
        Some(OsState::Sleeping | OsState::Blocked) => Manner::Asleep,
        _ => Manner::Unknown,
    }
}

/// The hold that a processor is in.
fn lasting<'a>(now: &'a ProcessorData, row: &Row, now_ns: u64, crowding: u64) -> Option<Hold<'a>> {
    let ns = now.held_by_task_ns().filter(|&ns| ns >= LONG_POLL_NS)?;
    if now.doing.is_none() && now.os_state.is_none() && ns / crowding < DOUBTFUL_HOLD_NS {
        return None;
    }
    let is_forking = row.sparked_ns > Some(now_ns.saturating_sub(ns.min(LONGEST_LEAF_NS)));
    let is_its_own = !is_forking && row.usage.since(row.usage_before).explains(ns);
    let bounds = (now_ns.saturating_sub(ns), now_ns);
    let hold = Hold { ns, bounds, site: now.site.as_ref(), manner: manner(now), row: Some(now) };
    (hold.manner == Manner::Asleep || is_its_own).then_some(hold)
}

impl Hold<'_> {
    fn is_one_poll(&self) -> bool {
        self.row.is_none_or(|row| row.doing.is_some())
    }

    fn threshold_ns(&self, frame: &FrameData) -> u64 {
        let sees_kernel =
            frame.processors.iter().any(|it| it.0.counters.get(Counter::OsCpu).is_some());
        if self.is_one_poll() && sees_kernel { LONG_POLL_NS } else { DOUBTFUL_HOLD_NS }
    }

    fn symptom(&self, frame: &FrameData) -> Symptom {
        let threshold = self.threshold_ns(frame) as f64;
        let excess = Excess { value: self.ns as f64, threshold, unit: Measure::Nanoseconds };
        let manner = match self.manner {
            Manner::Computing => ", computing",
            Manner::Asleep => ", asleep",
            Manner::Unknown => "",
        };
        let id = self.row.map(|row| row.id);
        let symptom = if self.is_one_poll() {
            let of = self.site.map(|site| format!(" of {site:.200}")).unwrap_or_default();
            let held =
                id.map_or("a processor for".into(), |id| format!("processor {id} for at least"));
            let fact = format!("One poll{of} held {held} {{}}{manner}");
            excess.told(&fact, advice::hog(&frame.source, self.manner))
        } else {
            let fact = format!("Worker {} made no progress for {{}}{manner}", id.unwrap_or(0));
            excess.told(&fact, advice::NO_PROGRESS)
        };
        symptom.at(self.site.cloned())
    }
}
