//! Long polls of a source that keeps none. A frame shows one in progress, and the sites show those
//! that ended since the frame before.

use std::sync::Arc;

use super::long_poll::{
    DOUBTFUL_HOLD_NS, Held, LEAST_OWN_NS, LONG_POLL_NS, LONGEST_LEAF_NS, LongPoll,
};
use crate::catalogue::Counter;
use crate::findings::MS;
use crate::findings::usage::{Manner, Usage};
use crate::frame::{Doing, FrameData, OsState, ProcessorData, Site};

/// A frame may be so late for no reason but a busy machine.
const LATE_NS: u64 = 150 * MS;
/// The usual time between two ticks, with room for late ones.
const TICK_NS: u64 = 15 * MS;

#[derive(Default)]
pub(super) struct Inference {
    /// The time of the frame before, unless there is nothing to compare with.
    before_ns: Option<u64>,
    process_cpu_ns: Option<u64>,
    ticks: u64,
    rows: Vec<ProcessorReading>,
    /// Those that have had a long poll.
    sites: Vec<Site>,
}

/// One processor at one frame.
#[derive(Clone, Default)]
struct ProcessorReading {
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

impl Inference {
    pub(super) fn new(is_from_start: bool) -> Self {
        Self { before_ns: is_from_start.then_some(0), ..Self::default() }
    }

    /// Gives the hogs that the frame shows.
    pub(super) fn observe(&mut self, frame: &FrameData) -> Vec<LongPoll> {
        if frame.rows_are_threads() {
            return Vec::new();
        }
        let rows = Vec::from_iter((0..frame.processors.len()).map(|index| self.row(frame, index)));
        let long = || frame.sites.iter().filter(|it| it.longest_run_ns >= LONG_POLL_NS);
        let lasting =
            frame.processors.iter().zip(&rows).filter_map(|(it, row)| self.lasting(frame, it, row));
        let ended = long().filter_map(|site| self.ended(frame, &rows, site));
        let is_hog = |it: &LongPoll| it.ns >= it.threshold_ns && !self.was_stopped(frame, it);
        let polls = Vec::from_iter(lasting.chain(ended).filter(is_hog));

        (self.before_ns, self.rows) = (Some(frame.elapsed_ns), rows);
        self.process_cpu_ns = frame.process.as_ref().and_then(|it| it.cpu_ns);
        self.ticks = ticks(frame);
        self.sites = long().cloned().collect();
        self.sites.sort_by(|one, other| one.site.cmp(&other.site));
        polls
    }

    /// The hold that a processor is in.
    fn lasting(
        &self,
        frame: &FrameData,
        now: &ProcessorData,
        row: &ProcessorReading,
    ) -> Option<LongPoll> {
        let (ns, now_ns) =
            (now.held_by_task_ns().filter(|&ns| ns >= LONG_POLL_NS)?, frame.elapsed_ns);
        let is_one_poll = now.doing.is_some();
        let manner = match manner(now) {
            Manner::Unknown if !is_one_poll && self.has_slept(frame) == Some(true) => {
                Manner::Asleep
            }
            manner => manner,
        };
        let is_forking = row.sparked_ns > Some(now_ns.saturating_sub(ns.min(LONGEST_LEAF_NS)));
        let is_its_own = !is_forking && row.usage.since(row.usage_before).explains(ns);
        (manner == Manner::Asleep || (is_one_poll && is_its_own)).then(|| LongPoll {
            ns,
            threshold_ns: if is_one_poll { threshold_ns(frame) } else { DOUBTFUL_HOLD_NS },
            bounds: (now_ns.saturating_sub(ns), now_ns),
            site: now.site.clone(),
            manner,
            held: Some(Held::Processor(now.id)),
            has_ended: false,
            is_one_poll,
        })
    }

    /// Whether the whole process has used next to no CPU since the frame before.
    fn has_slept(&self, frame: &FrameData) -> Option<bool> {
        let cpu_ns = frame.process.as_ref()?.cpu_ns?.checked_sub(self.process_cpu_ns?)?;
        Some(cpu_ns < (frame.elapsed_ns - self.before_ns?) / 25)
    }

    fn row(&self, frame: &FrameData, index: usize) -> ProcessorReading {
        let (now, none) = (&frame.processors[index].0, ProcessorReading::default());
        let was = self.rows.get(index).unwrap_or(&none);
        let gap_ns = frame.elapsed_ns - self.before_ns.unwrap_or(0);
        // Old eventlogs tell only of the sparks that were run.
        let made = now.counters.sum(Counter::SPARK_CALLS);
        let sparks = made.or(now.counters.get(Counter::SparksConverted)).unwrap_or(0);
        let site = now.site.clone().filter(|_| now.doing == Some(Doing::Task));
        ProcessorReading {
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
    fn ended(&self, frame: &FrameData, rows: &[ProcessorReading], now: &Site) -> Option<LongPoll> {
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
        let hold = LongPoll {
            ns,
            threshold_ns: threshold_ns(frame),
            bounds,
            site: Some(Arc::clone(&now.site)),
            manner,
            held: None,
            has_ended: true,
            is_one_poll: true,
        };
        (is_blocked || (is_explained && !has_forked)).then_some(hold)
    }

    /// What the processors' times say of a hold that no frame saw, and whether it was its own doing.
    fn unseen(&self, rows: &[ProcessorReading], ns: u64) -> (Manner, bool) {
        let was = |index| {
            self.rows.get(index).map_or_else(Usage::default, |it: &ProcessorReading| it.usage)
        };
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
    fn was_stopped(&self, frame: &FrameData, hold: &LongPoll) -> bool {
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

fn threshold_ns(frame: &FrameData) -> u64 {
    let sees_kernel = frame.processors.iter().any(|it| it.counters.get(Counter::OsCpu).is_some());
    if sees_kernel { LONG_POLL_NS } else { DOUBTFUL_HOLD_NS }
}
