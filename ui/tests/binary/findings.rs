//! Findings in each output, and `--fail-on`.

use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::piped::{Ended, Piped, command};
use crate::{send, wait_for_text};

/// Twenty seconds from 2026-03-01 02:00 UTC, of which one processor works alone from 5 to 10.
fn recording(name: &str) -> PathBuf {
    let frame = |second: u64| {
        let busy = [second, second - (second.clamp(5, 10) - 5)];
        let row = |id: usize| json!({"id": id, "state": "running", "counters": {"time.busy_ns": busy[id] * 1_000_000_000}});
        let frame = json!({
            "version": 1,
            "source": {"id": "a", "runtime": "sparktop", "name": "api", "started_unix_ms": 1_772_330_400_000_u64},
            "elapsed_ns": second * 1_000_000_000,
            "total": {"time.busy_ns": (busy[0] + busy[1]) * 1_000_000_000},
            "processors": [row(0), row(1)],
            "findings": [{"kind": "of a later release"}],
        });
        format!("{frame}\n")
    };
    let path =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id()));
    std::fs::write(&path, String::from_iter((0..=20).map(frame))).unwrap();
    path
}

#[track_caller]
fn read(path: &Path, arguments: &str, status: i32) -> Ended {
    let ended = Piped::start(command(arguments).arg(path).env("TZ", "UTC")).end();
    assert_eq!(ended.status, Some(status), "{arguments}: {}", ended.stderr);
    ended
}

#[test]
fn report_gives_those_of_the_run_or_range_with_their_times() {
    let path = recording("findings-report");
    let text = read(&path, "report", 0).stdout;
    assert!(text.contains("! serial: About one processor worked"), "{text}");
    assert!(text.contains("from 2026-03-01T02:00:05.000+00:00 to 2026-03-01T02:00:10.000+00:00"));
    let found = |range: &str| {
        let json = read(&path, &format!("report --format json {range}"), 0).stdout;
        serde_json::from_str::<Value>(&json).unwrap()["findings"].take()
    };
    let part = &found("--from +7s")[0];
    assert_eq!(
        (&part["from"], &part["from_ns"]),
        (&json!("2026-03-01T02:00:05.000+00:00"), &json!(0))
    );
    assert_eq!(found("--from +11s"), json!([]));
}

#[test]
fn a_replay_of_a_range_says_when_each_began() {
    let told = read(&recording("findings-replay"), "replay --from +1s", 0).stderr;
    assert!(told.starts_with("2026-03-01T02:00:05.000+00:00 ! serial: "), "{told}");
}

#[test]
fn fail_on_takes_kinds_lists_and_any() {
    let path = recording("findings-fail");
    for command in ["report", "replay --format text", "replay --format json"] {
        for (kinds, status) in
            [("hog", 0), ("hog,serial", 3), ("serial --fail-on hog", 3), ("any", 3), ("slow", 2)]
        {
            read(&path, &format!("{command} --fail-on {kinds}"), status);
        }
    }
    read(&path, "export --to csv --fail-on any", 2);
}

#[test]
fn a_live_hog_is_told_at_once_and_again_in_the_summary() {
    let watch =
        Piped::start(&mut command("watch hog -p 2 --hold-ms 3600000 --format text --fail-on hog"));
    wait_for_text("! hog: One poll of blocking call held", 1, || watch.stderr.text());
    send(watch.child.id(), Signal::INT);
    let ended = watch.end();
    assert_eq!(ended.status, Some(3));
    let (_, summary) = ended.stderr.split_once("\nfindings\n").unwrap();
    assert!(
        summary.contains("asleep (threshold 250ms)") && summary.ends_with("sparktop: found hog\n")
    );
}
