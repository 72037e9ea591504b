//! Made-up sources, with a frame every quarter of a second.

use std::sync::Arc;

use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge, Metric};
use sparktop_model::frame::{
    Doing, FrameData, OsState, Process, ProcessorData, Site, Source, State,
};
use sparktop_model::latency::Latency;
use sparktop_model::sparks::{Fate, SparkDepth, SparkProfile, SparkSite};

use crate::source::{Caption, Update};

pub const MS: u64 = 1_000_000;
const INTERVAL_NS: u64 = 250 * MS;
pub const FRAMES: u64 = 41;

pub fn empty(name: &str, processors: u32) -> FrameData {
    let source = Source { name: name.into(), pid: Some(4242), ..Source::default() };
    let processor = |id| ProcessorData { id, ..ProcessorData::default() }.into();
    let processors = (0..processors).map(processor).collect();
    FrameData { interval_ns: INTERVAL_NS, processors, ..FrameData::empty(Arc::new(source)) }
}

/// With every reading that a cluster has from its start.
fn cluster(name: &str, processors: u32) -> FrameData {
    let mut frame = empty(name, processors);
    for processor in &mut frame.processors {
        processor.counters =
            Counter::ALL[..=OsSwitchesForced.index()].iter().map(|&it| (it, 0)).collect();
        processor.gauges =
            [(Gauge::TasksReady, 0), (Gauge::SparksRemaining, 0)].into_iter().collect();
        processor.stolen_from = Some([].into());
    }
    frame.gauges =
        Gauge::ALL[..=Gauge::PreemptStandIns.index()].iter().map(|&it| (it, 0)).collect();
    frame.latency.ready_wait = Some(Latency::default());
    frame.latency.run = Some(Latency::default());
    frame
}

/// The frames that `advance` makes, one after another, out of the first.
pub fn run(mut frame: FrameData, advance: impl Fn(&mut FrameData)) -> Vec<Update> {
    let next = |seq| {
        (frame.seq, frame.elapsed_ns) = (seq, (seq + 1) * INTERVAL_NS);
        advance(&mut frame);
        frame.add_up();
        let caption = Caption {
            title: if seq < FRAMES - 5 { "warm-up" } else { "steady" }.into(),
            step: Some((1 + usize::from(seq >= FRAMES - 5), 2)),
            text: "The load rises and falls, and the processors with higher numbers do more of it."
                .into(),
        };
        Update { frame: Arc::new(frame.clone().into()), caption: Some(caption) }
    };
    (0..FRAMES).map(next).collect()
}

/// A source with a bit of everything, whose last processor but one ends up held by `culprit`.
pub fn rich(name: &str, processors: u32, culprit: &str) -> Vec<Update> {
    let mut first = cluster(name, processors);
    let site = |name: &str| Site { site: name.into(), ..Site::default() };
    first.sites = vec![site("GET /users"), site(culprit)];
    run(first, |frame| {
        let wave = 4 + (frame.seq % 16).abs_diff(8);
        for processor in &mut frame.processors {
            work(processor, wave, processors);
        }
        if frame.seq == FRAMES - 1 {
            let held = &mut frame.processors[processors.saturating_sub(2) as usize];
            (held.held_ns, held.site) = (Some(1200 * MS), Some(culprit.into()));
            (held.doing, held.os_state) = (Some(Doing::Task), Some(OsState::Sleeping));
        }
        frame.gauges.set(Gauge::TasksAlive, 500);
        frame.gauges.set(Gauge::TasksReady, wave * u64::from(processors));
        let cpu_ns = Some(frame.elapsed_ns * 3 / 2);
        frame.process = Some(Process { cpu_ns, rss_bytes: Some(38 << 20), ..Process::default() });
        for (latency, base) in [(&mut frame.latency.ready_wait, 900), (&mut frame.latency.run, 40)]
        {
            let latency = latency.get_or_insert_with(Latency::default);
            (1..=100).for_each(|step| latency.record(base * wave + step * step * step / 8));
        }
        for (site, weight) in frame.sites.iter_mut().zip([3, 1]) {
            site.samples += weight * 10;
            *site.timed_runs.get_or_insert(0) += weight * 25;
            *site.timed_run_ns.get_or_insert(0) += 90_000;
            *site.timed_wait_ns.get_or_insert(0) += 600_000;
            site.longest_run_ns = 1200 * MS / weight.pow(8);
        }
    })
}

fn work(processor: &mut ProcessorData, wave: u64, processors: u32) {
    let load = wave * (5 + u64::from(processor.id % 4));
    let (busy, search) = (INTERVAL_NS * load / 100, INTERVAL_NS * 4 / 100);
    let rises = [
        (TimeBusy, busy),
        (TimeSearch, search),
        (TimeHalted, INTERVAL_NS - busy - search),
        (TasksRuns, load * 1000),
        (TasksSpawned, load),
        (PopLocalAttempt, load * 1000),
        (PopLocalSuccess, load * 900),
        (PopStealAttempt, load * 250),
        (PopStealSuccess, load * 100),
        (SleepHalts, 100 - load),
        (PreemptYield, 0),
    ];
    rises.into_iter().for_each(|(counter, rise)| processor.counters.add(counter, rise));
    processor.gauges.set(Gauge::TasksReady, wave);
    (processor.state, processor.tid) = (State::Running, Some(4250 + processor.id));
    let victim = (processor.id * 3 + 1) % processors;
    *processor.stolen_from.get_or_insert_default().entry(victim).or_default() += load * 100;
}

pub fn typical(processors: u32) -> Vec<Update> {
    rich("api", processors, "src/main.rs:41")
}

/// A fork-join program with no tasks, whose processors have all been at it for a long time.
pub fn fork_join(processors: u32, site: &str) -> Vec<Update> {
    run(cluster("tree", processors), |frame| {
        let wave = 4 + (frame.seq % 16).abs_diff(8);
        for processor in &mut frame.processors {
            spark(processor, wave, processors);
        }
        let pools = frame.processors.iter().filter_map(|it| it.gauges.get(Gauge::SparksRemaining));
        frame.gauges.set(Gauge::SparksRemaining, pools.sum());
        sample(frame.sparks.get_or_insert_default(), site, processors);
    })
}

fn spark(processor: &mut ProcessorData, wave: u64, processors: u32) {
    let rises = [
        (TimeBusy, 240 * MS),
        (TimeSearch, 10 * MS),
        (TimeHalted, 0),
        (TasksRuns, 0),
        (SparksCreated, wave * 1_000_101),
        (SparksFizzled, wave * 1_000_100),
        (SparksInlined, wave * 1_000_000),
        (SparksConverted, wave),
        (SparksStolen, wave),
        (SparksPruned, 0),
        (SparksDud, 0),
        (SparksOverflowed, 0),
        (SparksWaits, 2),
        (SparksWait, 5 * MS),
    ];
    rises.into_iter().for_each(|(counter, rise)| processor.counters.add(counter, rise));
    processor
        .gauges
        .set(Gauge::SparksRemaining, wave + u64::from(processor.id / 16 + processor.id % 3));
    let doing = [Doing::Install, Doing::Spark, Doing::Wait][processor.id as usize % 3];
    (processor.state, processor.doing) = (State::Running, Some(doing));
    processor.held_ns = Some(1200 * MS);
    let victim = (processor.id + 1) % processors;
    *processor.sparks_stolen_from.get_or_insert_default().entry(victim).or_default() += wave;
    processor.stolen_from = processor.sparks_stolen_from.clone();
}

/// A binary tree whose sparks halve in size with each level.
fn sample(profile: &mut SparkProfile, site: &str, processors: u32) {
    if profile.sites.is_empty() {
        let named = |name: &str| SparkSite { site: name.into(), ..SparkSite::default() };
        profile.sites = vec![named("src/memo.rs:7"), named(site)];
        profile.depths = (0..20).map(|depth| SparkDepth { depth, ..Default::default() }).collect();
    }
    profile.making_ns += 60 * MS * u64::from(processors);
    for level in &mut profile.depths {
        let (size_ns, weight) = ((20 * MS) >> level.depth, 1 << level.depth);
        let (site, fate) = if level.depth == 5 { (0, Fate::Fizzled) } else { (1, Fate::Inlined) };
        let site = &mut profile.sites[site];
        level.sizes.add(size_ns, weight);
        site.sizes.add(size_ns, weight);
        site.samples += 1;
        *site.fates.entry(fate).or_default() += weight;
    }
}

/// A source that has only the kernel's view, and no captions.
pub fn sparse(processors: u32) -> Vec<Update> {
    let updates = run(empty("plain", processors), |frame| {
        frame.processors.iter_mut().for_each(|processor| processor.counters.add(OsCpu, 100 * MS));
    });
    updates.into_iter().map(|update| Update { caption: None, ..update }).collect()
}

pub fn hostile() -> Vec<Update> {
    let culprit = format!("{}\x1b]0;title\x07\r\n\u{202e}終わり.rs:1", "長い/".repeat(200));
    rich("\x1b[2J名前\u{9b}", 2, &culprit)
}
