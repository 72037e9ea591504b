//! Go programs, read from their memory. `.ci/sweep` runs these with every release of Go.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::eventually;
use crate::piped::{Collected, Ended, Piped};
use crate::running::{command, frames_of, ready_pid};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/watched.go");
/// For a test whose own `/tmp` may hide the checkout.
const TEXT: &str = include_str!("watched.go");

fn with_go<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    command
        .env("PATH", path)
        .env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go"))
        .env("HOME", folder)
}

/// A folder with the program in it, as `watched`.
pub fn built(flags: &[&str]) -> TempDir {
    let (folder, mut go) = (tempdir().unwrap(), Command::new("go"));
    std::fs::write(folder.path().join("watched.go"), TEXT).unwrap();
    go.arg("build")
        .args(flags)
        .arg("-o")
        .arg(folder.path().join("watched"))
        .arg("watched.go")
        .current_dir(&folder);
    assert!(
        with_go(&mut go, folder.path())
            .env("CC", "cc")
            .env("CGO_ENABLED", "1")
            .status()
            .unwrap()
            .success()
    );
    folder
}

/// Waits for a frame that has what the program is known to have.
#[track_caller]
fn wait_for_the_truth(frames: &Collected) {
    let is_true = |frame: &Value| {
        let level = |name: &str| frame["gauges"][name].as_u64().unwrap_or(u64::MAX);
        let rows = frame["processors"].as_array().unwrap();
        (rows.len() == 3 && rows.iter().all(|row| row["state"] == "running"))
            && (level("tasks.ready"), level("processors.idle")) == (37, 0)
            && (1041..1060).contains(&level("tasks.alive"))
            && frame["total"]["tasks.slices"].as_u64() > Some(40)
    };
    eventually(|| {
        frames_of("go", &frames.text())
            .iter()
            .any(is_true)
            .then_some(())
            .ok_or_else(|| frames.text())
    });
}

fn watch(words: &[&str], folder: &Path) -> (Ended, Vec<Value>) {
    let mut command = command("run --format json --interval 50ms");
    let mut run = Piped::start(with_go(command.args(words), folder).stdin(Stdio::piped()));
    wait_for_the_truth(&run.stdout);
    drop(run.child.stdin.take());
    let ended = run.end();
    let frames = frames_of("go", &ended.stdout);
    (ended, frames)
}

#[test]
#[ignore = "needs Go"]
fn every_kind_of_build_is_read() {
    for flags in [
        &["-ldflags=-s -w -buildid="][..],
        &["-buildmode=pie"],
        &["-buildmode=pie", "-ldflags=-s -linkmode=external"],
    ] {
        watch(&["watched"], built(flags).path());
    }
}

#[test]
#[ignore = "needs Go"]
fn run_finds_it_however_it_is_started_and_it_cannot_tell() {
    let folder = built(&[]);
    // As `sstrip` leaves it: the ELF header says that there are no sections.
    let mut bare = fs::read(folder.path().join("watched")).unwrap();
    bare[0x28..0x30].fill(0);
    bare[0x3c..0x40].fill(0);
    fs::write(folder.path().join("watched"), bare).unwrap();
    for words in
        [&["watched"][..], &["go", "run", SOURCE], &["--runtime=go", "sh", "-c", "watched; true"]]
    {
        let (ended, frames) = watch(words, folder.path());
        let last = frames.last().unwrap();
        assert!(ended.stderr.lines().next().unwrap().ends_with("GODEBUG is \"\""), "{ended:?}");
        assert_eq!((ended.status, &last["source"]["name"]), (Some(0), &"watched".into()));
        assert!(frames.iter().all(|it| it["source"] == last["source"]) && last["last"] == true);
        assert!(last["outside"]["os.cpu_ns"].as_u64() > Some(0), "{last}");
        assert!(frames.is_sorted_by_key(|it| it["total"]["tasks.slices"].as_u64()), "{ended:?}");
    }
    let plain = Piped::start(with_go(
        &mut command("run --format json --runtime os watched"),
        folder.path(),
    ))
    .end();
    assert!(frames_of("go", &plain.stdout).is_empty(), "{plain:?}");
}

#[test]
#[ignore = "needs Go, and root to act as another user"]
fn attach_reads_one_that_runs_and_another_user_is_told_the_remedy() {
    let folder = built(&[]);
    let program = Piped::start(
        Command::new(folder.path().join("watched")).stdin(Stdio::piped()).stderr(Stdio::piped()),
    );
    let attach =
        format!("attach {} --format json --interval 50ms", ready_pid(|| program.stderr.text()));
    // The file is not needed.
    fs::remove_file(folder.path().join("watched")).unwrap();
    wait_for_the_truth(&Piped::start(&mut command(&attach)).stdout);

    let copy = folder.path().join("sparktop");
    fs::copy(crate::BINARY, &copy).unwrap();
    fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut stranger = Command::new("setpriv");
    stranger
        .args("--reuid 1234 --regid 1234 --clear-groups".split(' '))
        .arg(copy)
        .args(attach.split(' '));
    let seen =
        String::from_utf8(stranger.args(["--duration", "100ms"]).output().unwrap().stdout).unwrap();
    assert!(
        frames_of("os", &seen)[0]["notes"][0].as_str().unwrap().ends_with("or with sudo."),
        "{seen}"
    );
}
