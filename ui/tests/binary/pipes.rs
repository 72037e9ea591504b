//! Text and JSON, signals, and readers that leave or stall.

use std::io::{PipeWriter, Read, pipe};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::piped::{Ended, Piped, command, run};
use crate::running::frames;
use crate::{BINARY, ENDING_SIGNALS, IDLE, SUMMARY, send, wait_for_text};

fn idle_json() -> Piped {
    let running = Piped::start(&mut command(&format!("{IDLE} --format json")));
    wait_for_text("\n", 1, || running.stdout.text());
    running
}

fn closed_pipe() -> PipeWriter {
    pipe().unwrap().1
}

#[track_caller]
fn assert_ended_well(ended: &Ended, summaries: usize) {
    assert_eq!(
        (ended.status, ended.stderr.matches(SUMMARY).count()),
        (Some(0), summaries),
        "{ended:?}"
    );
    assert!(ended.stderr.starts_with(SUMMARY) && !ended.stderr.contains("sparktop: "), "{ended:?}");
}

#[track_caller]
fn assert_only_the_final_frame_is_last(ended: &Ended) {
    let frames = frames(&ended.stdout);
    assert_eq!(frames.iter().position(|frame| frame["last"] == true), Some(frames.len() - 1));
    assert!(frames.is_sorted_by(|one, next| one["seq"].as_u64() < next["seq"].as_u64()));
}

#[test]
fn the_end_of_a_workload_gives_the_last_frame_and_the_summary() {
    let arguments = "watch bursty -p 3 --rounds 2 --burst 7 --format json --interval 1h";
    let ended = Piped::start(command(arguments).env("SPARKTOP_SUMMARY", "1")).end();
    assert_ended_well(&ended, 1);
    assert_only_the_final_frame_is_last(&ended);
    let last = frames(&ended.stdout).pop().unwrap();
    assert_eq!(last["source"]["name"], "bursty");
    assert_eq!(last["total"]["tasks.completed"], 14);
    assert_eq!(last["processors"].as_array().unwrap().len(), 3);
    assert!(last["process"]["rss_bytes"].as_u64() > Some(0));
}

#[test]
fn a_duration_ends_the_run() {
    let ended = run(&format!("{IDLE} --format json --duration 0.2"));
    assert_ended_well(&ended, 1);
    assert_only_the_final_frame_is_last(&ended);
    assert!(frames(&ended.stdout).pop().unwrap()["elapsed_ns"].as_u64() >= Some(200_000_000));
}

#[test]
fn each_ending_signal_gives_the_last_frame_and_the_summary() {
    for signal in ENDING_SIGNALS {
        let running = idle_json();
        send(running.child.id(), signal);
        let ended = running.end();
        assert_ended_well(&ended, 1);
        assert_only_the_final_frame_is_last(&ended);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sighup_stays_ignored_as_under_nohup() {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("trap '' HUP; exec \"$0\" {IDLE}"), BINARY]).env_clear();
    shell.env("SPARKTOP_DIR", crate::NOWHERE);
    let running = Piped::start(shell.stdout(Stdio::piped()).stderr(Stdio::piped()));
    wait_for_text("runs/s", 1, || running.stdout.text());
    send(running.child.id(), Signal::HUP);
    wait_for_text("\n", running.stdout.text().lines().count() + 5, || running.stdout.text());
    send(running.child.id(), Signal::TERM);
    assert_ended_well(&running.end(), 1);
}

#[test]
fn sigusr1_dumps_once_and_the_program_goes_on() {
    let running = idle_json();
    for dumps in 1..=2 {
        send(running.child.id(), Signal::USR1);
        let dump = wait_for_text(SUMMARY, dumps, || running.stderr.text());
        assert!(dump.contains("MiB"), "{dump}");
    }
    wait_for_text("\n", running.stdout.text().lines().count() + 1, || running.stdout.text());
    send(running.child.id(), Signal::TERM);
    assert_ended_well(&running.end(), 3);
}

#[test]
fn text_is_the_default_with_a_column_under_each_title_and_a_header_now_and_then() {
    let running = Piped::start(command(&format!("{IDLE} --interval 5ms")).env("LANG", "C"));
    wait_for_text("runs/s", 2, || running.stdout.text());
    send(running.child.id(), Signal::INT);
    let ended = running.end();
    assert_ended_well(&ended, 1);
    assert!(ended.stdout.is_ascii() && ended.stderr.is_ascii(), "{ended:?}");
    let lines: Vec<Vec<&str>> =
        ended.stdout.lines().map(|it| it.split_whitespace().collect()).collect();
    assert!(lines.iter().all(|line| line.len() == lines[0].len()), "{}", ended.stdout);
    assert_eq!((lines[0][0], &lines[21]), ("time", &lines[0]));
}

#[test]
fn a_closed_pipe_ends_it_quietly_without_waiting_for_the_next_frame() {
    let (mut reader, writer) = pipe().unwrap();
    let running =
        Piped::start(command(&format!("{IDLE} --format json --interval 1h")).stdout(writer));
    reader.read_exact(&mut [0; 10]).unwrap();
    drop(reader);
    assert_ended_well(&running.end(), 1);
}

#[test]
fn closed_streams_cause_no_panic() {
    for (arguments, status) in [(IDLE, 0), ("workloads", 0), ("--help", 0), ("watch nothing", 2)] {
        let running = Piped::start(command(arguments).stdout(closed_pipe()).stderr(closed_pipe()));
        assert_eq!(running.end().status, Some(status), "{arguments}");
    }
}

#[test]
fn a_stalled_reader_does_not_keep_signals_from_being_answered() {
    let (mut reader, writer) = pipe().unwrap();
    // One frame of this many processors is more than a pipe holds.
    let running = Piped::start(command(&format!("{IDLE} --format json -p 256")).stdout(writer));
    reader.read_exact(&mut [0]).unwrap();
    send(running.child.id(), Signal::USR1);
    wait_for_text(SUMMARY, 1, || running.stderr.text());
    send(running.child.id(), Signal::TERM);
    assert_ended_well(&running.end(), 2);
}

#[test]
fn a_slow_reader_still_gets_the_last_frame() {
    let (mut reader, writer) = pipe().unwrap();
    let running =
        Piped::start(command("watch bursty --rounds 1 --format json -p 256").stdout(writer));
    wait_for_text(SUMMARY, 1, || running.stderr.text());
    let mut stdout = String::new();
    reader.read_to_string(&mut stdout).unwrap();
    assert_only_the_final_frame_is_last(&Ended { stdout, ..running.end() });
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let ended = Piped::start(command(IDLE).stdout(full)).end();
    assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(1), 1));
    assert!(ended.stderr.contains("sparktop: cannot write to stdout"), "{ended:?}");
}

#[test]
fn a_workload_that_fails_is_a_failure_after_the_summary() {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "ulimit -n 20; exec \"$0\" watch echo -p 2", BINARY]).env_clear();
    shell.env("SPARKTOP_DIR", crate::NOWHERE);
    let ended = Piped::start(shell.stdout(Stdio::null()).stderr(Stdio::piped())).end();
    assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(1), 1), "{ended:?}");
    assert!(ended.stderr.lines().last().unwrap().starts_with("sparktop: echo failed: "));
}
