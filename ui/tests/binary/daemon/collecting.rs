//! Finding and following programs, and what signals do.

use std::io::{self, Write};
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::{fs, thread};

use rustix::process::Signal;
use serde_json::Value;
use sparktop::Cluster;
use tempfile::tempdir;

use super::child::in_child;
use super::sandbox::shell;
use super::{DAEMON_SUMMARY, Daemon, program, within};
use crate::piped::{Piped, run};
use crate::{BINARY, ENDING_SIGNALS, SUMMARY, send, wait_for_text};

#[test]
fn it_follows_a_program_through_a_stop_a_kill_a_restart_and_an_end() {
    let (root, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let (_stranger, stranger) = program(elsewhere.path());
    let daemon = Daemon::within(root.path(), "--interval 50ms");
    assert_eq!(daemon.get("/healthz"), "ok\n");

    let (killed, first) = program(root.path());
    daemon.wait_for("tasks_runs_total", &[&first, "name=\"bursty\""], |it| it > 0.0);
    daemon.wait_for("process_resident_memory_bytes", &[&first], |it| it > 1e5);
    for (signal, state) in
        [(Signal::STOP, "silent"), (Signal::CONT, "live"), (Signal::KILL, "gone")]
    {
        send(killed.child.id(), signal);
        daemon.wait_for_state(&first, state);
    }
    let (restarted, second) = program(root.path());
    daemon.wait_for_state(&second, "live");
    send(restarted.child.id(), Signal::TERM);
    daemon.wait_for_state(&second, "ended");
    assert!(!daemon.get("/metrics").contains(&stranger));

    let log = daemon.end(Signal::TERM).stderr;
    assert!(log.contains("went away without a last frame; these numbers are"), "{log}");
    assert!(log.contains(&format!("{DAEMON_SUMMARY} sources 0 now, 2 in all")), "{log}");
}

#[test]
fn a_signal_dumps_every_source_as_of_now_and_every_ending_prints_one_summary() {
    let root = tempdir().unwrap();
    let _programs = [(); 2].map(|()| program(root.path()));
    for signal in ENDING_SIGNALS {
        let daemon = Daemon::within(root.path(), "--interval 1h");
        daemon.wait_for("daemon_sources", &[], |it| it == 2.0);
        let before = daemon.wait_for("daemon_frames_stored_total", &[], |it| it >= 2.0);
        send(daemon.process.child.id(), Signal::USR1);
        let dumped = wait_for_text(DAEMON_SUMMARY, 1, || daemon.log());
        assert_eq!(dumped.matches(SUMMARY).count(), 2);
        daemon.wait_for("daemon_frames_stored_total", &[], |it| it > before);

        let ended = daemon.end(signal);
        let counts = [SUMMARY, DAEMON_SUMMARY].map(|it| ended.stderr.matches(it).count());
        assert_eq!((ended.status, counts, ended.stdout.as_str()), (Some(0), [4, 2], ""));
    }
    let timed = Daemon::within(root.path(), "--duration 10ms").process.end();
    assert_eq!((timed.status, timed.stderr.matches(DAEMON_SUMMARY).count()), (Some(0), 1));
}

#[test]
fn a_stopped_program_holds_up_no_summary_and_its_numbers_are_marked_as_old() {
    let root = tempdir().unwrap();
    let (stopped, label) = program(root.path());
    let (daemon, pid) = (Daemon::within(root.path(), "--interval 1h"), stopped.child.id());
    daemon.wait_for_state(&label, "live");
    send(pid, Signal::STOP);
    wait_for_text("(stopped)", 1, || fs::read_to_string(format!("/proc/{pid}/status")).unwrap());
    let log = daemon.end(Signal::TERM).stderr;
    assert!(log.contains(&format!("(pid {pid}) does not answer; these numbers are")), "{log}");
}

#[test]
fn its_interval_is_its_own_and_its_help_has_only_what_it_takes() {
    let help = run("daemon --help").stdout;
    assert!(help.contains("[default: 2s]") && help.contains("--duration"), "{help}");
    assert!(!help.contains("--record") && !help.contains("--format"), "{help}");
}

#[test]
fn a_socket_that_sends_junk_is_named_and_harms_nobody() {
    let root = tempdir().unwrap();
    let (_program, label) = program(root.path());
    let daemon = Daemon::within(root.path(), "");
    daemon.wait_for_state(&label, "live");
    let junk = root.path().join("sockets/1-0000000a.sock");
    let listener = UnixListener::bind(&junk).unwrap();
    thread::spawn(move || listener.incoming().for_each(|it| drop(writeln!(it.unwrap(), "hello"))));
    wait_for_text("1-0000000a.sock: it sent what cannot be read", 1, || daemon.log());
    daemon.wait_for("daemon_refusals", &[], |it| it == 1.0);
    fs::remove_file(junk).unwrap();
    daemon.wait_for("daemon_refusals", &[], |it| it == 0.0);
    daemon.wait_for_state(&label, "live");
}

#[test]
fn past_its_limit_on_open_files_a_program_waits_for_its_turn() {
    let root = tempdir().unwrap();
    let mut programs = Vec::from_iter((0..9).map(|_| program(root.path())));
    let mut command = shell("ulimit -n 210 && exec \"$0\" daemon --listen 0 --store store");
    command.arg(BINARY).env("SPARKTOP_DIR", "sockets").current_dir(root.path());
    let daemon = Daemon::start(&mut command);
    daemon.wait_for("daemon_sources", &[], |it| it == 9.0);
    let (_late, label) = program(root.path());
    wait_for_text("`ulimit -n` allows for only 9 sources", 1, || daemon.log());
    assert!(!daemon.get("/metrics").contains(&label));
    // This one dies while it waits.
    let (unlucky, _) = program(root.path());
    daemon.wait_for("daemon_refusals", &[], |it| it == 2.0);
    drop(unlucky);
    daemon.wait_for("daemon_refusals", &[], |it| it == 1.0);
    programs.pop();
    daemon.wait_for_state(&label, "live");
    daemon.wait_for("daemon_refusals", &[], |it| it == 0.0);
}

#[test]
fn the_clusters_of_one_process_stay_apart_in_list_attach_and_the_daemon() {
    const CLUSTERS: [(&str, usize); 3] = [("api", 1), ("batch", 2), ("batch", 3)];

    let mut command = in_child(|| {
        let _clusters = CLUSTERS
            .map(|(name, size)| Cluster::builder().name(name).processors(size).build().unwrap());
        eprintln!("ready");
        io::stdin().lines().count();
    });
    let root = tempdir().unwrap();
    command.env("SPARKTOP_DIR", root.path().join("sockets"));
    let program =
        Piped::start(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()));
    wait_for_text("ready", 1, || program.stderr.text());
    let pid = program.child.id();
    let run = |arguments: &str| Piped::start(&mut within(root.path(), arguments)).end();
    let processors_of = |target: &str| {
        let frames = run(&format!("attach {target} --duration 1ms --format json")).stdout;
        let frame: Value = serde_json::from_str(frames.lines().last().unwrap()).unwrap();
        frame["processors"].as_array().unwrap().len()
    };
    assert_eq!(processors_of(&format!("{pid}/api")), 1);

    let (ambiguous, daemon) = (run(&format!("attach {pid}")), Daemon::within(root.path(), ""));
    assert!(ambiguous.status == Some(1) && ambiguous.stderr.contains(&format!("{pid}/api")));
    let listing = run("list --format json").stdout;
    let listed =
        Vec::from_iter(listing.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()));
    assert_eq!(listed.len(), CLUSTERS.len());
    for (name, size) in CLUSTERS {
        let row = listed.iter().find(|row| row["processors"] == size).unwrap();
        let id = row["id"].as_str().unwrap();
        assert!(row["name"] == name && row["pid"] == pid, "{row}");
        assert_eq!((processors_of(id), ambiguous.stderr.contains(id)), (size, name == "batch"));
        daemon.wait_for("processors", &[id, &format!("name=\"{name}\"")], |it| it == size as f64);
    }
}

#[test]
fn a_process_that_does_not_publish_is_collected_by_its_pid() {
    let root = tempdir().unwrap();
    let mut process = Piped::start(std::process::Command::new("sleep").arg("1000"));
    let daemon =
        Daemon::within(root.path(), &format!("--interval 20ms --pid {}", process.child.id()));
    let label = format!("pid=\"{}\"", process.child.id());
    daemon.wait_for("os_cpu_seconds_total", &[&label, "runtime=\"os\""], |it| it > 0.0);
    process.child.kill().unwrap();
    daemon.wait_for_state(&label, "ended");
}

#[test]
fn a_dump_and_the_end_sample_a_process_that_does_not_publish_anew() {
    let (root, process) = (tempdir().unwrap(), Piped::start(&mut shell("exec sleep 1000")));
    let daemon =
        Daemon::within(root.path(), &format!("--interval 1h --pid {}", process.child.id()));
    daemon.wait_for("daemon_frames_stored_total", &[], |it| it == 1.0);
    send(daemon.process.child.id(), Signal::USR1);
    daemon.wait_for("daemon_frames_stored_total", &[], |it| it == 2.0);
    let log = daemon.end(Signal::TERM).stderr;
    assert!(log.contains("frames 3 stored"), "{log}");
}
