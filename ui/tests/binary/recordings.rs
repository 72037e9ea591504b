//! `--record`, and the commands that read what it wrote.

use std::fs;

use crate::folder::{Folder, RECORDING};
use crate::terminal::Terminal;
use crate::{IDLE, SUMMARY, wait_for_text};

#[test]
fn a_report_is_what_the_run_itself_printed() {
    let folder = Folder::new();
    for file in ["new.jsonl", "new.zst"] {
        let live = folder.run(&format!("watch bursty --rounds 1 --format json --record {file}"), 0);
        let report = folder.run(&format!("report {file}"), 0);
        assert_eq!((report.stdout, report.stderr), (live.stderr, String::new()));
        assert!(
            live.stdout.ends_with(&folder.run(&format!("report {file} --format json"), 0).stdout)
        );
    }
    assert!(fs::read(folder.file("new.zst")).unwrap().starts_with(&[0x28, 0xb5]));
}

#[test]
fn a_file_is_replaced_only_when_asked() {
    let folder = Folder::new();
    let record = "watch bursty --rounds 1 --record old";
    assert!(folder.run(record, 1).stderr.starts_with("sparktop: old exists; add --overwrite"));
    folder.run("export old --to csv -o ./old --overwrite", 1);
    assert!(folder.run("report old", 0).stdout.starts_with("sparktop summary: mixed"));
    folder.run(&format!("{record} --overwrite"), 0);
    assert!(folder.run("report old", 0).stdout.starts_with("sparktop summary: bursty"));
}

#[test]
fn a_killed_run_leaves_a_readable_recording() {
    let folder = Folder::new();
    let running = folder.start(&format!("{IDLE} --record new.zst"));
    wait_for_text(SUMMARY, 1, || folder.start("report new.zst").end().stdout);
    drop(running);
    assert!(folder.run("report new.zst", 0).stderr.contains("cut off"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_recording_but_not_the_run() {
    let ended = Folder::new().run("watch bursty --rounds 1 --record /dev/full --overwrite", 1);
    assert!(ended.stderr.contains(SUMMARY) && ended.stderr.contains("cannot write /dev/full"));
}

#[test]
fn csv_has_a_row_for_the_total_and_for_each_processor() {
    let folder = Folder::new();
    folder.run("export old --to csv -o table", 0);
    let table = fs::read_to_string(folder.file("table")).unwrap();
    assert_eq!(table.lines().count(), 1 + 3 * RECORDING.lines().count());
    assert_eq!(
        folder.run("export - --to csv -o other", 1).stderr,
        "sparktop: stdin: it is empty\n"
    );
    assert!(!folder.file("other").exists());
}

#[test]
fn every_export_ends_quietly_when_its_reader_has_gone() {
    let folder = Folder::new();
    // The pipe is closed while it writes, and so before it could notice otherwise.
    fs::write(
        folder.file("long"),
        RECORDING.replace("\"last\":true", "\"last\":false").repeat(100),
    )
    .unwrap();
    for form in ["csv", "perfetto"] {
        let script = format!("\"$0\" export long --to {form} | head -c 1");
        let mut shell = std::process::Command::new("sh");
        let ended = shell
            .args(["-c", &script, crate::BINARY])
            .current_dir(folder.file(""))
            .output()
            .unwrap();
        assert!(!String::from_utf8_lossy(&ended.stderr).contains("cannot"), "{ended:?}");
    }
}

#[test]
fn a_replay_in_lines_gives_every_frame_and_then_the_summary() {
    let folder = Folder::new();
    let ended = folder.run("replay old --format json --speed 100", 0);
    assert_eq!(ended.stderr, folder.run("report old", 0).stdout);
    assert_eq!(ended.stdout.lines().count(), RECORDING.lines().count());
    // The header takes the place of the first frame, which ends no interval.
    assert_eq!(folder.run("replay old", 0).stdout.lines().count(), RECORDING.lines().count());
    folder.run("replay old --speed 0", 2);
}

#[test]
fn a_replay_plays_seeks_and_shows_every_tab() {
    let folder = Folder::new();
    let minute = |n: u64| {
        let ns = n * 60_000_000_000;
        format!(r#"{{"version":1,"source":{{}},"elapsed_ns":{ns},"process":{{"rss_bytes":{n}}}}}"#)
    };
    fs::write(folder.file("long"), (0..=300).map(minute).collect::<String>()).unwrap();
    let replay = |line| Terminal::watching(folder.terminal_command(line));

    let mut terminal = replay("replay - --speed 0.01 <long");
    terminal.wait_for("5:00:00");
    for (keys, wanted) in [
        ("$", "ENDED"),
        ("h", "· 4:59:00"),
        ("0l", "· 01:00"),
        (">", "· 16:00"),
        ("+", "PAUSED 0.1×"),
        ("\x1b[<0;71;23M", "· 5:00:00"),
        (" ", "replay 0.1×"),
    ] {
        terminal.type_in(keys);
        terminal.wait_for(wanted);
    }

    let mut terminal = replay("replay old --speed 100");
    terminal.wait_for("ENDED");
    for (keys, wanted) in [("3", "fib.rs"), ("24", "p99"), ("5", "heartbeat"), ("8?", "twentieth")]
    {
        terminal.type_in(keys);
        terminal.wait_for(wanted);
    }
    terminal.resize(3, 2);
    terminal.type_in("q");
    assert_eq!(terminal.end(), 0);
    assert!(terminal.output().contains(SUMMARY));
}
