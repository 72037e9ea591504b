//! `export --to perfetto`, of a real run.

use std::collections::BTreeMap;

use serde_json::Value;
use tempfile::tempdir;

use crate::piped::{Piped, command};

/// The last frame of a workload, and the records that one of its two files becomes.
fn exported(workload: &str, file: &str) -> (Value, Vec<Value>) {
    let folder = tempdir().unwrap();
    let run = |arguments: &str| {
        let mut command = command(arguments);
        let ended = Piped::start(command.current_dir(&folder).env("TOKEN", "hush-hush")).end();
        assert!(ended.status == Some(0) && !ended.stdout.contains("hush-hush"), "{ended:?}");
        ended.stdout
    };
    let frames = run(&format!("watch {workload} -p 2 --format json --trace trace --record frames"));
    let mut json: Value =
        serde_json::from_str(&run(&format!("export {file} --to perfetto"))).unwrap();
    let last = serde_json::from_str(frames.lines().last().unwrap()).unwrap();
    (last, serde_json::from_value(json["traceEvents"].take()).unwrap())
}

fn last_point(records: &[Value], name: &str) -> Value {
    records.iter().rfind(|it| it["ph"] == "C" && it["name"] == name).unwrap()["args"]["value"]
        .clone()
}

fn ns(micros: &Value) -> u64 {
    (micros.as_f64().unwrap() * 1000.0).round() as u64
}

#[test]
fn a_trace_has_a_slice_for_each_run_and_every_arrow_has_a_slice_at_both_ends() {
    let (last, records) = exported("cycle --rounds 20", "trace");
    let count = |key: &str, value: &str| records.iter().filter(|it| it[key] == value).count();
    assert_eq!(last["total"]["tasks.runs"], count("cat", "task"));
    assert_eq!(last["total"]["tasks.runs"], last_point(&records, "tasks.runs"));
    assert!(count("ph", "s") == count("ph", "f") && count("ph", "s") > 0);

    let mut ends = BTreeMap::new();
    let mut starts = std::collections::BTreeSet::new();
    for record in &records {
        let track = record["tid"].as_u64();
        if record["ph"] == "X" {
            let (start, length) = (ns(&record["ts"]), ns(&record["dur"]));
            starts.insert((track, start));
            assert!(length == 0 || ends.insert(track, start + length) <= Some(start), "{record}");
        } else if record["ph"] == "s" || record["ph"] == "f" {
            assert!(starts.contains(&(track, ns(&record["ts"]))), "{record}");
        }
    }
}

#[test]
fn a_recording_has_counter_tracks_that_end_at_its_totals() {
    let (last, records) = exported("cycle --rounds 2", "frames");
    for (name, total) in last["total"].as_object().unwrap() {
        assert_eq!(&last_point(&records, name), total, "{name}");
    }
    assert!(records.iter().all(|it| it["ph"] == "C" || it["ph"] == "M"));
}
