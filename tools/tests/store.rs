//! The daemon's store against the real clock, a real `kill -9` and a real full disk.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, iter, thread};

use sparktop::Frame;
use sparktop_model::frame::{FrameData, Runtime, Source};
use sparktop_tools::daemon::store::{History, Limits, Store};
use sparktop_tools::sources::recording::Period;

const ROOMY: Limits = Limits { max_age: Duration::from_hours(1), max_bytes: 1 << 30 };
const WRITE_TO: &str = "SPARKTOP_TEST_STORE";

fn frames(name: &str) -> impl Iterator<Item = Frame> + use<> {
    let source = Arc::new(Source::starting_here(Runtime::Sparktop, name.to_owned()));
    (0..).map(move |seq| FrameData { seq, ..FrameData::empty(Arc::clone(&source)) }.into())
}

/// The frames' numbers and the notes.
fn read(dir: &Path, wanted: &str) -> (Vec<u64>, Vec<String>) {
    let history = History::open(dir).unwrap();
    let mut reader = history.read(Some(wanted), &Period::new(None, None)).unwrap();
    (iter::from_fn(|| Some(reader.next_frame().unwrap()?.seq)).collect(), reader.notes())
}

/// It runs itself as the writer, which prints the number of each frame that it has stored.
#[test]
fn a_writer_excludes_another_and_loses_nothing_when_it_is_killed() {
    if let Some(dir) = env::var_os(WRITE_TO) {
        let mut store = Store::open(dir, ROOMY).unwrap();
        for frame in frames("api") {
            store.append(&frame).unwrap();
            eprintln!("{}", frame.seq);
        }
    }
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("not/yet");
    for round in 0..10 {
        let mut writer = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env(WRITE_TO, &dir)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let pid = writer.id().to_string();
        let mut stored = BufReader::new(writer.stderr.take().unwrap()).lines();
        stored.nth(round * 37).unwrap().unwrap();
        let refusal = Store::open(&dir, ROOMY).err().unwrap().to_string();
        assert!(refusal.ends_with(&format!("another sparktop daemon (pid {pid})")), "{refusal}");
        assert!(read(&dir, &pid).0.len() > round * 37);

        writer.kill().unwrap();
        writer.wait().unwrap();
        let (promised, (kept, _)) = (round * 37 + 1 + stored.count(), read(&dir, &pid));
        assert!(kept.len() >= promised && kept.iter().copied().eq(0..kept.len() as u64));
    }
}

#[test]
fn history_expires_while_no_frames_come() {
    let dir = tempfile::tempdir().unwrap();
    let limits = Limits { max_age: Duration::from_secs(1), ..ROOMY };
    let (mut store, started) = (Store::open(&dir, limits).unwrap(), Instant::now());
    store.append(&frames("api").next().unwrap()).unwrap();
    while History::open(dir.path()).unwrap().has("api") {
        assert!(started.elapsed().as_secs() < 60, "it is still there");
        thread::sleep(Duration::from_millis(10));
    }
    assert!(started.elapsed() >= Duration::from_millis(999));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "mounts a small file system, which takes root"]
fn a_full_disk_loses_only_the_frames_that_it_refuses() {
    use std::fs;
    use std::io::ErrorKind;

    const INSIDE: &str = "SPARKTOP_TEST_SMALL_DISK";
    let Some(disk) = env::var_os(INSIDE).map(std::path::PathBuf::from) else {
        // The mount goes with its namespace, however the test ends.
        let disk = tempfile::tempdir().unwrap();
        let script = format!(r#"mount -t tmpfs -o size=64k tmpfs "${INSIDE}" && exec "$@""#);
        let mut inside = Command::new("unshare");
        inside.args(["--mount", "sh", "-c", &script, "sh"]).arg(env::current_exe().unwrap());
        inside.args([thread::current().name().unwrap(), "--exact", "--ignored"]);
        return assert!(inside.env(INSIDE, disk.path()).status().unwrap().success());
    };
    let (dir, ballast) = (disk.join("store"), disk.join("ballast"));
    let fill = |bytes| fs::write(&ballast, vec![1; bytes]);
    assert_eq!(fill(1 << 20).unwrap_err().kind(), ErrorKind::StorageFull);
    let (mut store, mut frames) = (Store::open(&dir, ROOMY).unwrap(), frames("api"));
    let mut accepted = Vec::new();
    for ballast_kib in [64, 48, 16] {
        fill(ballast_kib << 10).unwrap();
        let (before, mut refusals) = (accepted.len(), 0);
        while refusals < 20 {
            let frame = frames.next().unwrap();
            match store.append(&frame).map_err(|error| error.kind()) {
                Ok(()) => accepted.push(frame.seq),
                Err(ErrorKind::StorageFull) => refusals += 1,
                Err(other) => panic!("{other}"),
            }
        }
        assert_eq!(accepted.len() > before, ballast_kib < 64);
    }
    assert_eq!(read(&dir, "api"), (accepted, Vec::new()));
}
