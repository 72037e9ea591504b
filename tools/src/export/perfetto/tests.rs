use serde_json::{Value, json};
use sparktop_model::parse::parse_frame;
use sparktop_model::trace::event::Event;
use sparktop_model::trace::event::Event::*;

use super::{Lanes, PerfettoWriter, TraceJson};
use crate::sources::eventlog::Timed;

fn records(bytes: &[u8]) -> Vec<Value> {
    let mut file: Value = serde_json::from_slice(bytes).unwrap();
    serde_json::from_value(file["traceEvents"].take()).unwrap()
}

fn exported(events: &[(u64, Option<u16>, Event)]) -> Vec<Value> {
    let mut bytes = Vec::new();
    let (mut json, mut lanes) = (TraceJson::open(&mut bytes).unwrap(), Lanes::new(2));
    for &(time_ns, capability, event) in events {
        lanes.take(&mut json, Timed { time_ns, capability, event }).unwrap();
    }
    assert_eq!(lanes.finish(&mut json, 0).unwrap(), None);
    json.close().unwrap();
    records(&bytes)
}

fn fields(records: &[Value], phase: &str, pointers: &[&str]) -> Value {
    let row = |it: &Value| Value::from_iter(pointers.iter().map(|&at| it.pointer(at).cloned()));
    records.iter().filter(|it| it["ph"] == phase).map(row).collect()
}

#[test]
fn runs_collections_and_halts_are_slices_that_never_overlap() {
    let stop = |thread| StopThread { thread, status: 5, blocked_on: 0 };
    let records = exported(&[
        (1_001, Some(0), RunThread { thread: 7 }),
        (1_500, Some(0), ThreadLabel { thread: 7, text: b"a\"\\\x1b\xff" }),
        (2_000, Some(1), Halt),
        (3_000, Some(0), stop(7)),
        (3_000, Some(0), GcStart),
        (4_000, Some(0), stop(9)),
        (5_000, Some(0), GcEnd),
        (6_000, Some(1), SparkThread { thread: 8 }),
        (6_000, Some(1), RunThread { thread: 8 }),
        (7_000, None, CreateCapability { capability: 2 }),
        (9_000, Some(0), UserMarker { text: b"done" }),
    ]);
    let slices = json!([
        ["a\"\\\\u{1b}\u{fffd}", 100, 1.001, 1.999],
        ["GC", 100, 3.0, 2.0],
        ["halted", 101, 2.0, 4.0],
        ["spark 8", 101, 6.0, 3.0],
    ]);
    assert_eq!(fields(&records, "X", &["/name", "/tid", "/ts", "/dur"]), slices);
    assert_eq!(fields(&records, "i", &["/name", "/s"]), json!([["done", "p"]]));
    let tracks = json!([[100, "processor 0"], [101, "processor 1"], [102, "stand-in 1"]]);
    assert_eq!(fields(&records, "M", &["/tid", "/args/name"]), tracks);
}

#[test]
fn arrows_go_from_the_waker_to_the_run_and_from_the_victim_to_the_thief() {
    let records = exported(&[
        (1_000, None, WakeThread { thread: 1, on: 0 }),
        (1_500, Some(0), WakeThread { thread: 2, on: 0 }),
        (2_000, Some(1), StealTasks { victim: 0, tasks: 3 }),
        (3_000, Some(1), RunThread { thread: 1 }),
    ]);
    let ends = |phase| fields(&records, phase, &["/id", "/name", "/tid", "/ts"]);
    assert_eq!(ends("s"), json!([[1, "steal", 100, 2.0], [2, "wake", 65_635, 1.0]]));
    assert_eq!(ends("f"), json!([[1, "steal", 101, 2.0], [2, "wake", 101, 3.0]]));
}

#[test]
fn each_source_has_the_tracks_of_the_counters_that_it_has() {
    let mut bytes = Vec::new();
    let mut writer = PerfettoWriter::of_frames(&mut bytes).unwrap();
    for (id, ms, busy_ns) in [("a", 1, 0), ("b", 2, 7), ("a", 5, 1_000_000)] {
        let frame = json!({
            "version": 1, "source": { "id": id, "started_unix_ms": 10 },
            "elapsed_ns": ms * 1_000_000, "gauges": { "tasks.alive": ms },
            "processors": [{ "id": 3, "counters": { "time.busy_ns": busy_ns } }],
        });
        writer.frame(&parse_frame(frame.to_string().as_bytes()).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    let points = json!([
        [1, "tasks.alive", 11_000.0, 1],
        [2, "tasks.alive", 12_000.0, 2],
        [1, "tasks.alive", 15_000.0, 5],
        [1, "processor 3 busy %", 11_000.0, 25.0],
    ]);
    assert_eq!(fields(&records(&bytes), "C", &["/pid", "/name", "/ts", "/args/value"]), points);
}
