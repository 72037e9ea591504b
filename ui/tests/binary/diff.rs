//! `diff`, on what real runs wrote.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::folder::Folder;
use crate::{send, wait_for_text};

#[test]
fn the_times_come_first_and_are_those_of_the_reports() {
    let folder = Folder::new();
    let (diff, report) = (folder.json("diff old trace"), folder.json("report old"));
    let [wall, cpu] = [0, 1].map(|place| &diff["totals"][place]);
    assert_eq!(wall["a"].as_f64(), report["elapsed_ns"].as_f64());
    assert_eq!(wall["b"].as_f64(), folder.json("report trace")["elapsed_ns"].as_f64());
    assert_eq!(
        (cpu["a"].as_f64(), &cpu["b"]),
        (report["process"]["cpu_ns"].as_f64(), &Value::Null)
    );

    let text = folder.run("diff old trace", 0).stdout;
    let order = ["wall time", "cpu time", "Too short", "\nrates", "\nratios", "\nlatencies"];
    assert!(order.map(|part| text.find(part).unwrap()).is_sorted(), "{text}");
    assert!(text.contains("only in A"), "{text}");
}

#[test]
fn a_run_does_not_differ_from_itself() {
    let folder = Folder::new();
    folder.run("watch fib -p 2 --duration 300ms --interval 20ms --record new.zst", 0);
    for file in ["new.zst", "old", "trace"] {
        let diff = folder.json(&format!("diff {file} {file}"));
        let measures = diff["measures"].as_array().unwrap();
        assert!(measures.len() > 10 && measures.iter().all(|it| it["verdict"] == "same"), "{diff}");
    }
}

#[test]
fn each_side_can_have_its_own_source() {
    let folder = Folder::new();
    folder.run("watch bursty --rounds 1 --record new", 0);
    let both = ["old", "new"].map(|name| fs::read(folder.file(name)).unwrap()).concat();
    fs::write(folder.file("both"), both).unwrap();
    let diff = folder.json("diff both both --source bursty --source mixed");
    assert_eq!([&diff["a"]["source"]["name"], &diff["b"]["source"]["name"]], ["bursty", "mixed"]);
    let note = folder.run("diff old both", 0).stderr;
    assert!(note.starts_with("sparktop: both: of several sources this is `mixed`"), "{note}");
}

#[test]
fn an_error_names_the_side_at_fault() {
    let folder = Folder::new();
    fs::write(folder.file("empty"), "").unwrap();
    assert_eq!(folder.run("diff old empty", 1).stderr, "sparktop: empty: it is empty\n");
    assert!(folder.run("diff old gone", 1).stderr.starts_with("sparktop: gone: cannot read it"));
}

#[test]
fn a_finding_is_gone_or_new_and_only_that_of_the_second_run_fails() {
    let folder = Folder::new();
    let sick = folder.start("watch hog -p 2 --hold-ms 3600000 --record sick");
    wait_for_text("! hog", 1, || sick.stderr.text());
    send(sick.child.id(), Signal::INT);
    assert_eq!(sick.end().status, Some(0));
    let cured = folder.run("diff sick old --fail-on hog", 0).stdout;
    let broken = folder.run("diff old sick --fail-on hog", 3).stdout;
    for (text, lead) in [(cured, "Gone in B: "), (broken, "New in B: ")] {
        assert!(text.lines().any(|it| it.starts_with(lead) && it.contains("hog")), "{text}");
    }
}
