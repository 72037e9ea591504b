//! The commands that read the daemon's store.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sparktop_model::frame::{FrameData, Source};
use sparktop_tools::daemon::store::{Limits, Store};

use crate::SUMMARY;
use crate::piped::{Ended, Piped, command};
use crate::terminal::{self, Terminal};

/// `store-v1` is never to be made again: later releases must still read it. It has `api` at
/// 02:00:00 UTC and again at 02:01:00, and `web` in between.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const RANGE: &str = "--from 2026-01-15T03:01:00.1 --until 03:01:00.302";

#[track_caller]
fn run(arguments: &str, status: i32) -> Ended {
    let mut command = command(arguments);
    let ended = Piped::start(command.current_dir(FIXTURES).env("TZ", "CET-1")).end();
    assert_eq!(ended.status, Some(status), "{ended:?}");
    ended
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn the_first_format_is_listed() {
    let listed = run("history store-v1", 0);
    let wanted = "\
FIRST (CET)                 LATEST                      ENDED     SIZE      PID  ID                NAME
2026-01-15 03:00:00 +01:00  2026-01-15 03:00:00 +01:00  no     8.00KiB     4242  7b5506dd00cdf724  api
2026-01-15 03:00:30 +01:00  2026-01-15 03:00:30 +01:00  no     4.00KiB     4400  e3a90b6f41c87d25  web
2026-01-15 03:01:00 +01:00  2026-01-15 03:01:01 +01:00  yes    12.0KiB     4300  0c1e55a7d2b94f10  api
";
    assert_eq!((&*listed.stdout, &*listed.stderr), (wanted, ""));
    let runs =
        objects(&run(&format!("history api --store store-v1 --format json {RANGE}"), 0).stdout);
    assert_eq!((runs.len(), &runs[0]["latest"]), (1, &json!("2026-01-15T03:01:01.174+01:00")));
}

#[test]
fn all_three_commands_count_a_range_from_its_first_frame() {
    for program in ["api --store store-v1", "store-v1 --source 4300", "store-v1"] {
        let report =
            &objects(&run(&format!("report {program} {RANGE} --format json"), 0).stdout)[0];
        assert_eq!(report["total"]["tasks.runs"], 327 - 95);
        assert_eq!(report["latency"]["run"]["count"], 326 - 94);
        assert_eq!(report["process"]["cpu_ns"], 180_000_000);
        assert_eq!(report["range"]["from"], "2026-01-15T03:01:00.100+01:00");
    }
    let text = run(&format!("report store-v1 {RANGE}"), 0).stdout;
    assert!(text.starts_with("from 2026-01-15 03:01:00 +01:00 to") && text.contains("180ms"));
    let replay = run(&format!("replay store-v1 {RANGE} --format json"), 0);
    let frames = objects(&replay.stdout);
    assert_eq!(Vec::from_iter(frames.iter().map(|it| &it["total"]["tasks.runs"])), [0, 112, 232]);
    assert_eq!(replay.stderr, text);
    let table = run(&format!("export store-v1 {RANGE} --to csv"), 0).stdout;
    assert!(table.lines().nth(7).unwrap().contains(",180000000,11571200,232,"), "{table}");

    let within_an_interval =
        "report store-v1 --from 2026-01-15T03:01:00.15 --until +10ms --format json";
    assert_eq!(objects(&run(within_an_interval, 0).stdout)[0]["total"]["tasks.runs"], 207 - 95);

    let plain = run("report recording-v1.jsonl --from 100ms --to 302ms", 0).stdout;
    assert_eq!(plain.split_once("elapsed").unwrap().1, text.split_once("elapsed").unwrap().1);
}

#[test]
fn a_restart_in_the_range_gives_each_run_apart() {
    let api = "api --store store-v1 --from 2026-01-15T03:00:00.1 --until +5m";
    assert_eq!(run(&format!("report {api}"), 0).stdout.matches(SUMMARY).count(), 2);
    let report = &objects(&run(&format!("report {api} --format json"), 0).stdout)[0];
    assert_eq!(report["range"]["others"][0]["id"], "0c1e55a7d2b94f10");
    let frames = objects(&run(&format!("replay {api} --format json"), 0).stdout);
    let runs = Vec::from_iter(frames.iter().map(|it| &it["total"]["tasks.runs"]));
    assert_eq!(runs, [0, 112, 232, 0, 95, 207, 327, 1352]);

    let mut command = terminal::command(&format!("replay {api} --speed 100"));
    command.cwd(FIXTURES);
    command.env("TZ", "CET-1");
    let terminal = Terminal::watching(command);
    terminal.wait_for("2026-01-15 03:01:01 +01:00");
    terminal.wait_for("totals are since 2026-01-15 03:01:00");
}

#[test]
fn lines_of_text_begin_with_their_time_of_day() {
    let text = run(&format!("replay store-v1 {RANGE}"), 0).stdout;
    let firsts = Vec::from_iter(text.lines().filter_map(|line| line.split_whitespace().next()));
    assert_eq!(firsts.len(), 3, "{text}");
    assert_eq!(firsts[0], "clock");
    let frames = objects(&run(&format!("replay store-v1 {RANGE} --format json"), 0).stdout);
    for (clock, frame) in firsts.iter().zip(frames).skip(1) {
        let ms = 100 + frame["elapsed_ns"].as_u64().unwrap() / 1_000_000;
        assert_eq!(*clock, format!("2026-01-15T03:01:00.{ms}+01:00"));
    }
}

#[test]
fn a_question_without_an_answer_is_told_what_there_is() {
    for (arguments, status, wanted) in [
        ("store-v1", 1, "choose a program with --source: `api`, `web`"),
        ("apj --store store-v1", 1, "it has no `apj`; it has `api`, `web`"),
        ("web --store store-v1 --from 1h", 1, "before that is from 2026-01-15 03:00:30 +01:00"),
        (".", 1, "not the store of a sparktop daemon"),
        ("api --store missing", 1, "cannot use the store missing"),
        ("store-v1 --from 25:00", 2, "--from must be a time such as"),
        ("store-v1 --from -5m --until -9m", 2, "does not end after it begins"),
    ] {
        let error = run(&format!("report {arguments}"), status).stderr;
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_program_is_found_by_name_while_it_is_written_and_its_name_stays_text() {
    let home = tempfile::tempdir().unwrap();
    let limits = Limits { max_age: Duration::from_hours(1), max_bytes: 1 << 20 };
    let mut store = Store::open(home.path().join(".local/state/sparktop"), limits).unwrap();
    for name in ["api", "../\x1b[2J"] {
        let source = Source {
            id: name.to_owned(),
            ..Source::starting_here(sparktop_model::frame::Runtime::Sparktop, name.into())
        };
        store.append(&FrameData::empty(Arc::new(source)).into()).unwrap();
    }
    fs::write(home.path().join("api"), "\x7fELF").unwrap();
    let at_home = |arguments| {
        let ended =
            Piped::start(command(arguments).current_dir(&home).env("HOME", home.path())).end();
        ended.stdout + &ended.stderr
    };
    assert!(at_home("report api --from 10m").contains("sparktop summary: api"));
    assert_eq!(
        at_home("report apj"),
        "sparktop: apj: no such file or program; the history has `../\\u{1b}[2J`, `api`\n"
    );
    for arguments in ["history", "replay --from 1h"] {
        assert!(at_home(arguments).contains("../\\u{1b}[2J"));
    }
}
