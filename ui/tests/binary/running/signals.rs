//! Signals under `run`, and how the program is ended.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Signal, kill_process_group};
use tempfile::tempdir;

use super::{
    cluster, endings, in_terminal, park_with, program, ready_pid, run, under_run, wait_until_ended,
};
use crate::piped::Piped;
use crate::{SUMMARY, pid, send, wait_for_text};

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
    let pid = ready_pid(|| running.stderr.text());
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
    let ended = run("--duration 50ms", "exec sleep 1000");
    assert!(
        ended.status == Some(0) && ended.stderr.contains("ended the program with SIGINT"),
        "{ended:?}"
    );
}

#[test]
fn the_program_runs_on_when_our_output_is_closed_or_fails_and_its_status_is_ours() {
    let (reader, closed) = io::pipe().unwrap();
    drop(reader);
    for output in [Stdio::from(closed), std::fs::File::create("/dev/full").unwrap().into()] {
        let folder = tempdir().unwrap();
        let file = folder.path().join("frames");
        let mut command = under_run(
            &format!("--format json --interval 10ms --record {}", file.display()),
            "read line; exit 6",
        );
        let mut running = Piped::start(command.stdin(Stdio::piped()).stdout(output));
        wait_for_text("\n", 10, || std::fs::read_to_string(&file).unwrap_or_default());
        drop(running.child.stdin.take());
        assert_eq!(running.end().status, Some(6));
    }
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
fn a_kill_of_the_whole_group_reaches_the_program_once_and_one_of_sparktop_still_does() {
    let program = program(|| {
        use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR2};

        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGUSR2, SIGTERM]).unwrap();
        println!("ready");
        signals.forever().take_while(|&signal| signal != SIGTERM).for_each(|_| println!("got"));
    });
    let running = Piped::start(under_run("", &format!("exec {program}")).process_group(0));
    let (id, got) = (running.child.id(), |n| wait_for_text("got\n", n, || running.stdout.text()));
    wait_for_text("ready", 1, || running.stdout.text());
    for round in 0..10 {
        // Signals are dealt with in turn, so this one shows that the group's has been.
        send(id, Signal::USR2);
        got(2 * round + 1);
        kill_process_group(pid(id), Signal::INT).unwrap();
        got(2 * round + 2);
    }
    send(id, Signal::USR2);
    got(21);
    send(id, Signal::INT);
    got(22);
    send(id, Signal::TERM);
    assert_eq!(running.end().stdout.matches("got\n").count(), 22);
}
