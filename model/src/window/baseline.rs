//! Frames as they would be had their source started at one of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Before, LatencyKind, Window};
use crate::frame::{FrameData, Hold, Process, ProcessorData, ProcessorFrame, Site};
use crate::sparks::{SparkDepth, SparkProfile};
use crate::values::Counters;

/// The first frame of a range, to be subtracted from the later ones. Levels stay as they are.
pub struct Baseline {
    first: FrameData,
    polls: HashMap<Arc<str>, Polls>,
}

/// A maximum cannot be subtracted, so a site's longest poll is found from the frames on the way.
#[derive(Default)]
struct Polls {
    /// The site in the frame before.
    was: Site,
    /// Some poll since the first frame took at least this long.
    longest_ns: u64,
}

impl Baseline {
    /// Starts at the first frame of a range.
    pub fn new(first: &FrameData) -> Self {
        let polls = |site: &Site| (site.site.clone(), Polls { was: site.clone(), longest_ns: 0 });
        Self { first: first.clone(), polls: first.sites.iter().map(polls).collect() }
    }

    /// Whether the frame is no earlier than the first.
    pub fn precedes(&self, frame: &FrameData) -> bool {
        self.first.elapsed_ns <= frame.elapsed_ns
    }

    /// Takes note of each later frame in turn.
    pub fn observe(&mut self, frame: &FrameData) {
        for site in &frame.sites {
            let Some(Polls { was, longest_ns }) = self.polls.get_mut(&site.site) else { continue };
            let record = Some(site.longest_run_ns).filter(|&it| it > was.longest_run_ns);
            let timed = more(was.timed_run_ns, site.timed_run_ns)
                .zip(more(was.timed_runs, site.timed_runs));
            let mean = timed.and_then(|(ns, runs)| ns.checked_div(runs));
            *longest_ns = record.max(mean).unwrap_or(0).max(*longest_ns);
            was.clone_from(site);
        }
        for processor in &frame.processors {
            if let Some(held_ns) = processor.held_by_task_ns()
                && let Some(polls) = processor.site.as_ref().and_then(|it| self.polls.get_mut(it))
            {
                polls.longest_ns = polls.longest_ns.max(held_ns);
            }
        }
    }

    /// `later` is the frame that was observed last, or the first.
    pub fn subtract_from(&self, later: &FrameData) -> FrameData {
        let (first, window) = (&self.first, Window::between(&self.first, later));
        let mut frame = FrameData::empty(Arc::clone(&later.source));
        Arc::make_mut(&mut frame.source).started_unix_ms =
            later.source.unix_ms_at(first.elapsed_ns);
        (frame.seq, frame.interval_ns, frame.last) = (later.seq, later.interval_ns, later.last);
        frame.elapsed_ns = later.elapsed_ns.saturating_sub(first.elapsed_ns);
        frame.total = rise(&first.total, &later.total);
        frame.outside = rise(&first.outside, &later.outside);
        frame.gauges = later.gauges.clone();
        frame.processors = window.processor_pairs().map(processor).collect();
        frame.process = later.process.as_ref().map(|now| {
            let since = |of: fn(&Process) -> Option<u64>| {
                of(now)?.checked_sub(of(first.process.as_ref()?)?)
            };
            let (cpu_ns, throttled_ns) = (since(|it| it.cpu_ns), since(|it| it.throttled_ns));
            let before = first.process.as_ref().and_then(|it| it.children_cpu_ns);
            Process {
                cpu_ns,
                throttled_ns,
                children_cpu_ns: more(before, now.children_cpu_ns),
                ..now.clone()
            }
        });
        frame.notes.clone_from(&later.notes);
        frame.findings.clone_from(&later.findings);
        for finding in &mut frame.findings {
            finding.from_ns = finding.from_ns.saturating_sub(first.elapsed_ns);
            finding.until_ns = finding.until_ns.saturating_sub(first.elapsed_ns);
        }
        frame.judged = later.judged;
        (frame.threads, frame.tasks) = (later.threads.clone(), later.tasks.clone());
        frame.stacks.clone_from(&later.stacks);
        frame.profile = window.profile().map(Arc::new);
        frame.holds = later.holds.as_ref().map(|holds| {
            let inside = |hold: &Hold| {
                let until_ns = hold.until_ns().checked_sub(first.elapsed_ns)?;
                let from_ns = hold.from_ns.saturating_sub(first.elapsed_ns);
                Some(Hold { from_ns, length_ns: until_ns - from_ns, ..hold.clone() })
            };
            holds.iter().filter_map(inside).collect()
        });
        let latency = |kind: LatencyKind| kind.of(later)?.since(kind.of(first)?);
        frame.latency.ready_wait = latency(LatencyKind::ReadyWait);
        frame.latency.run = latency(LatencyKind::Run);
        frame.latency.gc_pause = latency(LatencyKind::GcPause);
        frame.latency.timer_late = latency(LatencyKind::TimerLate);
        frame.sites = self.sites(later);
        frame.sparks = sparks(window);
        frame
    }

    /// Those that did anything.
    fn sites(&self, later: &FrameData) -> Vec<Site> {
        let first: HashMap<_, _> = self.first.sites.iter().map(|it| (&it.site, it)).collect();
        let since = |now: &Site| {
            let Some(was) = first.get(&now.site) else { return Some(now.clone()) };
            let site = Site {
                site: now.site.clone(),
                samples: now.samples.checked_sub(was.samples)?,
                busy_ns: more(was.busy_ns, now.busy_ns),
                long_holds: more(was.long_holds, now.long_holds),
                long_hold_ns: more(was.long_hold_ns, now.long_hold_ns),
                longest_run_ns: self.polls[&now.site].longest_ns,
                timed_runs: more(was.timed_runs, now.timed_runs),
                timed_run_ns: more(was.timed_run_ns, now.timed_run_ns),
                timed_wait_ns: more(was.timed_wait_ns, now.timed_wait_ns),
            };
            (site.samples > 0 || site.timed_runs > Some(0) || site.longest_run_ns > 0)
                .then_some(site)
        };
        let mut sites: Vec<_> = later.sites.iter().filter_map(since).collect();
        sites.sort_by_key(|site| Reverse(site.samples));
        sites
    }
}

/// A site's sum may be absent until its first timed poll.
fn more(was: Option<u64>, now: Option<u64>) -> Option<u64> {
    now?.checked_sub(was.unwrap_or(0))
}

fn rise(was: &Counters, now: &Counters) -> Counters {
    now.iter().filter_map(|(it, now)| Some((it, now.checked_sub(was.get(it)?)?))).collect()
}

fn processor((before, now): (Before, &ProcessorData)) -> ProcessorFrame {
    let unlisted = ProcessorData::default();
    let was = match before {
        Before::Start => return ProcessorFrame(now.clone()),
        Before::Was(was) => was,
        Before::Unlisted => &unlisted,
    };
    let thefts = |of: fn(&ProcessorData) -> Option<&BTreeMap<u32, u64>>| {
        let (was, now) = (of(was)?, of(now)?);
        let rise = |(&id, now): (&u32, &u64)| (id, now.saturating_sub(*was.get(&id).unwrap_or(&0)));
        Some(now.iter().map(rise).filter(|&(_, count)| count > 0).collect())
    };
    ProcessorFrame::from(ProcessorData {
        counters: rise(&was.counters, &now.counters),
        stolen_from: thefts(|it| it.stolen_from.as_ref()),
        sparks_stolen_from: thefts(|it| it.sparks_stolen_from.as_ref()),
        ..now.clone()
    })
}

fn sparks(window: Window) -> Option<SparkProfile> {
    let making_ns = window.making_ns()?;
    let mut change = window.spark_profile().unwrap_or_default();
    change.sites.retain(|site| site.samples > 0 || site.sizes.samples > 0);
    change.sites.sort_by(|one, other| one.site.cmp(&other.site));
    let depths = change.depths.into_iter().enumerate().filter(|(_, sizes)| sizes.samples > 0);
    let depths = depths.map(|(depth, sizes)| SparkDepth { depth, sizes }).collect();
    Some(SparkProfile { making_ns, sites: change.sites, depths })
}
