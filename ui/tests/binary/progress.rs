//! The line that long work shows. A named pipe makes the work last for as long as a test likes.

use std::fs;
use std::process::Command;

use crate::folder::{Folder, RECORDING, TRACE};
use crate::terminal::Terminal;
use crate::{SUMMARY, eventually};

/// It also holds the pipe `slow`.
fn folder() -> Folder {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.file("slow")).status().unwrap().success());
    folder
}

fn start(folder: &Folder, line: &str) -> Terminal {
    Terminal::start(folder.terminal_command(line))
}

fn feed(folder: &Folder, bytes: &[u8]) {
    fs::write(folder.file("slow"), bytes).unwrap();
}

#[test]
fn long_work_is_named_and_leaves_nothing_behind() {
    for (line, bytes, result) in [
        ("report slow", RECORDING.as_bytes(), SUMMARY),
        ("diff old slow", RECORDING.as_bytes(), "wall time"),
        ("export slow --to csv -o new", RECORDING.as_bytes(), ""),
        ("replay slow --format text", TRACE, SUMMARY),
        ("simulate slow -p 2", TRACE, ""),
    ] {
        let folder = folder();
        let mut terminal = start(&folder, line);
        terminal.resize(200, 400);
        terminal.wait_for("reading slow");
        feed(&folder, bytes);
        assert_eq!(terminal.end(), 0, "{line}: {}", terminal.output());
        let screen = terminal.screen().contents();
        assert!(screen.contains(result) && !screen.contains("reading slow"), "{line}: {screen}");
    }
}

#[test]
fn a_file_gets_a_bar_which_ctrl_c_removes() {
    // The export waits for a reader of its output, with all of the small input read.
    let folder = folder();
    let mut terminal = start(&folder, "export old --to csv -o slow --overwrite --ascii");
    terminal.wait_for("#################### 100%");
    terminal.type_in("\x03");
    assert_eq!(terminal.end(), 1);
    assert_eq!(terminal.screen().contents().trim(), "sparktop: stopped before the end");
}

#[test]
fn a_redirected_stderr_gets_none() {
    let (quiet, clock) = (folder(), folder());
    let mut terminal = start(&quiet, "report slow 2>errors");
    eventually(|| fs::metadata(quiet.file("errors")).map_err(|why| why.to_string()));
    start(&clock, "report slow").wait_for("1s reading slow");
    feed(&quiet, RECORDING.as_bytes());
    assert_eq!(terminal.end(), 0);
    assert_eq!(fs::read(quiet.file("errors")).unwrap(), b"");
    assert!(terminal.output().starts_with(SUMMARY));
}
