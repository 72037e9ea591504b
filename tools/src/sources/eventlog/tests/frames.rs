//! What GHC's events become.

use sparktop_model::frame::State;
use sparktop_model::trace::event::SparkCounts;

use super::*;
use crate::sources::eventlog::{FrameMaker, Parser};

#[test]
fn threads_and_collections_are_counted_and_timed() {
    let (frames, notes) = read(program().end()).unwrap();
    let last = frames.last().unwrap();
    assert_eq!((frames.len(), last.elapsed_ns, last.last, notes.len()), (101, 100 * MS, true, 0));
    assert_eq!((last.source.runtime.name(), &*last.source.name), ("ghc", "queens"));
    let tasks = ["spawned", "completed", "alive", "runs", "migrations"];
    assert_eq!(tasks.map(|it| last.get(&format!("tasks.{it}")).unwrap()), [2, 1, 1, 3, 1]);
    let times = |row: usize| {
        ["busy", "gc", "halted"]
            .map(|it| last.processors()[row].get(&format!("time.{it}_ns")).unwrap() / MS)
    };
    assert_eq!([times(0), times(1)], [[90, 8, 2], [20, 10, 70]]);
    assert_eq!(["sparks.created", "time.search_ns"].map(|it| last.get(it)), [None; 2]);

    let longest_ms =
        [0, 1, 2].map(|it| last.latency.all()[it].unwrap().quantile_ns(1.0).unwrap() / MS);
    assert_eq!((last.get("gc.collections"), longest_ms), (Some(1), [9, 50, 8]));
    let states = |at: usize| [0, 1].map(|row| frames[at].processors[row].state);
    assert_eq!([states(5), states(45)], [[State::Running, State::Halted], [State::Gc; 2]]);
    let sites = Vec::from_iter(last.sites.iter().map(|it| (&*it.site, it.samples, it.timed_runs)));
    assert_eq!(sites, [("main", 90_000, Some(2)), ("(no label)", 20_000, Some(1))]);
}

#[test]
fn markers_are_shown_as_text_and_the_environment_never() {
    let (frames, _) = read(program().end()).unwrap();
    assert_eq!(frames[10].notes, [""; 0]);
    let summary = frames.last().unwrap().to_string();
    assert!(summary.contains("Markers: `half\\u{1b}[2J\u{fffd}` at 20.0ms."), "{summary}");
    assert!(!serde_json::to_string(&frames).unwrap().contains("secret"));
}

#[test]
fn events_in_file_order_give_the_same_totals() {
    let bytes = program().end();
    let (mut parser, mut maker) = (Parser::new(&bytes[..]).unwrap(), FrameMaker::live());
    let mut before = maker.frame(0, MS, false);
    while let Some(timed) = parser.next().unwrap() {
        maker.add(&timed);
        let frame = maker.frame(maker.facts().end_ns, MS, false);
        assert!(before.total.iter().all(|(it, was)| frame.total.get(it) >= Some(was)));
        before = frame;
    }
    assert_eq!(maker.frame(100 * MS, MS, true).total, last_frame(bytes.clone()).total);
}

#[test]
fn the_last_spark_counters_count_and_a_gap_is_reported() {
    let counters = |created, converted| SparkCounters {
        counts: SparkCounts { created, converted, dud: 1, pruned: 2, ..Default::default() },
    };
    let log = |created| {
        let log = Log::new().block(0, &[(1, counters(5, 0)), (9, counters(created, 1))]);
        last_frame(log.block(1, &[(9, counters(0, 5))]).end())
    };
    let line = "SPARKS: 12 (6 converted, 0 overflowed, 2 dud, 4 GC'd, 0 fizzled)";
    assert!(log(10).to_string().contains(line) && log(10).notes.is_empty());
    assert!(log(8202).notes[0].starts_with("8192 sparks were created and met no fate"));
}

#[test]
fn frames_labels_and_markers_are_bounded() {
    for (end_ns, frames) in [(0, 1), (1, 2), (3_000 * MS, 151), (u64::MAX, 9_225)] {
        assert_eq!(read(Log::new().block(0, &[(end_ns, GcStart)]).end()).unwrap().0.len(), frames);
    }
    let labels = Vec::from_iter((0..2000).map(|number| format!("request {number}")));
    let events = (1..).zip(&labels).flat_map(|(thread, label)| {
        let text = label.as_bytes();
        [ThreadLabel { thread, text }, RunThread { thread }, stop(thread, 5), UserMarker { text }]
    });
    let last = last_frame(Log::new().block(0, &Vec::from_iter(events.map(|it| (1, it)))).end());
    let others = last.sites.iter().find(|it| &*it.site == "(other labels)").unwrap();
    assert_eq!((last.sites.len(), others.timed_runs), (1025, Some(976)));
    assert!(last.notes[0].starts_with("Markers, the last 8 of 2000: `request 1992`"));
}
