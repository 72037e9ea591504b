//! `run`, with this test binary as the user's program.

mod dashboard;
mod signals;

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, fs, io, thread};

use serde_json::Value;
use sparktop::Cluster;
use tempfile::tempdir;

use crate::piped::{self, Ended, Piped};
use crate::terminal::{self, Terminal};
use crate::{SUMMARY, eventually, wait_for_text};

/// In the test's process this gives a shell command that runs `program`. There it runs it.
pub fn program(program: impl FnOnce()) -> String {
    if env::var_os("IS_PROGRAM").is_some() {
        program();
        process::exit(0);
    }
    let (binary, test) = (env::current_exe().unwrap(), thread::current());
    format!(
        "env IS_PROGRAM=1 '{}' --exact {} --nocapture --include-ignored",
        binary.display(),
        test.name().unwrap()
    )
}

/// A cluster that has completed so many tasks.
fn cluster(name: &str, tasks: usize) -> Cluster {
    let cluster = Cluster::builder().name(name).processors(1).build().unwrap();
    (0..tasks).for_each(|_| cluster.block_on(cluster.spawn(async {})).unwrap());
    cluster
}

fn park_with(_clusters: impl Sized) {
    println!("ready as {}.", process::id());
    loop {
        thread::park();
    }
}

/// Waits for the whole of `ready as PID.`
#[track_caller]
pub fn ready_pid(read: impl Fn() -> String) -> u32 {
    let pid = |text: &str| text.split_once("ready as ")?.1.split_once('.')?.0.parse().ok();
    eventually(|| {
        let text = read();
        pid(&text).ok_or(text)
    })
}

/// Those whose line has ended.
pub fn frames(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn frames_of(runtime: &str, text: &str) -> Vec<Value> {
    frames(text).into_iter().filter(|it| it["source"]["runtime"] == runtime).collect()
}

fn wait_until_ended(pid: u32) {
    eventually(|| match fs::read_to_string(format!("/proc/{pid}/status")) {
        Ok(status) if !status.contains("(zombie)") => Err(status),
        _ => Ok(()),
    });
}

/// A run clears up after killed ones, so its temporary files stay out of the machine's `/tmp`.
pub fn command(arguments: &str) -> Command {
    let mut command = piped::command(arguments);
    command.env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn under_run(options: &str, script: &str) -> Command {
    let mut command = command(&format!("run {options} -- /bin/sh -c"));
    command.arg(script);
    command
}

fn run(options: &str, script: &str) -> Ended {
    Piped::start(&mut under_run(options, script)).end()
}

pub fn in_terminal(options: &str, script: &str) -> Terminal {
    let mut command = terminal::command(&format!("run {options} -- /bin/sh -c \"$SCRIPT\""));
    command.env("SCRIPT", script);
    command.env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
    Terminal::start(command)
}

/// The name and the completed tasks in each cluster's last frame.
fn endings(frames: &str) -> Vec<(String, u64)> {
    let last = frames_of("sparktop", frames).into_iter().filter(|it| it["last"] == true);
    let mut endings = Vec::from_iter(last.map(|frame| {
        let name = frame["source"]["name"].as_str().unwrap().to_owned();
        (name, frame["total"]["tasks.completed"].as_u64().unwrap())
    }));
    endings.sort();
    endings
}

#[test]
fn the_shortest_life_is_caught_with_its_last_frame_however_it_ends() {
    let program = program(|| {
        let cluster = cluster("brief", 3);
        if env::var_os("EXITS").is_some() {
            process::exit(7);
        }
        drop(cluster);
    });
    for _ in 0..10 {
        for (prefix, status) in [("exec", 0), ("EXITS=1 SPARKTOP_PUBLISH=0", 7)] {
            let ended = run("--format json --interval 1h", &format!("{prefix} {program}"));
            assert_eq!(endings(&ended.stdout), [("brief".to_owned(), 3)], "{ended:?}");
            assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(status), 1));
            assert!(!ended.stderr.contains("no last frame"), "{ended:?}");
        }
    }
}

#[test]
fn every_cluster_behind_a_wrapper_is_recorded_and_summed_up() {
    let program = program(|| {
        let _both = [cluster("a", 1), cluster("b", 2)];
        let _hidden = Cluster::builder().name("hidden").publish(false).build().unwrap();
    });
    let folder = tempdir().unwrap();
    let file = folder.path().join("run.jsonl");
    let mut command =
        under_run(&format!("--record {}", file.display()), &format!("{program}; {program}; true"));
    let ended = Piped::start(command.env("TMPDIR", folder.path())).end();
    let expected = [("a", 1), ("a", 1), ("b", 2), ("b", 2)].map(|(name, n)| (name.to_owned(), n));
    assert_eq!(endings(&fs::read_to_string(&file).unwrap()), expected);
    assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(0), 4));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "the socket's folder is removed");
}

#[test]
fn a_program_with_many_clusters_gets_the_last_summaries_and_all_the_frames() {
    let program = program(|| (0..40).for_each(|_| drop(cluster("one", 1))));
    let ended = run("--format json", &program);
    assert_eq!((endings(&ended.stdout).len(), ended.stderr.matches(SUMMARY).count()), (40, 16));
    assert!(ended.stderr.contains("24 earlier clusters"), "{}", ended.stderr);
}

#[test]
fn the_program_keeps_stdin_and_stdout_unless_json_takes_stdout() {
    let program = program(|| {
        let _cluster = cluster("echo", 1);
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input).unwrap();
        io::stdout().write_all(&input).unwrap();
    });
    for format in ["text", "json"] {
        let mut command = under_run(&format!("--format {format}"), &program);
        let mut running = Piped::start(command.stdin(Stdio::piped()));
        running.child.stdin.take().unwrap().write_all(b"the program's own\n").unwrap();
        let Ended { stdout, stderr, .. } = running.end();
        if format == "text" {
            assert!(stdout.ends_with("the program's own\n") && !stdout.contains("runs/s"));
            assert!(stderr.contains("runs/s") && stderr.contains(SUMMARY), "{stderr}");
        } else {
            assert!(endings(&stdout).len() == 1 && stderr.contains("the program's own\n"));
        }
    }
}

#[test]
fn the_exit_status_is_the_program_s() {
    for (script, status) in [("exit 0", 0), ("exit 42", 42), ("kill -SEGV $$", 139)] {
        let ended = run("", script);
        assert_eq!(ended.status, Some(status), "{ended:?}");
        assert_eq!(ended.stderr.contains("killed by SIGSEGV"), status == 139);
    }
}

#[test]
fn nothing_is_started_that_cannot_be_recorded_and_nothing_is_left_of_a_failed_start() {
    let folder = tempdir().unwrap();
    let [file, witness] = ["run.jsonl", "ran"].map(|name| folder.path().join(name));
    let mut missing = command(&format!("run --record {} -- /no/such/program", file.display()));
    let ended = Piped::start(missing.env("TMPDIR", folder.path())).end();
    assert!(ended.status == Some(1) && ended.stderr.contains("cannot start `/no/such/program`"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    fs::write(&file, "precious").unwrap();
    let ended = run(&format!("--record {}", file.display()), &format!(": >{}", witness.display()));
    assert_eq!((ended.status, witness.exists()), (Some(1), false));
}

#[test]
fn an_old_file_is_replaced_only_by_a_new_one_which_is_private_and_lacks_the_arguments() {
    use std::os::unix::fs::PermissionsExt;

    let program = program(|| drop(cluster("traced", 1)));
    let folder = tempdir().unwrap();
    let files = ["frames", "trace"].map(|name| folder.path().join(name));
    files.iter().for_each(|file| fs::write(file, "precious").unwrap());
    let options =
        format!("--overwrite --record {} --trace {}", files[0].display(), files[1].display());
    let contents =
        || files.clone().map(|it| String::from_utf8_lossy(&fs::read(it).unwrap()).into_owned());
    assert_eq!(
        Piped::start(&mut command(&format!("run {options} -- ./typo"))).end().status,
        Some(1)
    );
    assert_eq!(contents(), ["precious"; 2]);
    assert!(run(&options, "true").stderr.contains("wrote no trace") && contents()[1] == "precious");

    assert_eq!(run(&options, &format!("{program} --skip hunter2")).status, Some(0));
    assert!(contents().iter().all(|it| it.contains("traced") && !it.contains("hunter2")));
    assert_eq!(
        files.clone().map(|it| it.metadata().unwrap().permissions().mode() & 0o777),
        [0o600; 2]
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_run_removes_the_folder_of_a_killed_run_and_no_other() {
    let (folder, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let start = |place: &Path| {
        let mut command = under_run("", "echo ${SPARKTOP_CONNECT%/*}; exec cat");
        let running = Piped::start(command.env("TMPDIR", place).stdin(Stdio::piped()));
        let own = PathBuf::from(wait_for_text("\n", 1, || running.stdout.text()).trim_end());
        (running, own)
    };
    let [(_alive, live), (killed, dead), (also_killed, linked)] =
        [&folder, &folder, &elsewhere].map(|it| start(it.path()));
    drop((killed, also_killed));
    symlink(&linked, folder.path().join("sparktop-run-link")).unwrap();
    let unclaimed = folder.path().join("sparktop-run-young");
    fs::create_dir(&unclaimed).unwrap();
    ["socket", "lock"].iter().for_each(|name| fs::write(unclaimed.join(name), "").unwrap());
    assert!(dead.exists());

    Piped::start(under_run("", "true").env("TMPDIR", folder.path())).end();
    assert!(!dead.exists());
    assert_eq!([live, linked, unclaimed].map(|it| it.join("socket").exists()), [true; 3]);
}
