use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::catalogue::Counter::*;
use crate::catalogue::{Counter, Route};
use crate::frame::{Doing, Process, Site, Source};
use crate::latency::Latency;
use crate::sparks::{Fate, Sizes, SparkDepth, SparkProfile, SparkSite};

const MS: u64 = 1_000_000;

/// A frame with a processor for each list of readings.
fn frame(elapsed_ms: u64, processors: &[&[(Counter, u64)]]) -> FrameData {
    let mut frame = FrameData { elapsed_ns: elapsed_ms * MS, ..FrameData::empty(Arc::default()) };
    for (id, readings) in (0..).zip(processors) {
        let counters = readings.iter().copied().collect();
        frame.processors.push(ProcessorData { id, counters, ..ProcessorData::default() }.into());
    }
    frame.add_up();
    frame
}

#[test]
fn rates_use_the_real_time_between_frames() {
    let earlier = frame(1000, &[&[(TasksRuns, 100)]]);
    let later = FrameData { interval_ns: 250 * MS, ..frame(1500, &[&[(TasksRuns, 400)]]) };
    let change = Window::between(&earlier, &later).total();
    assert_eq!((change.delta(&[TasksRuns]), change.rate(&[TasksRuns])), (Some(300), Some(600.0)));
    assert_eq!(Window::since_start(&earlier).total().rate(&[TasksRuns]), Some(100.0));
}

#[test]
fn a_missing_or_shrinking_counter_has_no_value() {
    let earlier = frame(1, &[&[(TasksRuns, 9), (SleepHalts, 1), (SleepSeen, 4)]]);
    let later = frame(2, &[&[(TasksRuns, 8), (SleepWakes, 1), (SleepSeen, 4)]]);
    let change = Window::between(&earlier, &later).total();
    let deltas = [TasksRuns, SleepHalts, SleepWakes, SleepSeen].map(|it| change.delta(&[it]));
    assert_eq!(deltas, [None, None, None, Some(0)]);
}

#[test]
fn frames_out_of_order_or_of_two_sources_give_nothing() {
    let earlier = frame(1, &[&[(TasksRuns, 1)]]);
    let later = frame(2, &[&[(TasksRuns, 1)]]);
    let source = Arc::new(Source { id: "other".into(), ..Source::default() });
    let stranger = FrameData { source, ..later.clone() };
    for (from, to) in [(&later, &earlier), (&later, &later), (&earlier, &stranger)] {
        let window = Window::between(from, to);
        assert_eq!(window.total().rate(&[TasksRuns]), None);
        assert!(window.digest().is_none());
    }
}

#[test]
fn time_is_shared_out_over_all_processors() {
    let frame = frame(100, &[&[(TimeBusy, 101 * MS)], &[(TimeBusy, 49 * MS), (TimeSearch, MS)]]);
    let window = Window::since_start(&frame);
    let expected = TimeShares { busy: Some(0.75), search: Some(0.005), halted: None, gc: None };
    assert_eq!(window.total().time_shares(), expected);
    let busy: Vec<_> = window.digest().unwrap().loads.iter().map(|load| load.busy).collect();
    assert_eq!(busy, [Some(1.0), Some(0.49)]);
}

#[test]
fn the_three_parts_of_time_add_up_even_if_they_were_read_late() {
    let readings = [(TimeBusy, 30 * MS), (TimeSearch, 0), (TimeHalted, 90 * MS), (OsCpu, 30 * MS)];
    let change = Window::since_start(&frame(100, &[&readings])).total();
    let expected = TimeShares { busy: Some(0.25), search: Some(0.0), halted: Some(0.75), gc: None };
    assert_eq!((change.time_shares(), change.share_of_time(OsCpu)), (expected, Some(0.3)));
}

#[test]
fn hit_rates_and_origins_need_something_to_divide() {
    let readings = [
        (PopLocalSuccess, 30),
        (PopStealAttempt, 40),
        (PopStealSuccess, 10),
        (PopHelpAttempt, 0),
        (PopHelpSuccess, 0),
    ];
    let change = Window::since_start(&frame(1, &[&readings])).total();
    assert_eq!(change.hit_rate(&Change::THEFTS), Some(0.25));
    assert_eq!(change.hit_rate(&[Route::POP_HELP]), None);
    assert_eq!(change.hit_rate(&[Route::POP_LOCAL]), None);
    let origins = Route::POPS.map(|route| change.share_of_work(route.success));
    assert_eq!(origins, [Some(0.75), Some(0.0), Some(0.25), None]);
}

#[test]
fn processors_are_paired_by_id() {
    let earlier = frame(1, &[&[(TasksRuns, 10)], &[(TasksRuns, 20)]]);
    let mut later = frame(2, &[&[], &[(TasksRuns, 25)], &[(TasksRuns, 7)]]);
    later.processors.remove(0);
    let window = Window::between(&earlier, &later);
    let runs: Vec<_> =
        window.processors().map(|(it, rise)| (it.id, rise.delta(&[TasksRuns]))).collect();
    assert_eq!(runs, [(1, Some(5)), (2, None)]);
}

#[test]
fn a_pool_adds_up_its_threads_and_those_that_are_new() {
    let threads = |elapsed_ms, rows: &[(u32, &str, u64)]| {
        let row = |&(id, name, cpu_ms): &(u32, &str, u64)| {
            let counters = [(OsCpu, cpu_ms * MS)].into_iter().collect();
            ProcessorData { id, name: Some(name.into()), counters, ..Default::default() }.into()
        };
        FrameData { processors: rows.iter().map(row).collect(), ..frame(elapsed_ms, &[]) }
    };
    let earlier = threads(900, &[(1, "gone", 5), (2, "main", 500), (3, "io-0", 10)]);
    let later =
        threads(1000, &[(2, "main", 560), (3, "io-0", 60), (4, "io-1", 25), (5, "old", 700)]);
    let window = Window::between(&earlier, &later);
    let cores = |rows: Vec<Threads>| {
        Vec::from_iter(rows.iter().map(|it| format!("{} {:?}", it.name, it.change.cores(OsCpu))))
    };
    let each = ["main Some(0.6)", "io-0 Some(0.5)", "io-1 Some(0.25)", "old None"];
    assert_eq!(cores(window.threads()), each);
    assert_eq!(cores(window.pools()), ["io-* Some(0.75)", "main Some(0.6)", "old None"]);
}

#[test]
fn process_cpu_can_exceed_one_core() {
    let using = |elapsed_ms, cpu_ms: u64| FrameData {
        process: Some(Process { cpu_ns: Some(cpu_ms * MS), ..Process::default() }),
        ..frame(elapsed_ms, &[])
    };
    assert_eq!(Window::between(&using(100, 50), &using(200, 300)).cpu_share(), Some(2.5));
    assert_eq!(Window::between(&using(100, 50), &using(200, 40)).cpu_share(), None);
    assert_eq!(Window::between(&frame(100, &[]), &using(200, 300)).cpu_share(), None);
}

#[test]
fn a_window_holds_only_its_own_latency_samples() {
    let with = |elapsed_ms, samples: &[u64]| {
        let mut frame = frame(elapsed_ms, &[]);
        let latency = frame.latency.run.insert(Latency::default());
        samples.iter().for_each(|&ns| latency.record(ns));
        frame
    };
    let (earlier, later) = (with(1, &[5 * MS]), with(2, &[5 * MS, 2, 20, 20, 200]));
    let window = Window::between(&earlier, &later);
    let recent = window.latency(LatencyKind::Run).unwrap();
    assert_eq!(recent.count(), 4);
    assert_eq!(
        recent.percentiles(),
        Some(Percentiles { min: 2, p50: 20, p90: 200, p99: 200, max: 200 })
    );
    assert_eq!(recent.log_bins(0..4, 4), [1, 2, 1, 0]);
    assert_eq!(recent.log_bins(1..2, 2), [3, 1]);
    assert!(window.latency(LatencyKind::ReadyWait).is_none());

    assert!(Window::between(&later, &with(3, &[2])).latency(LatencyKind::Run).is_none());
    let quiet = Window::between(&earlier, &with(2, &[5 * MS])).latency(LatencyKind::Run).unwrap();
    assert_eq!((quiet.count(), quiet.percentiles()), (0, None));
}

#[test]
fn sites_are_ranked_by_the_window_and_not_by_their_totals() {
    let site = |name: &str, samples, timed_runs, timed_run_ns| Site {
        site: name.into(),
        samples,
        timed_runs: Some(timed_runs),
        timed_run_ns: Some(timed_run_ns),
        ..Site::default()
    };
    let earlier = FrameData { sites: vec![site("old", 90, 5, 500)], ..frame(1, &[]) };
    let sites = vec![site("old", 91, 5, 500), site("new", 3, 2, 80)];
    let later = FrameData { sites, ..frame(2, &[]) };
    let sites = Window::between(&earlier, &later).sites();
    let seen: Vec<_> = sites.iter().map(|it| (&*it.site.site, it.share, it.mean_run_ns)).collect();
    assert_eq!(seen, [("new", Some(0.75), Some(40)), ("old", Some(0.25), None)]);
}

#[test]
fn thefts_are_subtracted_and_binned() {
    let with = |elapsed_ms, thefts: [&[(u32, u64)]; 3]| {
        let mut frame = frame(elapsed_ms, &[&[], &[], &[]]);
        for (processor, thefts) in frame.processors.iter_mut().zip(thefts) {
            processor.stolen_from = Some(thefts.iter().copied().collect());
        }
        frame
    };
    let earlier = with(0, [&[(2, 1)], &[], &[(0, 9)]]);
    let later = with(500, [&[(2, 4)], &[(0, 1), (2, 2), (77, 5)], &[(0, 8)]]);
    let window = Window::between(&earlier, &later);
    let full = window.thefts(TheftKind::All, 8).unwrap();
    assert_eq!([full.count(0, 2), full.count(0, 1), full.count(2, 0)], [Some(3), Some(0), None]);
    let binned = window.thefts(TheftKind::All, 2).unwrap();
    assert_eq!((binned.groups.as_slice(), binned.group_size), ([0, 2].as_slice(), 2));
    assert_eq!((binned.peak(), binned.rate(0, 1)), (5, Some(10.0)));
    assert_eq!(Window::since_start(&frame(1, &[&[]])).thefts(TheftKind::All, 8), None);
}

#[test]
fn spark_thefts_have_a_matrix_of_their_own() {
    let mut frame = frame(1, &[&[], &[]]);
    frame.processors[0].stolen_from = Some([(1, 9)].into());
    assert_eq!(Window::since_start(&frame).thefts(TheftKind::Sparks, 8), None);
    frame.processors[0].sparks_stolen_from = Some([(1, 2)].into());
    let count = |kind| Window::since_start(&frame).thefts(kind, 8).unwrap().count(0, 1);
    assert_eq!([TheftKind::All, TheftKind::Sparks].map(count), [Some(9), Some(2)]);
}

#[test]
fn inlined_halves_are_kept_apart_from_the_fizzled() {
    let readings = [(SparksFizzled, 90), (SparksInlined, 80), (SparksConverted, 10)];
    let waits = [(SparksWaits, 4), (SparksWait, 100), (PopLocalSuccess, 30)];
    let change = Window::since_start(&frame(500, &[&readings, &waits])).total();
    let shares = Change::FATES.map(|fate| change.share_of_fates(fate));
    assert_eq!(shares, [Some(0.8), Some(0.1), Some(0.1), None, None, None]);
    assert_eq!(change.fate_rate(Fate::Fizzled), Some(20.0));
    assert_eq!(change.mean_spark_wait_ns(), Some(25));
    assert_eq!(change.share_of_work(SparksConverted), Some(0.25));
}

#[test]
fn only_a_task_is_to_blame_for_a_hold() {
    let held = |doing| ProcessorData { doing, held_ns: Some(7), ..ProcessorData::default() };
    for &doing in Doing::ALL {
        assert_eq!(held(Some(doing)).held_by_task_ns().is_some(), doing == Doing::Task);
    }
    assert_eq!(held(None).held_by_task_ns(), Some(7));
}

/// A frame whose profile has these samples: site, fate, depth, size and weight.
fn profiled(elapsed_ms: u64, samples: &[(&str, Fate, usize, u64, u64)]) -> FrameData {
    let mut sites = BTreeMap::new();
    let mut depths = BTreeMap::<_, Sizes>::new();
    for &(name, fate, depth, size_ns, weight) in samples {
        let site = sites.entry(name).or_insert_with(|| SparkSite::named(name.into()));
        site.add_fate(fate, weight);
        site.sizes.add(size_ns, weight);
        depths.entry(depth).or_default().add(size_ns, weight);
    }
    let depths = depths.into_iter().map(|(depth, sizes)| SparkDepth { depth, sizes }).collect();
    let profile = SparkProfile { making_ns: 0, sites: sites.into_values().collect(), depths };
    FrameData { sparks: Some(profile), ..frame(elapsed_ms, &[]) }
}

#[test]
fn a_window_holds_only_its_own_spark_samples() {
    let samples = [
        ("a", Fate::Inlined, 0, 9000, 50),
        ("a", Fate::Converted, 0, 5000, 1),
        ("b", Fate::Inlined, 2, 40, 3),
        ("b", Fate::Converted, 2, 2000, 1),
    ];
    let (earlier, later) = (profiled(1, &samples[..1]), profiled(2, &samples));
    let profile = Window::between(&earlier, &later).spark_profile().unwrap();
    let sites = profile.sites.iter().map(|it| (&*it.site, it.samples, it.share_of(Fate::Inlined)));
    assert_eq!(Vec::from_iter(sites), [("b", 2, Some(0.75)), ("a", 1, Some(0.0))]);
    let means = profile.depths.iter().map(Sizes::mean_ns);
    assert_eq!(Vec::from_iter(means), [Some(5000), None, Some(530)]);
    assert_eq!(profile.sizes().share_under_microsecond(), Some(0.6));
    assert_eq!(profile.sizes().shares()[..3], [Some(0.6), Some(0.0), Some(0.4)]);

    let fallen = Window::between(&later, &profiled(3, &samples[..1])).spark_profile().unwrap();
    assert!(fallen.sites.is_empty() && fallen.sizes().samples == 0);
    assert!(Window::since_start(&frame(1, &[])).spark_profile().is_none());
}

#[test]
fn a_stray_sample_does_not_move_the_cutoff() {
    let mut samples = vec![("a", Fate::Inlined, 0, 500, 1)];
    for (depth, size_ns, weight) in [(1, 50_000, 1), (2, 5000, 2), (4, 500, 15)] {
        samples.extend([("a", Fate::Inlined, depth, size_ns, weight); 3]);
    }
    samples.push(("a", Fate::Inlined, 5, MS, 45));
    let profile = Window::since_start(&profiled(1, &samples)).spark_profile().unwrap();
    assert_eq!(profile.cutoff(1000), Some(Cutoff { depth: 4, kept: 0.1 }));
    assert_eq!(profile.cutoff(10_000), Some(Cutoff { depth: 2, kept: 0.04 }));
    assert_eq!(profile.cutoff(100), None);
}

#[test]
fn the_share_of_making_sparks_is_of_busy_time_and_capped() {
    let with = |elapsed_ms, busy_ns, making_ns| FrameData {
        sparks: Some(SparkProfile { making_ns, ..SparkProfile::default() }),
        ..frame(elapsed_ms, &[&[(TimeBusy, busy_ns)]])
    };
    let before = frame(1, &[&[(TimeBusy, 100)]]);
    assert_eq!(Window::since_start(&before).making_share(), None);
    assert_eq!(Window::between(&before, &with(2, 200, 25)).making_share(), Some(0.25));
    assert_eq!(Window::between(&with(2, 200, 25), &with(3, 210, 99)).making_share(), Some(1.0));
    assert_eq!(Window::between(&with(2, 200, 25), &with(3, 200, 25)).making_share(), None);
    let starved =
        FrameData { sparks: with(2, 0, 25).sparks, ..frame(2, &[&[(TimeBusy, 200), (OsCpu, 50)]]) };
    assert_eq!(Window::since_start(&starved).making_share(), Some(0.5));
}
