//! Go programs under `run`. A shell stands in for one wherever the timing has to be exact.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::piped::{Ended, Piped};
use crate::running::{command, frames_of, in_terminal};
use crate::{SUMMARY, send, wait_for_text};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/watched.go");
/// A shell function that writes a line of the trace, for the time given.
const TRACE: &str = "trace() { echo \"SCHED $1ms: gomaxprocs=2 idleprocs=0 threads=4 \
    spinningthreads=0 idlethreads=1 runqueue=5 [1 2]\" >&2; }";

fn script(script: &str) -> Command {
    let mut command = command("run --runtime go --format json -- /bin/sh -c");
    command.arg(format!("{TRACE}; {script}")).stdin(Stdio::piped());
    command
}

#[test]
fn the_trace_is_taken_out_and_a_prompt_is_not_held() {
    let mut command = script(
        "echo $GODEBUG >&2; printf 'name? ' >&2; trace 0; \
        printf 'SCHED 1' >&2; read x; echo 2 >&2; trace 250; printf bye >&2; exit 7",
    );
    let mut run = Piped::start(command.env("GODEBUG", "gctrace=0"));
    wait_for_text("name? SCHED 1", 1, || run.stderr.text());
    drop(run.child.stdin.take());
    let ended = run.end();
    let own = format!("gctrace=0,schedtrace=250\nname? SCHED 12\nbye{SUMMARY}");
    assert!(ended.stderr.starts_with(&own) && ended.status == Some(7), "{ended:?}");
    let last = frames_of("go", &ended.stdout).pop().unwrap();
    assert!(last["last"] == true && last["elapsed_ns"] == 250_000_000, "{last}");
    assert_eq!(last["gauges"]["tasks.ready"], 8);
}

#[test]
fn a_trace_that_the_user_asked_for_stays_theirs() {
    let mut command = script("echo $GODEBUG >&2; trace 0");
    let ended = Piped::start(command.env("GODEBUG", "schedtrace=900")).end();
    assert!(ended.stderr.starts_with("schedtrace=900\nSCHED 0ms: "), "{ended:?}");
    assert_eq!(frames_of("go", &ended.stdout)[0]["interval_ns"], 900_000_000);
}

#[test]
fn the_program_goes_on_whatever_becomes_of_sparktop() {
    for signal in [Signal::STOP, Signal::KILL] {
        let mut run = Piped::start(&mut script(
            "echo ready >&2; read x; i=0; \
             while [ $i -lt 9000 ]; do trace $i; i=$((i+1)); done; echo survived >&2",
        ));
        wait_for_text("ready", 1, || run.stderr.text());
        send(run.child.id(), signal);
        drop(run.child.stdin.take());
        assert_eq!(wait_for_text("survived\n", 1, || run.stderr.text()), "ready\nsurvived\n");
    }
}

#[test]
fn a_process_that_outlives_the_run_keeps_its_stderr() {
    let mut run = Piped::start(&mut script("trace 0; exec 3<&0; (read x <&3; echo late >&2) &"));
    let mut stdin = run.child.stdin.take().unwrap();
    assert!(crate::eventually(|| run.child.try_wait().unwrap().ok_or(String::new())).success());
    stdin.write_all(b"\n").unwrap();
    wait_for_text("\nlate\n", 1, || run.stderr.text());
}

#[test]
fn the_dashboard_keeps_the_programs_stderr_for_afterwards() {
    let script = format!("{TRACE}; trace 0; echo own words >&2; trace 250");
    let mut terminal = in_terminal("--runtime go", &script);
    terminal.wait_for("exited with status 0");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
    let output = wait_for_text(SUMMARY, 1, || terminal.output());
    let afterwards = output.rsplit("\x1b[?1049l").next().unwrap();
    assert!(afterwards.contains("own words") && !output.contains("SCHED"), "{afterwards}");
}

fn with_go<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    command.env("PATH", path).env("HOME", folder).env("CGO_ENABLED", "0")
}

/// A folder with the program in it, stripped, as `watched`.
fn built() -> TempDir {
    let folder = tempdir().unwrap();
    let mut go = Command::new("go");
    go.args(["build", "-ldflags=-s -w -buildid=", "-o"]).arg(folder.path().join("watched"));
    assert!(with_go(go.arg(SOURCE), folder.path()).status().unwrap().success());
    folder
}

/// Runs the program until a few frames have shown its three processors.
fn watch(command: &mut Command, folder: &Path) -> (Ended, Vec<Value>) {
    let mut run = Piped::start(with_go(command, folder).stdin(Stdio::piped()));
    wait_for_text("{\"id\":2,\"state\"", 4, || run.stdout.text());
    drop(run.child.stdin.take());
    let ended = run.end();
    let frames = frames_of("go", &ended.stdout);
    (ended, frames)
}

#[test]
#[ignore = "needs Go"]
fn a_real_program_is_recognised_and_watched() {
    let folder = built();
    // As `sstrip` leaves it: the ELF header says that there are no sections.
    let mut bare = fs::read(folder.path().join("watched")).unwrap();
    bare[0x28..0x30].fill(0);
    bare[0x3c..0x40].fill(0);
    fs::write(folder.path().join("bare"), bare).unwrap();
    assert!(sparktop::tools::go::is_go_binary(&folder.path().join("bare")));
    assert!(!sparktop::tools::go::is_go_binary(Path::new(crate::BINARY)));

    for words in [&["watched"][..], &["go", "run", SOURCE], &["--runtime=go", "env", "watched"]] {
        let mut command = command("run --format json --interval 50ms");
        let (ended, frames) = watch(command.args(words), folder.path());
        let last = frames.last().unwrap();
        assert!(ended.stderr.contains("ready with schedtrace=50.\n"), "{ended:?}");
        assert_eq!((ended.status, &last["source"]["name"]), (Some(0), &"watched".into()));
        assert!(frames.iter().all(|it| it["source"] == last["source"]) && last["last"] == true);
        assert!(frames.iter().any(|it| it["gauges"]["tasks.ready"].as_u64() > Some(20)));
        assert!(last["outside"]["os.cpu_ns"].as_u64() > Some(0), "{last}");
    }
    let plain =
        Piped::start(with_go(&mut command("run --runtime os watched"), folder.path())).end();
    assert!(plain.stderr.contains("ready with .\n"), "{plain:?}");
}

#[test]
#[ignore = "needs Go"]
fn a_real_panic_keeps_its_message_and_loses_the_dump() {
    let folder = built();
    let mut command = command("run --format json --interval 50ms watched boom");
    let (ended, frames) = watch(&mut command, folder.path());
    assert!(ended.stderr.contains("panic: boom") && ended.status == Some(2), "{ended:?}");
    assert!(!ended.stderr.contains("lockedm="), "{ended:?}");
    assert!(frames.iter().any(|it| it["gauges"]["tasks.alive"].as_u64() > Some(40)), "{ended:?}");
}
