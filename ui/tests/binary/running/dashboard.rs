//! `run` under the dashboard.

use std::path::Path;
use std::{env, fs, process};

use rustix::process::Signal;
use tempfile::tempdir;

use super::{cluster, in_terminal, park_with, program, ready_pid, wait_until_ended};
use crate::terminal::{self, Terminal};
use crate::{SUMMARY, eventually, wait_for_text};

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
    let pid = ready_pid(|| terminal.screen().contents());
    terminal.type_in("q");
    terminal.wait_for("The program still runs");
    terminal.type_in("e");
    assert_eq!((terminal.end(), terminal.output().matches(SUMMARY).count()), (130, 2));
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
    let pid = ready_pid(|| terminal.screen().contents());
    terminal.wait_for("live");
    // A shell starts it with SIGINT ignored.
    terminal.type_in("qeq");
    assert_eq!(terminal.end(), 4);
    wait_until_ended(pid);
}

#[test]
fn a_second_q_insists() {
    let mut terminal = in_terminal("", "trap '' INT; echo ready; while :; do sleep 0.02; done");
    terminal.wait_for("ready");
    terminal.type_in("\x03");
    terminal.wait_for("sent SIGINT");
    terminal.type_in("q");
    assert_eq!(terminal.end(), 143);
}

/// A script that goes on once the file `go` is in the folder, writes far more than a terminal holds,
/// and makes the file `finished`.
fn gated(folder: &Path) -> Terminal {
    let script = "trap '' HUP; cd $TMPDIR; echo ready; until [ -e go ]; do sleep 0.02; done; seq 50000; : >finished; exit 5";
    let mut command = terminal::command("run -- /bin/sh -c \"$SCRIPT\"");
    command.env("SCRIPT", script);
    command.env("TMPDIR", folder);
    let terminal = Terminal::start(command);
    terminal.wait_for("ready");
    terminal
}

fn spooled(folder: &Path) -> String {
    let mut files = Vec::from_iter(folder.read_dir().unwrap().flatten().map(|it| it.path()));
    files.retain(|it| it.to_string_lossy().contains("sparktop-output-"));
    files.sort();
    files.iter().map(|it| fs::read_to_string(it).unwrap()).collect()
}

#[test]
fn leaving_to_wait_lets_the_job_finish_and_gives_its_output_and_status() {
    let folder = tempdir().unwrap();
    let mut terminal = gated(folder.path());
    terminal.type_in("q");
    terminal.wait_for("The program still runs");
    terminal.type_in("w");
    terminal.wait_until_restored();
    terminal.wait_for("ready");
    fs::write(folder.path().join("go"), "").unwrap();
    assert_eq!(terminal.end(), 5);
    assert!(
        terminal.output().contains("\n49999\r\n50000\r\n") && terminal.output().contains(SUMMARY)
    );
    eventually(|| Some(()).filter(|()| spooled(folder.path()).is_empty()).ok_or("a spool".into()));
}

#[test]
fn the_job_finishes_and_its_output_is_in_a_file_whatever_becomes_of_sparktop() {
    for signal in [Signal::STOP, Signal::KILL] {
        let folder = tempdir().unwrap();
        let terminal = gated(folder.path());
        terminal.signal(signal);
        fs::write(folder.path().join("go"), "").unwrap();
        eventually(|| folder.path().join("finished").metadata().map_err(|it| it.to_string()));
        let expected = String::from_iter(
            ["ready\n".into()].into_iter().chain((1..=50_000).map(|it| format!("{it}\n"))),
        );
        wait_for_text(&expected, 1, || spooled(folder.path()));
    }
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn output_never_fills_the_disk_and_its_loss_is_told() {
    let (folder, mut command) = (tempdir().unwrap(), portable_pty::CommandBuilder::new("unshare"));
    let script = r#"mount -t tmpfs -o size=4m none "$TMPDIR" && "$0" run -- seq 2000000
        echo "free: $(stat -f -c %a "$TMPDIR") ends: $(cat "$TMPDIR"/sparktop-output-* | tail -1).""#;
    command.args(["--mount", "sh", "-c", script, crate::BINARY]);
    command.env("TMPDIR", folder.path());
    command.env("TERM", "xterm");
    let mut terminal = Terminal::start(command);
    terminal.wait_for("exited with status 0");
    terminal.type_in("q");
    terminal.end();
    let output = terminal.output();
    let (before, facts) = output.rsplit_once("free: ").unwrap();
    assert!(before.contains("were dropped to leave 410KiB of the disk free"), "{facts}");
    let free_pages = facts.split(' ').next().unwrap().parse::<u32>().unwrap();
    assert!((90..200).contains(&free_pages) && facts.contains("ends: 2000000."), "{facts}");
}
