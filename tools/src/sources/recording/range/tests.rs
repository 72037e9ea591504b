use std::io::Cursor;

use serde_json::{Value, json};
use sparktop_model::frame::Frame;
use sparktop_model::latency::Latency;

use super::*;
use crate::sources::recording::{Reader, RecordingError, last_frames};

/// Berlin's rules, which need no database.
const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

fn period(from: &str, until: &str, now: &str) -> Period {
    let [from, until] = [from, until].map(|it| (!it.is_empty()).then(|| it.parse().expect(it)));
    Period::at(from, until, Zone(TimeZone::posix(BERLIN).unwrap()), now.parse().unwrap())
}

/// Both ends in UTC, without the year.
fn ends(range: Result<Range, RecordingError>) -> String {
    let range = range.unwrap();
    let text = |bound| match bound {
        Some(Bound::UnixMs(ms)) => instant(ms).strftime("%m-%d %T").to_string(),
        Some(Bound::ElapsedNs(ns)) => format!("{}s", ns / 1_000_000_000),
        None => "open".to_owned(),
    };
    format!("{}, {}", text(range.from), text(range.until))
}

#[test]
fn times_are_read_as_people_type_them() {
    for (from, until, wanted) in [
        ("02:00", "02:10", "01-15 01:00:00, 01-15 01:10:00"),
        ("2am", "2:10:30 AM", "01-15 01:00:00, 01-15 01:10:30"),
        ("2:00", "+10m", "01-15 01:00:00, 01-15 01:10:00"),
        ("14:00", "2:30pm", "01-14 13:00:00, 01-14 13:30:00"),
        ("23:50", "00:10", "01-14 22:50:00, 01-14 23:10:00"),
        ("08:55", "09:30", "01-15 07:55:00, 01-15 08:30:00"),
        ("", "09:30", "open, 01-14 08:30:00"),
        ("10m ago", "now", "01-15 07:50:00, 01-15 08:00:00"),
        ("2 days ago", "-1h 30m", "01-13 08:00:00, 01-15 06:30:00"),
        ("1.5h", "", "01-15 06:30:00, open"),
        ("yesterday", "yesterday", "01-13 23:00:00, 01-14 23:00:00"),
        ("Yesterday 23:50", "today 0:10", "01-14 22:50:00, 01-14 23:10:00"),
        ("2026-01-03 02:00", "02:10", "01-03 01:00:00, 01-03 01:10:00"),
        ("23:00", "2026/1/3 02:10", "01-02 22:00:00, 01-03 01:10:00"),
        ("2026-01-03T02:00:00.000Z", "2026-01-03", "01-03 02:00:00, 01-04 00:00:00"),
        ("02:00", "02:10 utc", "01-15 02:00:00, 01-15 02:10:00"),
        ("02:00+05:30", "2026-01-15 02:00:00 -0300", "01-14 20:30:00, 01-15 05:00:00"),
        ("@1768400000", "", "01-14 14:13:20, open"),
        ("+1m", "+30s", "60s, 90s"),
    ] {
        let range = period(from, until, "2026-01-15T09:00+01").in_store();
        assert_eq!(ends(range), wanted, "{from} to {until}");
    }
    for text in ["", "5", "25:00", "25:00:00", "01/02/26", "2026-02-30", "2:00 EST", "ago", "é+1"]
    {
        assert!(text.parse::<Moment>().is_err(), "{text}");
    }
    let backwards = period("5m ago", "10m ago", "2026-01-15T09:00Z").in_store();
    assert!(matches!(backwards, Err(RecordingError::Backwards(_))));
}

#[test]
fn a_range_across_a_change_of_the_clocks_has_its_real_length() {
    let (spring, autumn) = ("2026-03-29T09:00+02", "2026-10-25T09:00+01");
    for (from, until, now, wanted) in [
        ("01:50", "03:10", spring, "03-29 00:50:00, 03-29 01:10:00"),
        ("02:00", "02:10", spring, "03-29 01:00:00, 03-29 01:10:00"),
        ("01:50", "03:10", autumn, "10-24 23:50:00, 10-25 02:10:00"),
        ("02:00", "02:10", autumn, "10-25 01:00:00, 10-25 01:10:00"),
        ("02:00+02:00", "02:10", autumn, "10-25 00:00:00, 10-25 00:10:00"),
        ("today 02:50", "today 02:10", autumn, "10-25 00:50:00, 10-25 01:10:00"),
    ] {
        assert_eq!(ends(period(from, until, now).in_store()), wanted, "{from} to {until}");
    }
    assert_eq!(
        period("01:50", "03:10", spring).in_store().unwrap().to_string(),
        "from 2026-03-29 01:50:00 +01:00 to 2026-03-29 03:10:00 +02:00"
    );
}

#[test]
fn in_a_recording_times_are_those_of_its_own_days() {
    let first = "2026-01-03T22:05+01".parse::<Timestamp>().unwrap().as_millisecond() as u64;
    for (from, until, wanted) in [
        ("02:00", "02:10", "01-04 01:00:00, 01-04 01:10:00"),
        ("20:00", "22:10", "01-03 19:00:00, 01-03 21:10:00"),
        ("20:00", "+3h", "01-03 19:00:00, 01-03 22:00:00"),
        ("20:00", "+1h", "01-04 19:00:00, 01-04 20:00:00"),
        ("22:00", "", "01-03 21:00:00, open"),
        ("08:00", "", "01-04 07:00:00, open"),
        ("1m", "90s", "60s, 90s"),
    ] {
        let range = period(from, until, "2026-01-15T09:00Z").in_recording(Some(first));
        assert_eq!(ends(range), wanted, "{from} to {until}");
    }
}

/// A frame a second from 02:00 UTC. The tenth second is awful, and those from 50 on are bad.
fn recording() -> String {
    let mut waits = Latency::default();
    let frame = |n: u64| {
        waits.record(match n {
            10 => 9_000_000_000,
            50.. => 5_000_000,
            _ => 100,
        });
        let sizes =
            json!({"samples": n, "decades": [n, 0, 0, 0, 0, 0, 0, 2 * n], "total_ns": 7 * n});
        let frame = json!({
            "version": 1, "seq": n, "elapsed_ns": n * 1_000_000_000,
            "source": {"id": "a", "started_unix_ms": 1_768_442_400_000_u64},
            "total": {"tasks.runs": 100 * n, "tasks.spawned": 60 - n}, "gauges": {"tasks.alive": n},
            "outside": {"tasks.runs": 10 * n},
            "processors": [{
                "counters": {"tasks.runs": 90 * n}, "stolen_from": {"1": 2 * n, "2": 5},
                "site": "held", "held_ns": (n == 52).then_some(700),
            }],
            "process": {"cpu_ns": 3 * n, "rss_bytes": n},
            "latency": {"ready_wait": waits, "run": {"count": n, "max_ns": 9}},
            "sites": [
                {"site": "idle", "samples": 500, "longest_run_ns": 9000},
                {"site": "held", "samples": n, "longest_run_ns": 9000},
                {"site": "record", "samples": 2 * n, "longest_run_ns": n.min(53)},
                {"site": "timed", "timed_runs": n, "timed_run_ns": 40 * n, "longest_run_ns": 9000},
            ],
            "sparks": {
                "making_ns": 4 * n, "depths": [{"depth": 3, "sizes": sizes}],
                "sites": [{"site": "s", "samples": n, "fates": {"inlined": 3 * n}, "sizes": sizes}],
            },
        });
        format!("{frame}\n")
    };
    (0..60).map(frame).collect()
}

fn reader(from: &str, until: &str) -> Reader {
    Reader::new(Cursor::new(recording()), None).unwrap().during(period(
        from,
        until,
        "2026-06-01T00:00Z",
    ))
}

fn report(from: &str, until: &str) -> Value {
    json!(last_frames(&mut reader(from, until)).unwrap()[0])
}

#[test]
fn a_range_subtracts_its_first_frame_from_all_that_adds_up() {
    let frame = report("03:00:50", "03:00:55");
    let sizes = json!({"samples": 5, "decades": [5, 0, 0, 0, 0, 0, 0, 10], "total_ns": 35});
    for (pointer, wanted) in [
        ("/elapsed_ns", json!(5_000_000_000_u64)),
        ("/source/started_unix_ms", json!(1_768_442_450_000_u64)),
        ("/total", json!({"tasks.runs": 500})),
        ("/outside", json!({"tasks.runs": 50})),
        ("/gauges", json!({"tasks.alive": 55})),
        ("/processors/0/counters", json!({"tasks.runs": 450})),
        ("/processors/0/stolen_from", json!({"1": 10})),
        ("/process", json!({"cpu_ns": 15, "rss_bytes": 55})),
        ("/latency/ready_wait/count", json!(5)),
        ("/sparks/making_ns", json!(20)),
        ("/sparks/depths", json!([{"depth": 3, "sizes": sizes}])),
        ("/sparks/sites/0/fates", json!({"inlined": 15})),
    ] {
        assert_eq!(frame.pointer(pointer), Some(&wanted), "{pointer}");
    }
    for key in ["p50_ns", "p99_ns", "max_ns"] {
        assert!(frame["latency"]["ready_wait"][key].as_u64().unwrap().abs_diff(5_000_000) < 50_000);
    }
    assert!(frame["latency"]["run"].is_null());
    let site = |it: &Value| format!("{} {} {}", it["site"], it["samples"], it["longest_run_ns"]);
    let sites = Vec::from_iter(frame["sites"].as_array().unwrap().iter().map(site));
    assert_eq!(sites, [r#""record" 10 53"#, r#""held" 5 700"#, r#""timed" 0 40"#]);
}

#[test]
fn the_stream_of_a_range_runs_from_nothing_to_its_report() {
    let mut reader = reader("50s", "55s");
    let frames: Vec<Frame> = std::iter::from_fn(|| reader.next_frame().unwrap()).collect();
    let runs = Vec::from_iter(frames.iter().filter_map(|frame| frame.get("tasks.runs")));
    assert_eq!(runs, [0, 100, 200, 300, 400, 500]);
    assert_eq!(json!(frames[5]), report("03:00:50", "+5s"));
}

#[test]
fn a_source_that_starts_in_the_range_counts_whole() {
    assert_eq!(report("02:59", "03:00:20"), report("", "20s"));
    assert_eq!(report("02:59", "03:00:20")["total"]["tasks.spawned"], 40);
}

#[test]
fn an_empty_range_says_what_there_is() {
    let error = reader("04:00", "04:10").next_frame().unwrap_err().to_string();
    assert!(error.contains("nothing from 2026-01-15 04:00:00 +01:00 to"), "{error}");
    assert!(
        error.contains("are from 2026-01-15 03:00:00 +01:00 to 2026-01-15 03:00:59"),
        "{error}"
    );
}
