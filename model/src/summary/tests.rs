use std::sync::Arc;

use super::*;
use crate::finding::{Finding, FindingKind, Measure};
use crate::frame::{Process, ProcessorData, ProcessorFrame, Source};

fn frame(rows: impl IntoIterator<Item = ProcessorData>) -> FrameData {
    let processors = rows.into_iter().map(ProcessorFrame).collect();
    let mut frame = FrameData { processors, ..FrameData::empty(Arc::default()) };
    frame.add_up();
    frame
}

/// With single spaces.
fn lines(frame: &FrameData) -> Vec<String> {
    let squeezed = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    Summary(frame).to_string().lines().map(squeezed).collect()
}

#[test]
fn only_what_is_there_is_listed() {
    let gauges = [(Gauge::TasksReady, 7)].into_iter().collect();
    let mut frame = frame([ProcessorData { gauges, held_ns: Some(1200), ..Default::default() }]);
    frame.gauges.set(Gauge::QueueGlobal, 3);
    let (cpu_quota, throttled_ns, allowed_cpus) = (Some(1.5), Some(20), Some("0-3".into()));
    frame.process = Some(Process { cpu_quota, throttled_ns, allowed_cpus, ..Process::default() });
    frame.notes = vec!["Mind\x1b this.".into()];
    let expected = [
        "limits cpu quota 150% ! THROTTLED 20ns on cpus 0-3",
        "note Mind\\u{1b} this.",
        "",
        "queue global 3",
        "",
        "processor ready",
        "0 7 no progress for 1.20µs",
    ];
    assert_eq!(lines(&frame)[2..], expected);
}

#[test]
fn the_date_and_the_findings_come_before_the_counters() {
    let finding = Finding {
        site: Some("main.rs:4".into()),
        value: 2e9,
        threshold: 25e7,
        unit: Measure::Nanoseconds,
        active: false,
        from_ns: 0,
        until_ns: 2_000_000_000,
        ..Finding::new(FindingKind::Hog, "Move it.".into())
    };
    let mut frame = FrameData {
        source: Arc::new(Source { started_unix_ms: Some(1_772_330_400_000), ..Source::default() }),
        elapsed_ns: 61_000_000_000,
        total: [(TasksRuns, 5)].into_iter().collect(),
        findings: vec![finding],
        ..frame([])
    };
    let expected = [
        "when 2026-03-01 02:00:00 to 2026-03-01 02:01:01 UTC",
        "process elapsed 61.0s cpu – rss –",
        "",
        "findings",
        "! hog: Move it.",
        "from 0ns to 2.00s (2.00s), at main.rs:4",
        "",
        "tasks runs 5",
    ];
    assert_eq!(lines(&frame)[1..], expected);
    Arc::make_mut(&mut frame.source).simulated = true;
    assert_eq!(lines(&frame)[1..], expected[1..], "a prediction has no date");
}

#[test]
fn inlined_halves_do_not_show_as_fizzled() {
    let readings = [(SparksCreated, 100), (SparksConverted, 10), (SparksFizzled, 90)];
    let mut frame = FrameData { total: readings.into_iter().collect(), ..frame([]) };
    let ghc = "SPARKS: 100 (10 converted, – overflowed, – dud, – GC'd, 90 fizzled)";
    assert_eq!(lines(&frame)[3], ghc);
    frame.total.set(SparksInlined, 88);
    let ours = "SPARKS: 100 (10 converted, 88 inlined, – overflowed, – dud, – GC'd, 2 fizzled)";
    assert_eq!(lines(&frame)[3], ours);
}

#[test]
fn every_metric_has_a_place() {
    let shows = |frame: &FrameData| Summary(frame).to_string().contains("987");
    for &counter in Counter::ALL {
        let total = [(counter, 987)].into_iter().collect();
        assert!(shows(&FrameData { total, ..frame([]) }), "{counter:?}");
    }
    for &gauge in Gauge::ALL.iter().filter(|&&it| it != Gauge::PreemptStandIns) {
        let gauges = [(gauge, 987)].into_iter().collect();
        assert!(shows(&FrameData { gauges, ..frame([]) }), "{gauge:?}");
    }
}

#[test]
fn thousands_of_threads_make_a_short_table() {
    let thread = |name: String, cpu_ns| ProcessorData {
        name: Some(name.into()),
        counters: [(OsCpu, cpu_ns)].into_iter().collect(),
        ..ProcessorData::default()
    };
    let loners = ('a'..='z').map(|letter| thread(letter.into(), 5));
    let lines = lines(&frame(loners.chain((0..3000).map(|it| thread(format!("rayon-{it}"), 1)))));
    assert!(lines[0].ends_with("3026 threads"));
    let table = &lines[lines.len() - 21..];
    assert_eq!(
        [&table[0], &table[20]],
        ["rayon-* 3000 3.00µs – – – –", "(the rest) 7 35ns – – – –"]
    );
}
