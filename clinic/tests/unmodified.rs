//! Programs that know nothing of sparktop: the verdict on each, and reading them when they are damaged.
//!
//! `.ci/sweep` sets `UNMODIFIED_BUILD` to other arguments for Cargo, and runs these with each Go.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sparktop_inspect::proc::ProcFs;
use sparktop_inspect::{Binaries, Depth, Inspector};
use sparktop_model::diagnosis::Diagnosis;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/unmodified");
const BUILT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/unmodified");
const RUST_FILES: [&str; 4] = ["src/main.rs", "src/server.rs", "src/tasks.rs", "src/threads.rs"];
/// Between them, these need all that is read of sparktop's own tasks, timers and sockets.
const OF_OUR_LEAVES: [&str; 6] = ["child", "handler", "lookups", "outage", "waker", "wrapped"];
/// A neighbour can hide a fault for a while, or make a cured program truly slow.
const TRIES: usize = 5;
const NOT_BY_NEIGHBOURS: [&str; 4] = ["deadlock", "stuck", "leak", "pool-full"];

/// Shares of the CPU are judged, so the tests take turns.
static MACHINE: Mutex<()> = Mutex::new(());

fn rust_program(features: &str) -> PathBuf {
    let arguments = std::env::var("UNMODIFIED_BUILD").unwrap_or("build --release".into());
    let messages = build(&format!(
        "cargo {arguments} --features={features} --target-dir {BUILT} --message-format json-render-diagnostics"
    ));
    let executable =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).unwrap()
}

fn build(script: &str) -> String {
    fs::create_dir_all(BUILT).unwrap();
    let output = Command::new("sh").args(["-c", script]).current_dir(SOURCES).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compiled(compiler: &str, source: &str) -> PathBuf {
    build(&format!("{compiler} -o {BUILT}/{source}.out {source}"));
    Path::new(BUILT).join(format!("{source}.out"))
}

/// By name: the kind of finding, if it has a sick mode, and the places that may be blamed.
fn cases(files: &[&str]) -> BTreeMap<String, (Option<String>, Vec<String>)> {
    let mut cases = BTreeMap::<_, (_, Vec<_>)>::new();
    for file in files {
        for (number, line) in
            (1..).zip(fs::read_to_string(Path::new(SOURCES).join(file)).unwrap().lines())
        {
            let words = Vec::from_iter(line.split([' ', ',']).chain([""]));
            for marker in words.windows(3).filter(|it| ["guilty:", "healthy:"].contains(&it[0])) {
                let (kind, places) = cases.entry(marker[1].to_owned()).or_default();
                *kind = (marker[0] == "guilty:").then(|| marker[2].to_owned());
                places.push(format!("{file}:{number}"));
            }
        }
    }
    assert!(!cases.is_empty());
    cases
}

/// The findings of the first frame for which `is_enough` holds, or else of the last.
fn findings(
    program: &Path,
    arguments: [&str; 2],
    seconds: &str,
    is_enough: impl Fn(&[Value]) -> bool,
) -> Vec<Value> {
    let mut run = Command::new(Path::new(env!("CARGO_BIN_EXE_clinic")).with_file_name("sparktop"));
    run.args(["run", "--format", "json", "--duration", seconds, "--"]).arg(program).args(arguments);
    let mut run = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut latest = Vec::new();
    for frame in BufReader::new(run.stdout.take().unwrap()).lines() {
        if !is_enough(&latest) {
            latest = serde_json::from_str::<Value>(&frame.unwrap()).unwrap()["findings"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            is_enough(&latest).then(|| kill_process(Pid::from_child(&run), Signal::TERM));
        }
    }
    run.wait().unwrap();
    latest
}

fn examine(program: &Path, files: &[&str], is_wanted: impl Fn(&str) -> bool + Send) {
    let (cases, failures) = (
        Mutex::new(cases(files).into_iter().filter(move |it| is_wanted(&it.0))),
        Mutex::new(Vec::new()),
    );
    let next = || cases.lock().unwrap().next();
    let work = || {
        while let Some((name, (kind, places))) = next() {
            let is_right = |all: &[Value]| {
                all.first().is_some_and(|it| {
                    let place = format!(
                        "{}:{}",
                        it["blame"]["file"].as_str().unwrap_or(""),
                        it["blame"]["line"]
                    );
                    it["kind"].as_str() == kind.as_deref()
                        && places.iter().any(|it| place.ends_with(it))
                })
            };
            let mut seen = Vec::new();
            let is_found = kind.is_none()
                || (0..TRIES).any(|_| {
                    seen = findings(program, [&name, "sick"], "8s", is_right);
                    is_right(&seen)
                });
            let is_settled = |all: &Vec<Value>| {
                all.iter().all(|it| NOT_BY_NEIGHBOURS.iter().any(|kind| it["kind"] == *kind))
            };
            let mut cured =
                (0..TRIES).map(|_| findings(program, [&name, "cured"], "3.5s", |_| false));
            match cured.find(is_settled) {
                Some(none) if none.is_empty() && is_found => {}
                cured => {
                    let words = |all: &[Value]| {
                        Vec::from_iter(
                            all.iter().map(|it| format!("{} {}", it["message"], it["blame"])),
                        )
                    };
                    failures.lock().unwrap().push(format!(
                        "{name}: sick {:?}, cured {:?}",
                        words(&seen),
                        cured.as_deref().map(words)
                    ));
                }
            }
        }
    };
    std::thread::scope(|scope| [scope.spawn(work), scope.spawn(work)].map(drop));
    assert_eq!(failures.into_inner().unwrap().join("\n"), "");
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Reads a quiet crowd, which must agree with its runtime's own count. Then it stops the program,
/// and goes on reading while more and more of its memory is overwritten.
fn count_and_damage(program: &Path, uncounted: std::ops::RangeInclusive<u64>) {
    let mut crowd = Running(
        Command::new(program)
            .args(["crowd", "cured", "500"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let truth: u64 = BufReader::new(crowd.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap()
        .parse()
        .unwrap();
    let (pid, deadline) = (crowd.0.id(), Instant::now() + Duration::from_secs(60));
    let mut inspector = Inspector::new(ProcFs::default(), pid, Binaries::default(), false).unwrap();
    let mut diagnosis = Diagnosis::default();
    let mut count = || {
        diagnosis.observe(inspector.look(Depth { samples: false, tasks: true })?);
        Some(diagnosis.evidence().tasks?.iter().map(|it| it.count).sum::<u64>())
    };
    while !count().and_then(|it| it.checked_sub(truth)).is_some_and(|it| uncounted.contains(&it)) {
        assert!(Instant::now() < deadline, "{:?} tasks, of {truth}", count());
    }

    kill_process(Pid::from_child(&crowd.0), Signal::STOP).unwrap();
    let memory =
        fs::File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).unwrap();
    let mut words = Vec::new();
    for line in fs::read_to_string(format!("/proc/{pid}/maps"))
        .unwrap()
        .lines()
        .filter(|it| it.contains(" rw-p "))
    {
        let [start, end] = [0, 1]
            .map(|at| u64::from_str_radix(line.split(['-', ' ']).nth(at).unwrap(), 16).unwrap());
        let mut bytes = vec![0; (end - start).min(4 << 20) as usize];
        memory.read_exact_at(&mut bytes, start).unwrap();
        words.extend(
            (start..)
                .step_by(8)
                .zip(sparktop_inspect::memory::words_of(&bytes))
                .filter(|it| it.1 != 0),
        );
    }
    let (mut random, mut counts) = (fastrand::Rng::with_seed(15), Vec::new());
    for round in 0..120 {
        let chosen = Vec::from_iter(
            (0..words.len() >> (round % 12))
                .take(20_000)
                .map(|_| words[random.usize(..words.len())]),
        );
        for &(address, value) in &chosen {
            let other = words[random.usize(..words.len())];
            let garbage = [
                address,
                value ^ 8,
                other.0,
                other.1,
                u64::MAX,
                1 << random.u32(..64),
                random.u64(..),
            ];
            memory.write_all_at(&random.choice(garbage).unwrap().to_le_bytes(), address).unwrap();
        }
        counts.push(count());
        chosen.iter().for_each(|(address, value)| {
            memory.write_all_at(&value.to_le_bytes(), *address).unwrap()
        });
    }
    assert!(counts.iter().any(|it| *it < Some(truth)), "nothing was damaged");
    assert!(counts.iter().all(|it| *it < Some(100 * truth)), "{counts:?}");
}

/// The server's 200 connections are kept alive between their requests.
fn assert_idle_connections_wait_for_sockets(program: &Path) {
    let waits = |_| {
        let mut why =
            Command::new(Path::new(env!("CARGO_BIN_EXE_clinic")).with_file_name("sparktop"));
        let output = why
            .args(["why", "--format", "json", "--duration", "3s", "--"])
            .arg(program)
            .args(["handler", "cured"])
            .output();
        let frame: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        frame["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["waits_on"] == "io" && it["count"].as_u64() > Some(100))
    };
    assert!((0..TRIES).any(waits));
}

#[test]
#[ignore = "builds axum, and needs the right to read a child's memory and the sparktop binary of the same build"]
fn rust() {
    let _turn = MACHINE.lock();
    let program = rust_program("");
    // Neither runtime counts the future of `block_on`.
    count_and_damage(&program, 1..=1);
    assert_idle_connections_wait_for_sockets(&program);
    examine(&program, &RUST_FILES, |_| true);
}

#[test]
#[ignore = "builds axum, and needs the right to read a child's memory and the sparktop binary of the same build"]
fn rust_on_sparktop() {
    let _turn = MACHINE.lock();
    let program = rust_program("sparktop");
    count_and_damage(&program, 1..=1);
    assert_idle_connections_wait_for_sockets(&program);
    let is_swept = std::env::var_os("UNMODIFIED_BUILD").is_some();
    examine(&program, &["src/server.rs", "src/tasks.rs"], |case| {
        !case.starts_with("local") && (is_swept || OF_OUR_LEAVES.contains(&case))
    });
}

#[test]
#[ignore = "needs a C++ compiler, and the sparktop binary of the same build"]
fn c_and_cpp() {
    let _turn = MACHINE.lock();
    examine(&compiled("cc -O2 -g -pthread", "threads.c"), &["threads.c"], |_| true);
    examine(&compiled("c++ -std=c++17 -O2 -g -pthread", "threads.cc"), &["threads.cc"], |_| true);
}

#[test]
#[ignore = "needs Go, and the sparktop binary of the same build"]
fn stripped_go() {
    let _turn = MACHINE.lock();
    let program = compiled("go build -buildmode=pie -ldflags=-s", "goroutines.go");
    // Go does not count the runtime's own.
    count_and_damage(&program, 3..=8);
    examine(&program, &["goroutines.go"], |_| true);
}
