//! Every sick program gets its finding from the real `sparktop`.
//!
//! A neighbour can hide a fault, so a program that misses runs again, alone, until it is found. A
//! neighbour can also make a cured program truly sick, so those are left to `scripts/findings.py`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");
const PATIENCE: Duration = Duration::from_secs(120);

/// Two programs that thrash keep the CPUs so busy that neither sleeps, however often both run again.
static CPUS: RwLock<()> = RwLock::new(());

#[test]
#[ignore = "needs Go, GHC, setsid, and the sparktop binary of the same build"]
fn every_sick_program_gets_its_finding() {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clinic");
    fs::create_dir_all(&built).unwrap();
    let build = |compiler, flags: &str, file| {
        let source = Path::new(SOURCES).join(file);
        output(Command::new(compiler).args(flags.split(' ')).arg(source).current_dir(&built));
    };
    build("go", "build -o clinic-go", "clinic.go");
    build("ghc", "-O -threaded -eventlog -rtsopts -outputdir . -o clinic-ghc", "Clinic.hs");
    // Unoptimised, a crumb of work costs as much as the wake for it, and nothing thrashes.
    build(env!("CARGO"), "build --release --locked --target-dir . --manifest-path", "Cargo.toml");

    let [rust, go, ghc] = ["release/clinic", "clinic-go", "clinic-ghc"].map(|it| built.join(it));
    thread::scope(|scope| {
        scope.spawn(|| {
            examine(&rust, &["sparktop"]);
            examine(&go, &[]);
        });
        examine(&rust, &["tokio"]);
        examine(&ghc, &[]);
    });
}

/// Waits for the finding of each sick program that this command lists.
fn examine(program: &Path, runtime: &[&str]) {
    let list = output(Command::new(program).args(runtime));
    let sick = Vec::from_iter(list.lines().filter(|it| it.split(' ').nth(1) == Some("sick")));
    assert!(!sick.is_empty(), "{program:?} lists only {list}");
    for line in sick {
        let kind = line.split(['.', ' ']).next().unwrap();
        let arguments = Vec::from_iter(runtime.iter().copied().chain(line.split(' ')));
        let shared = CPUS.read().unwrap_or_else(PoisonError::into_inner);
        if kinds_found(kind, program, &arguments).contains(kind) {
            continue;
        }
        drop(shared);
        let _alone = CPUS.write().unwrap_or_else(PoisonError::into_inner);
        let (deadline, mut found) = (Instant::now() + PATIENCE, BTreeSet::new());
        while !found.contains(kind) {
            assert!(Instant::now() < deadline, "{program:?} {arguments:?} got only {found:?}");
            found.extend(kinds_found(kind, program, &arguments));
        }
    }
}

/// Runs a program until a frame has the wanted kind of finding, or to its end.
fn kinds_found(wanted: &str, program: &Path, arguments: &[&str]) -> BTreeSet<String> {
    let folder = tempfile::tempdir().unwrap();
    let eventlog = folder.path().join("eventlog");
    // Linux shares the CPUs out by session, and this program should have a share of its own.
    let mut run = Command::new("setsid");
    run.arg(sparktop());
    run.args(["run", "--format", "json"]).env("SPARKTOP_DIR", folder.path().join("sockets"));
    if arguments.contains(&"+RTS") {
        // Only a saved eventlog has ready waits.
        run.arg("--trace").arg(&eventlog);
    }
    run.arg("--").arg(program).args(arguments).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut run = run.spawn().unwrap();

    let mut found = BTreeSet::new();
    let mut has_wanted = |frame: &str| {
        let frame: Value = serde_json::from_str(frame).unwrap();
        let findings = frame["findings"].as_array().into_iter().flatten();
        found.extend(findings.map(|it| it["kind"].as_str().unwrap().to_owned()));
        found.contains(wanted)
    };
    let mut frames = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    let is_found_live = frames.any(|frame| has_wanted(&frame));
    if is_found_live {
        kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    }
    frames.for_each(drop);
    let status = run.wait().unwrap();
    assert!(is_found_live || status.success(), "{program:?} {arguments:?}: {status}");

    if !is_found_live && eventlog.exists() {
        let report =
            output(Command::new(sparktop()).args(["report", "--format", "json"]).arg(&eventlog));
        report.lines().any(has_wanted);
    }
    found
}

fn sparktop() -> PathBuf {
    let binary = Path::new(env!("CARGO_BIN_EXE_clinic")).with_file_name("sparktop");
    assert!(binary.exists(), "{binary:?} is missing; test the whole workspace");
    binary
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
