//! `list`, `attach` and the picker, on other processes.

use std::io::Write;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::piped::{Ended, Piped, command};
use crate::running::frames;
use crate::terminal::{self, Terminal};
use crate::{IDLE, SUMMARY, send, wait_for_text};

fn start(folder: &Path, arguments: &str) -> Piped {
    Piped::start(command(arguments).env("SPARKTOP_DIR", folder))
}

fn run(folder: &Path, arguments: &str) -> Ended {
    start(folder, arguments).end()
}

/// A program named `bursty` that publishes in `folder`, and its pid.
fn program(folder: &Path) -> (Piped, u32) {
    let program = start(folder, &format!("{IDLE} --format json"));
    wait_for_text("\n", 1, || program.stdout.text());
    let pid = program.child.id();
    (program, pid)
}

fn in_terminal(folder: &Path, arguments: &str) -> Terminal {
    let mut command = terminal::command(arguments);
    command.env("SPARKTOP_DIR", folder);
    Terminal::start(command)
}

#[test]
fn list_shows_live_and_stopped_programs_and_clears_dead_ones() {
    let folder = tempdir().unwrap();
    let empty = run(folder.path(), "list");
    assert_eq!((empty.status, empty.stdout.as_str()), (Some(0), ""));
    assert!(empty.stderr.contains(&format!("looked in {}", folder.path().display())), "{empty:?}");

    let [(_live, live), (_stopped, stopped), (dead, _)] = [(); 3].map(|()| program(folder.path()));
    drop(dead);
    send(stopped, Signal::STOP);
    wait_for_text("(stopped)", 1, || {
        std::fs::read_to_string(format!("/proc/{stopped}/status")).unwrap()
    });
    let listed = frames(&run(folder.path(), "list --format json").stdout);
    let name_of = |pid: u32| listed.iter().find(|it| it["pid"] == pid).unwrap()["name"].as_str();
    assert_eq!((listed.len(), name_of(live), name_of(stopped)), (2, Some("bursty"), None));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);

    let refused = run(folder.path(), &format!("attach {stopped}"));
    assert!(refused.status == Some(1) && refused.stderr.contains("is stopped"), "{refused:?}");
}

#[test]
fn attach_takes_a_name_a_pid_or_an_id_and_lists_the_candidates() {
    let (folder, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let (_first, first) = program(folder.path());
    let attach = |folder: &Path, target: &str| {
        run(folder, &format!("attach {target} --duration 10ms --format json"))
    };
    let watched = |ended: Ended| frames(&ended.stdout).pop().unwrap_or_else(|| panic!("{ended:?}"));
    let by_name = watched(attach(folder.path(), "bursty"));
    assert!(by_name["last"] == true && by_name["process"]["rss_bytes"].as_u64() > Some(0));

    let (_second, second) = program(folder.path());
    let ambiguous = attach(folder.path(), "bursty");
    assert_eq!((ambiguous.status, ambiguous.stderr.lines().count()), (Some(1), 1));
    assert!([first, second].iter().all(|pid| ambiguous.stderr.contains(&format!("{pid}/bursty"))));
    assert!(attach(folder.path(), "nobody").stderr.contains("no program publishes as `nobody`"));

    for target in [format!("{first}/bursty"), by_name["source"]["id"].as_str().unwrap().to_owned()]
    {
        assert_eq!(watched(attach(folder.path(), &target))["source"]["pid"], first);
    }
    // A pid is found whatever its folder.
    assert_eq!(watched(attach(elsewhere.path(), &second.to_string()))["source"]["pid"], second);
}

#[test]
fn the_stream_ends_with_one_last_frame_whether_the_program_ends_or_is_killed() {
    for signal in [Signal::TERM, Signal::KILL] {
        let folder = tempdir().unwrap();
        let (_program, pid) = program(folder.path());
        let viewer = start(folder.path(), "attach bursty --interval 20ms --format json");
        wait_for_text("\"interval_ns\":20000000", 2, || viewer.stdout.text());
        send(pid, signal);
        let ended = viewer.end();
        let frames = frames(&ended.stdout);
        assert_eq!(frames.iter().position(|frame| frame["last"] == true), Some(frames.len() - 1));
        assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(0), 1));
        assert_eq!(ended.stderr.contains("no last frame"), signal == Signal::KILL, "{ended:?}");
    }
}

#[test]
fn old_numbers_never_pass_as_live() {
    for (signal, mark) in [(Signal::TERM, "ENDED"), (Signal::KILL, "GONE")] {
        let folder = tempdir().unwrap();
        let (_program, pid) = program(folder.path());
        let mut terminal = in_terminal(folder.path(), "attach bursty");
        terminal.wait_for("live");
        send(pid, Signal::STOP);
        terminal.wait_for("STOPPED, ");
        send(pid, Signal::CONT);
        terminal.wait_for("live 250ms");
        send(pid, signal);
        terminal.wait_for(&format!("{mark}, "));
        terminal.wait_for("s old");
        terminal.type_in("q");
        assert_eq!((terminal.end(), terminal.output().matches(SUMMARY).count()), (0, 1));
    }
}

#[test]
fn a_program_that_falls_silent_is_marked() {
    let folder = tempdir().unwrap();
    let (genuine, _) = program(folder.path());
    let frame = genuine.stdout.text().lines().next().unwrap().to_owned();
    drop(genuine);
    let listener = UnixListener::bind(folder.path().join("1-0000000a.sock")).unwrap();
    std::thread::spawn(move || {
        writeln!(listener.accept().unwrap().0, "{frame}").unwrap();
        // Later connections wait in the backlog, unanswered.
        std::mem::forget(listener);
    });
    in_terminal(folder.path(), "attach bursty").wait_for("NO DATA, ");
}

#[test]
fn a_program_that_ends_just_after_it_is_found_is_said_to_have_ended() {
    let folder = tempdir().unwrap();
    let frame = program(folder.path()).0.stdout.text().lines().next().unwrap().to_owned();
    let socket = folder.path().join("1-0000000a.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let viewer = start(folder.path(), "attach bursty");
    let mut stream = listener.accept().unwrap().0;
    std::fs::remove_file(socket).unwrap();
    writeln!(stream, "{frame}").unwrap();
    let ended = viewer.end();
    assert!(ended.status == Some(1) && ended.stderr.contains("`bursty` has ended"), "{ended:?}");
}

#[test]
fn the_last_frame_is_recorded_once_under_the_dashboard() {
    let folder = tempdir().unwrap();
    let ((_program, pid), file) = (program(folder.path()), folder.path().join("run.jsonl"));
    let mut terminal =
        in_terminal(folder.path(), &format!("attach bursty --record {}", file.display()));
    terminal.wait_for("live");
    send(pid, Signal::TERM);
    terminal.wait_for("ENDED");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
    assert_eq!(std::fs::read_to_string(file).unwrap().matches("\"last\":true").count(), 1);
}

#[test]
fn what_a_publisher_sends_stays_text_and_junk_is_named() {
    let folder = tempdir().unwrap();
    let (genuine, _) = program(folder.path());
    let frame =
        genuine.stdout.text().lines().next().unwrap().replace("\"bursty\"", r#""a\u001b[2Jb""#);
    drop(genuine);
    for (name, line) in [("1-0000000a.sock", frame), ("1-0000000b.sock", "hello".to_owned())] {
        let listener = UnixListener::bind(folder.path().join(name)).unwrap();
        std::thread::spawn(move || writeln!(listener.accept().unwrap().0, "{line}"));
    }
    let listed = run(folder.path(), "list");
    assert!(
        listed.stdout.contains(r"a\u{1b}[2Jb") && !listed.stdout.contains('\x1b'),
        "{listed:?}"
    );
    assert!(listed.stderr.contains("1-0000000b.sock: it sent what cannot be read"), "{listed:?}");
}
