//! `diff`, on what real runs wrote.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::piped::{Ended, Piped, command};

/// It holds the recording `old` and the trace `trace`.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("old"), include_bytes!("../fixtures/recording-v1.jsonl")).unwrap();
    fs::write(folder.path().join("trace"), include_bytes!("../fixtures/trace-v1.eventlog"))
        .unwrap();
    folder
}

#[track_caller]
fn run(folder: &TempDir, arguments: &str, status: i32) -> Ended {
    let ended = Piped::start(command(arguments).current_dir(folder.path())).end();
    assert_eq!(ended.status, Some(status), "{ended:?}");
    ended
}

fn json(folder: &TempDir, arguments: &str) -> Value {
    serde_json::from_str(&run(folder, &format!("{arguments} --format json"), 0).stdout).unwrap()
}

#[test]
fn the_times_come_first_and_are_those_of_the_reports() {
    let folder = folder();
    let (diff, report) = (json(&folder, "diff old trace"), json(&folder, "report old"));
    let [wall, cpu] = [0, 1].map(|place| &diff["totals"][place]);
    assert_eq!(wall["a"].as_f64(), report["elapsed_ns"].as_f64());
    assert_eq!(wall["b"].as_f64(), json(&folder, "report trace")["elapsed_ns"].as_f64());
    assert_eq!(
        (cpu["a"].as_f64(), &cpu["b"]),
        (report["process"]["cpu_ns"].as_f64(), &Value::Null)
    );

    let text = run(&folder, "diff old trace", 0).stdout;
    let order = ["wall time", "cpu time", "Too short", "\nrates", "\nratios", "\nlatencies"];
    assert!(order.map(|part| text.find(part).unwrap()).is_sorted(), "{text}");
    assert!(text.contains("only in A"), "{text}");
}

#[test]
fn a_run_does_not_differ_from_itself() {
    let folder = folder();
    run(&folder, "watch fib -p 2 --duration 300ms --interval 20ms --record new.zst", 0);
    for file in ["new.zst", "old", "trace"] {
        let diff = json(&folder, &format!("diff {file} {file}"));
        let measures = diff["measures"].as_array().unwrap();
        assert!(measures.len() > 10 && measures.iter().all(|it| it["verdict"] == "same"), "{diff}");
    }
}

#[test]
fn each_side_can_have_its_own_source() {
    let folder = folder();
    run(&folder, "watch bursty --rounds 1 --record new", 0);
    let both = ["old", "new"].map(|name| fs::read(folder.path().join(name)).unwrap()).concat();
    fs::write(folder.path().join("both"), both).unwrap();
    let diff = json(&folder, "diff both both --source bursty --source mixed");
    assert_eq!([&diff["a"]["source"]["name"], &diff["b"]["source"]["name"]], ["bursty", "mixed"]);
    let note = run(&folder, "diff old both", 0).stderr;
    assert!(note.starts_with("sparktop: both: of several sources this is `mixed`"), "{note}");
}

#[test]
fn an_error_names_the_side_at_fault() {
    let folder = folder();
    fs::write(folder.path().join("empty"), "").unwrap();
    assert_eq!(run(&folder, "diff old empty", 1).stderr, "sparktop: empty: it is empty\n");
    assert!(run(&folder, "diff old gone", 1).stderr.starts_with("sparktop: gone: cannot read it"));
}

#[test]
fn a_finding_is_gone_or_new_and_only_that_of_the_second_run_fails() {
    let folder = folder();
    run(&folder, "watch hog -p 2 --hold-ms 1500 --duration 2s --record sick", 0);
    let cured = run(&folder, "diff sick old --fail-on hog", 0).stdout;
    let broken = run(&folder, "diff old sick --fail-on hog", 3).stdout;
    for (text, lead) in [(cured, "Gone in B: "), (broken, "New in B: ")] {
        assert!(text.lines().any(|it| it.starts_with(lead) && it.contains("hog")), "{text}");
    }
}
