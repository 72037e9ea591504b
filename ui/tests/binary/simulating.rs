//! `simulate`, on a trace that the binary has just made.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::terminal::{Terminal, command};
use crate::tracing::{ghc_events, run_in};

fn traced() -> TempDir {
    let folder = tempdir().unwrap();
    let watch = "watch nqueens --n 9 --cutoff 6 -p 1 --rounds 2 --trace t --record frames";
    assert_eq!(run_in(folder.path(), watch).status, Some(0));
    folder
}

#[track_caller]
fn output(folder: &Path, arguments: &str) -> String {
    let ended = run_in(folder, arguments);
    assert_eq!(ended.status, Some(0), "{ended:?}");
    ended.stdout
}

fn json(folder: &Path, arguments: &str) -> Value {
    serde_json::from_str(&output(folder, &format!("{arguments} --format json"))).unwrap()
}

#[test]
fn json_has_exactly_the_counts_that_were_given_and_text_says_the_same() {
    let folder = traced();
    for machine in ["shared", "light", "gransim", "gum"] {
        let arguments = format!("simulate t -p 8,1,8,64 --machine {machine}");
        let prediction = json(folder.path(), &arguments);
        let runs = prediction["runs"].as_array().unwrap();
        assert_eq!(Vec::from_iter(runs.iter().map(|run| &run["processors"])), [8, 1, 8, 64]);
        assert!(
            runs.iter().all(|run| run["elapsed_ns"].as_u64() >= prediction["span_ns"].as_u64())
        );
        assert!(
            machine == "light"
                || (runs[1]["speedup"] == 1.0 && runs[0]["speedup"].as_f64() > Some(1.0))
        );

        let text = output(folder.path(), &format!("{arguments} --stats"));
        for part in
            [prediction["limit"]["message"].as_str().unwrap(), "█", "nqueens.rs:", "withered"]
        {
            assert!(text.contains(part), "{part} in {text}");
        }
        assert_eq!(text, output(folder.path(), &format!("{arguments} --stats")));
    }
}

#[test]
fn a_saved_run_reads_like_a_real_one_and_is_marked() {
    let folder = traced();
    let prediction = json(folder.path(), "simulate t -p 2,64 --trace sim --record sim.jsonl.zst");
    for file in ["sim", "sim.jsonl.zst"] {
        let last = json(folder.path(), &format!("report {file}"));
        assert_eq!(
            (last["processors"].as_array().unwrap().len(), &last["source"]["simulated"]),
            (64, &true.into())
        );
        assert_eq!(last["total"]["sparks.stolen"], prediction["runs"][1]["statistics"]["steals"]);
        assert!(output(folder.path(), &format!("report {file}")).contains("simulated"));
        let replay = format!("replay '{}'", folder.path().join(file).display());
        Terminal::watching(command(&replay)).wait_for("SIMULATED");
    }
}

#[test]
fn what_has_no_graph_or_no_effect_is_refused_with_the_reason() {
    let folder = traced();
    output(folder.path(), "simulate t -p 2 --trace sim");
    let whole = fs::read(folder.path().join("t")).unwrap();
    fs::write(folder.path().join("cut"), &whole[..whole.len() - 200]).unwrap();
    // Without its first event it could be GHC's.
    let about = whole.windows(4).position(|it| it == b"datb").unwrap() + 4 + 24;
    let mut foreign = whole.clone();
    foreign[about..about + 2].copy_from_slice(&19_u16.to_be_bytes());
    fs::write(folder.path().join("foreign"), foreign).unwrap();
    let mut lossy = crate::piped::command("watch yield --rounds 100 --trace lossy");
    crate::piped::Piped::start(lossy.current_dir(&folder).env("SPARKTOP_TRACE_LIMIT", "64K")).end();

    for (arguments, status, wanted) in [
        ("frames", 1, "no graph"),
        ("foreign", 1, "GHC's own eventlog"),
        ("sim", 1, "simulated run"),
        ("lossy", 1, "events were dropped"),
        ("cut", 1, "not whole"),
        ("t --trace t --overwrite", 1, "the output too"),
        ("t --record frames", 1, "--overwrite"),
        ("t -p 1,0", 2, "from 1 to 4096"),
        ("t --latency 1us", 2, "no use for"),
        ("t --machine gum --latency soon", 2, "such as 75ns"),
    ] {
        let ended = run_in(folder.path(), &format!("simulate {arguments}"));
        assert!(
            ended.status == Some(status) && ended.stderr.contains(wanted),
            "{arguments}: {ended:?}"
        );
    }
}

#[test]
#[ignore = "needs ghc-events"]
fn ghc_events_accepts_simulated_runs() {
    let folder = traced();
    for machine in [
        "shared",
        "light",
        "gransim --fetch-strategy 4 --migrate after-sparks --fair",
        "gum --no-costs",
    ] {
        output(
            folder.path(),
            &format!("simulate t -p 8 --trace sim --overwrite --machine {machine}"),
        );
        for what in ["threads", "sparks"] {
            let verdict = ghc_events(&["validate", what], &folder.path().join("sim"));
            assert!(verdict.starts_with("Valid event log"), "{machine}: {verdict:.2000}");
        }
    }
}
