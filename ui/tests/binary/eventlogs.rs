//! The commands that read an eventlog.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::piped::{Ended, Piped, command};
use crate::terminal::{self, Terminal};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[track_caller]
fn succeed(command: &mut Command) -> Ended {
    let ended = Piped::start(command).end();
    assert_eq!(ended.status, Some(0), "{ended:?}");
    ended
}

#[test]
fn a_trace_is_reported_replayed_and_exported_like_a_recording() {
    let run = |arguments| succeed(command(arguments).current_dir(FIXTURES)).stdout;
    let report = run("report trace-v1.eventlog --format json");
    let file = File::open(format!("{FIXTURES}/trace-v1.eventlog")).unwrap();
    assert_eq!(succeed(command("report - --format json").stdin(file)).stdout, report);

    let replay = run("replay trace-v1.eventlog --format json");
    assert!(replay.ends_with(&report) && replay.lines().count() > 100);
    let table = run("export trace-v1.eventlog --to csv -o -");
    assert_eq!(table.matches(",total,").count(), replay.lines().count());

    let mut in_terminal = terminal::command("replay trace-v1.eventlog");
    in_terminal.cwd(FIXTURES);
    Terminal::start(in_terminal).wait_for("2 processors");
}

#[test]
#[ignore = "needs ghc and its package parallel"]
fn the_figures_of_a_haskell_program_are_those_that_it_prints_itself() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sparks.hs"), include_str!("sparks.hs")).unwrap();
    let run = |program: &str, arguments: &str| {
        let mut command = Command::new(program);
        let output = command.args(arguments.split(' ')).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    run("ghc", "-threaded -eventlog -rtsopts sparks.hs");
    for options in ["-N1 -l", "-N2 -lf", "-N3 -l -qg"] {
        let own = run("./sparks", &format!("+RTS -s {options}"));
        let report = |format| {
            succeed(command(&format!("report sparks.eventlog {format}")).current_dir(&folder))
        };
        let Ended { stdout: summary, stderr, .. } = report("");
        let sparks = own.lines().map(str::trim).find(|it| it.starts_with("SPARKS:")).unwrap();
        assert!(summary.contains(sparks) && !sparks.starts_with("SPARKS: 0"), "{own}{summary}");
        assert!(summary.contains("`flooding`") && stderr.is_empty(), "{summary}{stderr}");

        let last: Value = serde_json::from_str(&report("--format json").stdout).unwrap();
        let generations = own.lines().filter_map(|line| line.split_once(" colls"));
        let collections =
            generations.map(|(start, _)| start.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
        assert_eq!(last["total"]["gc.collections"], collections.sum::<u64>(), "{options}");
        assert!(last["sites"].as_array().unwrap().iter().any(|it| it["site"] == "climber"));
    }
}
