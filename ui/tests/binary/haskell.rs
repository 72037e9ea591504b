//! Haskell programs under `run`. All are one module, linked in different ways.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rustix::process::Signal;
use serde_json::Value;
use sparktop_tools::sources::ghc::{GhcBinary, RtsOptions};
use tempfile::{TempDir, tempdir};

use crate::piped::{Ended, Piped, run};
use crate::running::{command, frames_of, ready_pid, under_run};
use crate::{BINARY, eventually, send, wait_for_text};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/Watched.hs");
const FIB: &str = "196418\n";
const WAYS: [(&str, &str); 7] = [
    ("logged", "-eventlog -threaded -optl-s"),
    ("shared", "-eventlog -threaded -rtsopts -dynamic"),
    ("variable", "-eventlog -rtsopts=ignore -dynamic"),
    ("plain", "-dynamic"),
    ("none", "-eventlog -rtsopts=none -dynamic"),
    ("deaf", "-eventlog -rtsopts=ignoreAll -dynamic"),
    ("single", "-eventlog -rtsopts -dynamic"),
];

/// A folder with a program for each of the [`WAYS`]. GHC builds only what is out of date.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("haskell programs");
    fs::create_dir_all(&folder).unwrap();
    for (name, flags) in WAYS {
        let objects = if flags.contains("-dynamic") { "dynamic" } else { "static" };
        let mut ghc = Command::new("ghc");
        ghc.args(["-v0", SOURCE, "-outputdir", objects, "-o", name]).args(flags.split(' '));
        assert!(ghc.current_dir(&folder).status().unwrap().success());
    }
    folder
});

/// `run` in a folder of its own, which has the programs in `PATH` and temporary files in `tmp`.
fn watch(arguments: &str) -> (Command, TempDir) {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("tmp")).unwrap();
    let mut command = command(&format!("run --format json --interval 20ms {arguments}"));
    command.env("PATH", format!("{}:/usr/bin:/bin", BUILT.display()));
    command.env("TMPDIR", folder.path().join("tmp")).current_dir(&folder);
    (command, folder)
}

fn last_frames(ended: &Ended) -> Vec<Value> {
    frames_of("ghc", &ended.stdout).into_iter().filter(|it| it["last"] == true).collect()
}

fn wait_until_tidy(folder: &TempDir) {
    let left = || fs::read_dir(folder.path().join("tmp")).unwrap().flatten();
    let is_inlet = |it: &fs::DirEntry| it.file_name().to_string_lossy().contains("ghc");
    eventually(|| left().find(is_inlet).map_or(Ok(()), |it| Err(format!("{it:?} is left"))));
}

#[test]
fn a_wrapper_gets_the_users_options_and_ours_and_may_write_anything() {
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let mut command = command("run --runtime ghc --format json -- /bin/sh -c");
    command.arg("set -- $GHCRTS; echo $# $1 $2 >&2; head -c 999999 /dev/zero > ${3#-ol}; exit 7");
    let ended = Piped::start(command.env("GHCRTS", "-N2").env("TMPDIR", folder.path())).end();
    assert!(ended.stderr.starts_with("3 -N2 -l\n") && ended.status == Some(7), "{ended:?}");
    assert!(ended.stderr.contains("it is not an eventlog"), "{ended:?}");
    let silent = Piped::start(&mut under_run("--runtime ghc", "true")).end();
    assert!(silent.stderr.contains("no eventlog came"), "{silent:?}");
    assert_eq!(GhcBinary::inspect(Path::new(BINARY)), None);
}

/// Runs `script` while the drain gets no CPU, until it has opened the path so many times and sleeps.
/// Its `log` does to the path what GHC does.
fn with_a_late_drain(script: &str, opened: usize) -> Ended {
    let log = "log() { { echo opened >&2; echo junk >&3; } 3<>${GHCRTS#*-ol}; }";
    let script = format!("{log}; echo ready as $$.; read line; {script}");
    let mut watched = Piped::start(under_run("--runtime ghc", &script).stdin(Stdio::piped()));
    let shell = ready_pid(|| watched.stdout.text());
    let status = |pid: u32| fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let marks = ["Name:\tghc-drain\n".to_owned(), format!("PPid:\t{}\n", watched.child.id())];
    let pids = fs::read_dir("/proc").unwrap().flatten();
    let mut pids = pids.filter_map(|it| it.file_name().to_str()?.parse().ok());
    let drain = pids.find(|&pid| marks.iter().all(|mark| status(pid).contains(mark))).unwrap();
    send(drain, Signal::STOP);
    for thread in fs::read_dir(format!("/proc/{drain}/task")).unwrap().flatten() {
        wait_for_text("(stopped)", 1, || fs::read_to_string(thread.path().join("status")).unwrap());
    }
    drop(watched.child.stdin.take());
    wait_for_text("opened", opened, || watched.stderr.text());
    wait_for_text("(sleeping)", 1, || status(shell));
    send(drain, Signal::CONT);
    watched.end()
}

#[test]
fn programs_in_turn_never_share_a_pipe_and_those_at_one_instant_are_named() {
    let in_turn = with_a_late_drain("log; log; log", 1);
    assert_eq!(in_turn.stderr.matches("no whole log came").count(), 3, "{in_turn:?}");
    let at_once = with_a_late_drain("log & log & wait", 2);
    assert!(at_once.stderr.contains("started at the same instant"), "{at_once:?}");
    assert!(at_once.status == Some(0) && !at_once.stderr.contains("whole log"), "{at_once:?}");
    assert!(at_once.stderr.matches(crate::SUMMARY).count() >= 2, "{at_once:?}");
}

#[test]
#[ignore = "needs GHC"]
fn a_program_is_known_by_its_file() {
    use RtsOptions::{Anywhere, Nowhere, Variable};

    let known = WAYS.map(|(name, _)| GhcBinary::inspect(&BUILT.join(name)).unwrap());
    assert_eq!(known.map(|it| it.has_eventlog), [true, true, true, false, true, true, true]);
    if cfg!(target_arch = "x86_64") {
        let options = [Anywhere, Anywhere, Variable, Anywhere, Nowhere, Nowhere, Anywhere];
        assert_eq!(known.map(|it| it.options), options);
    }
}

#[test]
#[ignore = "needs GHC"]
fn frames_come_while_it_runs_and_the_last_is_that_of_the_whole_log() {
    let (mut command, folder) =
        watch("--trace t -- logged variable sparks flood wait flood hunter2");
    let mut watched = Piped::start(command.env("GHCRTS", "-N2 -s").stdin(Stdio::piped()));
    for wanted in ["\"tasks.runs\"", "GHC's events come late"] {
        wait_for_text(wanted, 1, || watched.stdout.text());
    }
    drop(watched.child.stdin.take());
    let ended = watched.end();
    assert!(ended.stderr.starts_with("Just \"-N2 -s") && ended.status == Some(0), "{ended:?}");
    let frames = frames_of("ghc", &ended.stdout);
    for pair in frames.windows(2) {
        assert_eq!(pair[0]["source"], pair[1]["source"]);
        assert!(pair[0]["elapsed_ns"].as_u64() <= pair[1]["elapsed_ns"].as_u64());
        for (name, before) in pair[0]["total"].as_object().unwrap() {
            assert!(before.as_u64() <= pair[1]["total"][name].as_u64(), "{name} fell: {pair:?}");
        }
    }
    let (last, file) = (frames.last().unwrap(), folder.path().join("t"));
    let reported = run(&format!("report --format json {}", file.display())).stdout;
    let reported: Value = serde_json::from_str(&reported).unwrap();
    assert_eq!((&last["total"], &last["gauges"]), (&reported["total"], &reported["gauges"]));
    assert!(last["last"] == true && last["source"]["name"] == "logged", "{last}");
    let own = ["converted", "overflowed", "dud", "pruned", "fizzled"]
        .map(|fate| format!("{} {fate}", last["total"][format!("sparks.{fate}")]));
    assert!(ended.stderr.contains(&own.join(", ").replace("pruned", "GC'd")), "{own:?} {ended:?}");
    let kept = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
    assert!(kept.contains("logged") && !kept.contains("hunter2") && !kept.contains("GHCRTS"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    wait_until_tidy(&folder);
}

#[test]
#[ignore = "needs GHC"]
fn a_program_that_cannot_log_runs_once_and_unharmed_with_a_hint() {
    for (words, hint) in [
        ("plain", "link it with -eventlog"),
        ("--runtime ghc env plain", "link it with -eventlog"),
        ("variable", "--runtime ghc sets that"),
        ("none", "link it with -rtsopts"),
        ("deaf", "link it with -rtsopts"),
        ("logged +RTS -l -olmine -RTS", "use --trace"),
    ] {
        let (mut command, _folder) = watch(&format!("{words} variable sparks"));
        let ended = Piped::start(&mut command).end();
        let own = format!("Nothing\n{FIB}{}", crate::SUMMARY);
        assert!(ended.stderr.starts_with(&own) && ended.stderr.contains(hint), "{ended:?}");
        assert!(ended.status == Some(0) && !frames_of("os", &ended.stdout).is_empty(), "{ended:?}");
    }
}

#[test]
#[ignore = "needs GHC"]
fn children_are_unharmed_and_those_that_inherit_the_variable_are_watched_apart() {
    for (words, logs) in
        [("shared !plain !logged", 1), ("--runtime ghc variable !logged !shared", 3)]
    {
        let (mut command, folder) = watch(words);
        let ended = Piped::start(&mut command).end();
        assert!(ended.stderr.starts_with(&FIB.repeat(2)) && ended.status == Some(0), "{ended:?}");
        assert!(last_frames(&ended).len() == logs && !ended.stderr.contains("whole"), "{ended:?}");
        wait_until_tidy(&folder);
    }
}

#[test]
#[ignore = "needs GHC"]
fn collections_are_counted_without_the_threaded_runtime_and_after_a_double_dash() {
    let (mut command, _folder) = watch("single +RTS -s -A64k -RTS sparks -- +RTS -l");
    let ended = Piped::start(&mut command).end();
    let own = ended
        .stderr
        .lines()
        .filter_map(|it| it.split_once(" colls")?.0.split_whitespace().last()?.parse::<u64>().ok());
    let own = own.sum::<u64>();
    assert!(own > 10 && last_frames(&ended)[0]["total"]["gc.collections"] == own, "{ended:?}");
}

#[test]
#[ignore = "needs GHC"]
fn a_log_that_the_user_asked_for_is_still_written() {
    let (mut command, folder) = watch("logged sparks +RTS -lf");
    assert_eq!(last_frames(&Piped::start(&mut command).end()).len(), 1);
    assert!(fs::read(folder.path().join("logged.eventlog")).unwrap().ends_with(b"\xff\xff"));
}

#[test]
#[ignore = "needs GHC"]
fn the_program_and_its_later_children_go_on_whatever_becomes_of_sparktop() {
    for signal in [Signal::STOP, Signal::KILL] {
        let (mut command, folder) =
            watch("--runtime ghc variable ready wait flood !logged flood survived");
        let mut watched = Piped::start(command.stdin(Stdio::piped()));
        wait_for_text("ready", 1, || watched.stderr.text());
        send(watched.child.id(), signal);
        drop(watched.child.stdin.take());
        wait_for_text(&format!("ready\n{FIB}survived\n"), 1, || watched.stderr.text());
        drop((watched, folder));
    }
}

#[test]
#[ignore = "needs GHC"]
fn a_killed_program_leaves_what_it_had_flushed_and_a_warning() {
    let (mut command, _folder) = watch("logged flood ready wait");
    let watched = Piped::start(command.stdin(Stdio::piped()));
    wait_for_text("ready", 1, || watched.stderr.text());
    send(watched.child.id(), Signal::TERM);
    let ended = watched.end();
    assert!(ended.status == Some(143) && ended.stderr.contains("is cut off"), "{ended:?}");
    assert!(last_frames(&ended)[0]["total"]["tasks.runs"].as_u64() > Some(1000), "{ended:?}");
}
