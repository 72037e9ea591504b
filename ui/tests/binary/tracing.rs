//! `--trace`, and what the real `ghc-events` makes of our traces.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use sparktop_workloads::WORKLOADS;
use tempfile::tempdir;

use crate::BINARY;
use crate::piped::{Ended, Piped};
use crate::running::command;

pub fn run_in(folder: &Path, arguments: &str) -> Ended {
    Piped::start(command(arguments).current_dir(folder)).end()
}

/// A workload's name, with the options that make it brief in a debug build.
pub fn in_small(name: &str) -> String {
    match name {
        "fib" | "mixed" => format!("{name} --n 22"),
        "nqueens" => format!("{name} --n 8 --cutoff 3"),
        "quicksort" | "sumeuler" => format!("{name} --n 500 --cutoff 8"),
        "mandelbrot" => format!("{name} --size 50"),
        "hog" => format!("{name} --hold-ms 20"),
        _ => name.to_owned(),
    }
}

#[test]
fn watch_and_run_trace_and_replace_a_file_only_when_told_to() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("t");
    let watch = "watch cycle --rounds 2";
    for arguments in [format!("{watch} --trace t"), format!("run --trace t -- {BINARY} {watch}")] {
        fs::write(&file, "precious").unwrap();
        let refused = run_in(folder.path(), &arguments);
        assert!(refused.status == Some(1) && refused.stderr.contains("--overwrite"), "{refused:?}");
        assert_eq!(fs::read(&file).unwrap(), b"precious");
        assert_eq!(run_in(folder.path(), &format!("--overwrite {arguments}")).status, Some(0));
        assert!(fs::read(&file).unwrap().starts_with(b"hdrb"));
    }
    let untraced = run_in(folder.path(), "run --trace u -- /bin/true");
    assert!(untraced.stderr.contains("wrote no trace"), "{untraced:?}");
    assert_eq!(run_in(folder.path(), "attach 1 --trace u").status, Some(2));
}

/// It exits with 0 on bad logs too, so only its output counts.
pub fn ghc_events(arguments: &[&str], file: &Path) -> String {
    let output = Command::new("ghc-events").args(arguments).arg(file).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs ghc-events"]
fn ghc_events_accepts_the_trace_of_every_workload_and_sees_every_event() {
    let folder = tempdir().unwrap();
    let with_stand_ins = "hog --hold-ms 150 -p 1";
    for workload in WORKLOADS.iter().map(|it| in_small(it.name)).chain([with_stand_ins.into()]) {
        let duration = if workload == with_stand_ins { "--rounds 1" } else { "--duration 60ms" };
        let arguments =
            format!("watch -p 3 {workload} {duration} --trace t --overwrite --format json");
        let mut command = command(&arguments);
        let ended =
            Piped::start(command.current_dir(&folder).env("SPARKTOP_TRACE_LIMIT", "2M")).end();
        let last: Value = serde_json::from_str(ended.stdout.lines().last().unwrap()).unwrap();
        assert!(workload != with_stand_ins || last["total"]["preempt.handoff"].as_u64() > Some(0));

        let file = folder.path().join("t");
        for what in ["threads", "sparks"] {
            let verdict = ghc_events(&["validate", what], &file);
            assert!(verdict.starts_with("Valid event log"), "{workload}: {verdict:.2000}");
        }
        let shown = ghc_events(&["show"], &file);
        let events = shown.split_once("Events:\n").unwrap().1.lines().filter(|it| !it.is_empty());
        assert_eq!(last["total"]["trace.events"], events.count(), "{workload}");
    }
}
