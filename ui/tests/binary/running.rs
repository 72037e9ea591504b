//! `run`, with this test binary as the user's program.

use std::io::{Read, Write};
use std::process::{self, Command, Stdio};
use std::{env, fs, io, thread};

use rustix::process::Signal;
use serde_json::Value;
use sparktop::Cluster;
use tempfile::tempdir;

use crate::piped::{Ended, Piped, command};
use crate::terminal::{self, Terminal};
use crate::{SUMMARY, eventually, send, wait_for_text};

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

pub fn ready_pid(text: &str) -> u32 {
    text.split("ready as ").nth(1).unwrap().split('.').next().unwrap().parse().unwrap()
}

fn wait_until_ended(pid: u32) {
    eventually(|| match fs::read_to_string(format!("/proc/{pid}/status")) {
        Ok(status) if !status.contains("(zombie)") => Err(status),
        _ => Ok(()),
    });
}

pub fn under_run(options: &str, script: &str) -> Command {
    let mut command = command(&format!("run {options} -- /bin/sh -c"));
    command.arg(script);
    command
}

fn run(options: &str, script: &str) -> Ended {
    Piped::start(&mut under_run(options, script)).end()
}

fn in_terminal(options: &str, script: &str) -> Terminal {
    let mut command = terminal::command(&format!("run {options} -- /bin/sh -c \"$SCRIPT\""));
    command.env("SCRIPT", script);
    Terminal::start(command)
}

/// The name and the completed tasks in each cluster's last frame.
fn endings(frames: &str) -> Vec<(String, u64)> {
    let frames = frames.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let last = frames.filter(|it| it["last"] == true && it["source"]["runtime"] == "sparktop");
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
fn signals_are_passed_on_and_the_program_decides_what_they_mean() {
    let script = "for s in HUP INT QUIT USR2; do trap \"echo got $s\" $s; done; trap 'exit 9' TERM
                  echo ready; while :; do sleep 0.02; done";
    let running = Piped::start(&mut under_run("", script));
    wait_for_text("ready", 1, || running.stdout.text());
    for (signal, name) in
        [(Signal::HUP, "HUP"), (Signal::INT, "INT"), (Signal::QUIT, "QUIT"), (Signal::USR2, "USR2")]
    {
        send(running.child.id(), signal);
        wait_for_text(&format!("got {name}"), 1, || running.stdout.text());
    }
    send(running.child.id(), Signal::TERM);
    let ended = running.end();
    assert_eq!((ended.status, ended.stdout.matches("got").count()), (Some(9), 4));
}

#[test]
fn a_signal_that_kills_a_wrapper_reaches_the_program_and_the_summary_is_fresh() {
    let program = program(|| park_with(cluster("parked", 5)));
    let script = format!("{program}; true");
    let running = Piped::start(&mut under_run("--format json --interval 1h", &script));
    let pid = ready_pid(&wait_for_text("ready as", 1, || running.stderr.text()));
    wait_for_text("\"parked\"", 1, || running.stdout.text());
    send(running.child.id(), Signal::USR1);
    wait_for_text(SUMMARY, 1, || running.stderr.text());
    send(running.child.id(), Signal::TERM);
    let ended = running.end();
    assert_eq!((ended.status, endings(&ended.stdout)), (Some(143), vec![("parked".to_owned(), 5)]));
    assert!(ended.stderr.contains("sent no last frame"), "{ended:?}");
    wait_until_ended(pid);
}

#[test]
fn the_end_of_the_duration_ends_the_program_and_is_no_failure() {
    assert_eq!(run("--duration 50ms", "exec sleep 1000").status, Some(0));
}

#[test]
fn the_program_outlives_a_killed_viewer() {
    let program = program(|| {
        let cluster = cluster("survivor", 1);
        println!("ready");
        io::stdin().read_line(&mut String::new()).unwrap();
        println!("completed {:?}", cluster.shutdown().get("tasks.completed"));
    });
    let folder = tempdir().unwrap();
    let mut command = under_run("--interval 10ms", &program);
    let mut running = Piped::start(command.stdin(Stdio::piped()).env("TMPDIR", folder.path()));
    wait_for_text("ready", 1, || running.stdout.text());
    running.child.kill().unwrap();
    // Waiting closes its stdin.
    running.child.wait().unwrap();
    wait_for_text("completed Some(1)", 1, || running.stdout.text());
}

#[test]
fn ctrl_c_on_a_plain_terminal_reaches_the_program_once() {
    let program = program(|| {
        use signal_hook::consts::{SIGINT, SIGTERM};

        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).unwrap();
        println!("ready");
        signals.forever().take_while(|&signal| signal == SIGINT).for_each(|_| println!("got INT"));
    });
    let mut terminal = in_terminal("--format text --interval 1h", &format!("exec {program}"));
    terminal.wait_for("ready");
    terminal.type_in("\x03");
    terminal.wait_for("got INT");
    // This is passed on after the other would have been.
    terminal.signal(Signal::TERM);
    assert_eq!((terminal.end(), terminal.output().matches("got INT").count()), (0, 1));
}

#[test]
fn the_dashboard_shows_the_output_and_the_end_and_prints_the_output_afterwards() {
    let program = program(|| {
        let _cluster = cluster("talker", 1);
        (1..=50).for_each(|line| println!("line {line};"));
        eprintln!("\x1b[31mon stderr\x1b[0m");
        process::exit(3);
    });
    let mut terminal = in_terminal("", &program);
    for text in ["ENDED", "exited with status 3", "on stderr", "sparktop talker"] {
        terminal.wait_for(text);
    }
    terminal.type_in("o");
    terminal.wait_for("line 40;");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 3);
    terminal.wait_until_restored();
    let output = terminal.output();
    let afterwards = output.rsplit("\x1b[?1049l").next().unwrap();
    assert!((1..=50).all(|line| afterwards.contains(&format!("line {line};\r\n"))), "{afterwards}");
    assert!(afterwards.contains("\x1b[31mon stderr") && afterwards.matches(SUMMARY).count() == 1);
}

#[test]
fn output_too_long_to_print_is_kept_whole_in_a_file() {
    let folder = tempdir().unwrap();
    let mut command = terminal::command("run -- seq 300000");
    command.env("TMPDIR", folder.path());
    command.env("PATH", env::var_os("PATH").unwrap());
    let mut terminal = Terminal::start(command);
    terminal.wait_for("exited with status 0");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(terminal.output().contains(&format!("all of it is in {}", file.display())));
    let expected = String::from_iter((1..=300_000).map(|line| format!("{line}\n")));
    assert!(fs::read_to_string(file).unwrap() == expected);
}

#[test]
fn n_turns_to_the_next_cluster_and_q_ends_the_program_behind_a_wrapper() {
    let program = program(|| park_with([cluster("first", 1), cluster("second", 1)]));
    let mut terminal = in_terminal("", &format!("{program}; true"));
    terminal.wait_for("several clusters");
    let was_first = terminal.screen().contents().contains("sparktop first");
    terminal.type_in("n");
    terminal.wait_for(if was_first { "sparktop second" } else { "sparktop first" });
    let pid = ready_pid(&terminal.wait_for("ready as"));
    terminal.type_in("q");
    assert_eq!((terminal.end(), terminal.output().matches(SUMMARY).count()), (0, 2));
    wait_until_ended(pid);
}

#[test]
fn the_program_gets_no_keys_under_the_dashboard() {
    in_terminal("", "read line </dev/tty || echo refused").wait_for("refused");
}

#[test]
fn a_program_left_in_the_background_is_watched_until_q_ends_it() {
    let program = program(|| park_with(cluster("orphan", 1)));
    let mut terminal = in_terminal("", &format!("trap '' HUP; ({program} &); exit 4"));
    terminal.wait_for("exited with status 4");
    let pid = ready_pid(&terminal.wait_for("ready as"));
    terminal.wait_for("live");
    // A shell starts it with SIGINT ignored.
    terminal.type_in("qq");
    assert_eq!(terminal.end(), 4);
    wait_until_ended(pid);
}

#[test]
fn a_program_that_ends_slowly_behind_a_dead_wrapper_is_waited_for() {
    let program = program(|| {
        let mut signals = signal_hook::iterator::Signals::new([Signal::TERM.as_raw()]).unwrap();
        let _cluster = cluster("draining", 2);
        println!("ready");
        signals.forever().next();
        println!("draining");
        io::stdin().read_line(&mut String::new()).unwrap();
    });
    let mut command = under_run("--format json --interval 10ms", &format!("{program}; true"));
    let mut running = Piped::start(command.stdin(Stdio::piped()));
    wait_for_text("ready", 1, || running.stderr.text());
    send(running.child.id(), Signal::TERM);
    wait_for_text("draining", 1, || running.stderr.text());
    let frames = running.stdout.text().lines().count();
    wait_for_text("\n", frames + 5, || running.stdout.text());
    drop(running.child.stdin.take());
    let ended = running.end();
    assert!(ended.status == Some(143) && !ended.stderr.contains("no last frame"), "{ended:?}");
}

#[test]
fn a_second_q_insists() {
    let mut terminal = in_terminal("", "trap '' INT; echo ready; while :; do sleep 0.02; done");
    terminal.wait_for("ready");
    terminal.type_in("q");
    terminal.wait_for("sent SIGINT");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
}
