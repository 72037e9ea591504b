//! The little of a frame that the rules need, and the step from one such reading to the next.

use std::collections::HashMap;
use std::sync::Arc;

use super::MS;
use super::symptom::Excess;
use super::usage::Usage;
use crate::catalogue::{Counter, Gauge};
use crate::finding::Measure;
use crate::frame::{FrameData, Process, Site, State};
use crate::latency::Latency;
use crate::sparks::Fate;
use crate::values::{Counters, Gauges};

/// A finding goes on while its value is this much of its threshold, so that it does not flicker.
const LENIENCE: f64 = 0.75;
/// Four of the default slices. It is a mean, which a handler's quick polls bring down.
pub(super) const SLOW_POLL_NS: f64 = 40e6;
/// A queue's high-water mark halves in this time.
const HALF_LIFE_NS: f64 = 20e9;

/// Running totals by name.
type SiteTotals = Vec<(Arc<str>, u64)>;

#[derive(Clone, Default)]
pub(super) struct Reading {
    pub(super) ns: u64,
    /// Whether this stands for the source's start, when every counter was zero.
    is_start: bool,
    pub(super) total: Counters,
    pub(super) gauges: Gauges,
    pub(super) process: Process,
    pub(super) ready_wait: Option<Latency>,
    pub(super) gc_pause: Option<Latency>,
    making_ns: Option<u64>,
    /// Each processor's. There are none where the rows are threads.
    usages: Vec<Usage>,
    pub(super) slow_sites: Vec<Site>,
    pub(super) ticks: SiteTotals,
    pub(super) sparks: SiteTotals,
    pub(super) overflows: SiteTotals,
    /// Those of tasks, and of blocking calls.
    pub(super) queues: [Queue; 2],
}

#[derive(Clone, Copy, Default)]
pub(super) struct Queue {
    pub(super) length: u64,
    /// The greatest length of late.
    pub(super) high: f64,
    /// By how much a second it grew in the step that ended here.
    pub(super) growth: f64,
}

impl Reading {
    pub(super) fn start() -> Self {
        Self { is_start: true, ..Self::default() }
    }

    pub(super) fn of(frame: &FrameData, before: Option<&Self>) -> Self {
        let rows = frame.processors.iter().filter(|_| !frame.rows_are_threads());
        let spark_sites = || frame.sparks.iter().flat_map(|it| &it.sites);
        let ready = frame.gauges.get(Gauge::TasksReady).or(frame.gauges.get(Gauge::QueueGlobal));
        let queue = |index: usize, length: Option<u64>| {
            let length = length.unwrap_or(0);
            let Some(before) = before else {
                return Queue { length, high: length as f64, growth: 0.0 };
            };
            let (was, ns) = (before.queues[index], (frame.elapsed_ns - before.ns).max(1) as f64);
            let high = (was.high * 0.5_f64.powf(ns / HALF_LIFE_NS)).max(length as f64);
            Queue { length, high, growth: (length as f64 - was.length as f64) * 1e9 / ns }
        };
        Self {
            ns: frame.elapsed_ns,
            is_start: false,
            total: frame.total.clone(),
            gauges: frame.gauges.clone(),
            process: frame.process.clone().unwrap_or_default(),
            ready_wait: frame.latency.ready_wait.clone(),
            gc_pause: frame.latency.gc_pause.clone(),
            making_ns: frame.sparks.as_ref().map(|it| it.making_ns),
            usages: rows.map(|row| Usage::of(&row.counters)).collect(),
            slow_sites: frame.sites.iter().filter(|it| may_be_slow(it)).cloned().collect(),
            ticks: frame.sites.iter().map(|it| (it.site.clone(), it.samples)).collect(),
            sparks: spark_sites()
                .map(|it| {
                    (it.site.clone(), it.fates.values().fold(0, |sum, n| n.saturating_add(sum)))
                })
                .collect(),
            overflows: spark_sites()
                .filter_map(|it| Some((it.site.clone(), *it.fates.get(&Fate::Overflowed)?)))
                .collect(),
            queues: [queue(0, ready), queue(1, frame.gauges.get(Gauge::BlockingQueued))],
        }
    }
}

/// Whether a reading has to keep the site for the rules about slow polls. Few are, so it stays small.
fn may_be_slow(site: &Site) -> bool {
    site.longest_run_ns as f64 >= SLOW_POLL_NS / 2.0
}

/// For how long every look has found exactly one processor at work.
#[derive(Clone, Copy, Default)]
pub(super) struct LoneWorker {
    pub(super) looks: u32,
    pub(super) since_ns: u64,
    looked_ns: u64,
}

impl LoneWorker {
    /// Closer looks would make a short interval stricter than a long one.
    const SPACING_NS: u64 = 200 * MS;

    pub(super) fn look(&mut self, frame: &FrameData) {
        if frame.elapsed_ns.saturating_sub(self.looked_ns) < Self::SPACING_NS {
            return;
        }
        let working = match frame.gauges.get(Gauge::ProcessorsIdle) {
            Some(idle) => (frame.processors.len() as u64).saturating_sub(idle),
            None => frame
                .processors
                .iter()
                .filter(|it| matches!(it.state, State::Running | State::Gc))
                .count() as u64,
        };
        if self.looks == 0 {
            self.since_ns = self.looked_ns;
        }
        self.looks = if working == 1 { self.looks.saturating_add(1) } else { 0 };
        self.looked_ns = frame.elapsed_ns;
    }
}

/// The time between two readings. A counter that either lacks, or that fell, gives no value.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub(super) before: &'a Reading,
    pub(super) after: &'a Reading,
    /// The frame of `after`.
    pub(super) frame: &'a FrameData,
    pub(super) lone_worker: LoneWorker,
    /// Whether the rule's finding is active.
    pub(super) is_found: bool,
}

impl Step<'_> {
    pub(super) fn ns(&self) -> f64 {
        self.after.ns.saturating_sub(self.before.ns).max(1) as f64
    }

    pub(super) fn rise(&self, counter: Counter) -> Option<f64> {
        self.rise_of(|it| it.total.get(counter))
    }

    pub(super) fn rise_of(&self, read: impl Fn(&Reading) -> Option<u64>) -> Option<f64> {
        let before = if self.before.is_start { 0 } else { read(self.before)? };
        Some(read(self.after)?.checked_sub(before)? as f64)
    }

    /// How fast a counter of nanoseconds rose, where 1.0 is one core's worth.
    pub(super) fn cores(&self, counter: Counter) -> Option<f64> {
        Some(self.rise(counter)? / self.ns())
    }

    pub(super) fn rate(&self, counter: Counter) -> Option<f64> {
        Some(self.cores(counter)? * 1e9)
    }

    pub(super) fn spark_calls(&self) -> Option<f64> {
        self.rise_of(|it| it.total.sum(Counter::SPARK_CALLS))
    }

    pub(super) fn making_ns(&self) -> Option<f64> {
        Some(self.after.making_ns?.checked_sub(self.before.making_ns.unwrap_or(0))? as f64)
    }

    /// The number of a scheduler's processors.
    pub(super) fn processors(&self) -> usize {
        self.after.usages.len()
    }

    /// What each processor did in this step.
    pub(super) fn usages(&self) -> impl Iterator<Item = Usage> {
        let was = |row| self.before.usages.get(row).copied().unwrap_or_default();
        self.after.usages.iter().enumerate().map(move |(row, now)| now.since(was(row)))
    }

    /// The position of the busiest processor, and its shares of busy and GC time. An idle one may
    /// be late to leave a collection, so only this one tells for how long the program stood still.
    pub(super) fn busiest(&self) -> Option<(usize, [f64; 2])> {
        let rises = self.usages().enumerate().map(|(row, it)| ([it.busy_ns, it.gc_ns], row));
        rises.max().map(|(times, row)| (row, times.map(|ns| (ns as f64 / self.ns()).min(1.0))))
    }

    /// The site that has at least half of a tally's rise.
    pub(super) fn main_site(&self, tally: fn(&Reading) -> &SiteTotals) -> Option<Arc<str>> {
        let was: HashMap<_, _> = tally(self.before).iter().map(|(site, n)| (site, *n)).collect();
        let rises = tally(self.after)
            .iter()
            .map(|(site, n)| (n.saturating_sub(was.get(site).copied().unwrap_or(0)), site));
        let all = rises.clone().fold(0, |sum, (rise, _)| rise.saturating_add(sum));
        rises.max().filter(|&(most, _)| most > 0 && most >= all / 2).map(|(_, site)| site.clone())
    }

    pub(super) fn reaches(&self, value: f64, threshold: f64) -> bool {
        value.is_finite() && value >= threshold * if self.is_found { LENIENCE } else { 1.0 }
    }

    pub(super) fn excess(&self, value: f64, threshold: f64, unit: Measure) -> Option<Excess> {
        self.reaches(value, threshold).then_some(Excess { value, threshold, unit })
    }
}
