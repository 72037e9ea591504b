use sparktop_model::catalogue::Counter;
use sparktop_model::frame::OsState;
use sparktop_model::values::Counters;
use tempfile::TempDir;

use super::*;

/// A `/proc` with one process, 7, that has these files.
fn with(files: &[(&str, &[u8])]) -> (TempDir, ProcDir) {
    let root = tempfile::tempdir().unwrap();
    let process = ProcFs::at(root.path()).process(7);
    fs::create_dir(root.path().join("7")).unwrap();
    files.iter().for_each(|(file, bytes)| fs::write(process.path(file), bytes).unwrap());
    (root, process)
}

#[test]
fn no_name_can_pass_for_other_fields() {
    for name in [&b"plain"[..], b"", b"a) Z 1 (b", b"line\nbreak", b"\x1b[2J", b"\xe2\x82"] {
        let rest =
            format!(") S 1 7 7 0 -1 4194304 90 3 0 0 5 6 30 40 20 0 2 0 4242{}\n", " 0".repeat(30));
        let (_root, process) = with(&[("stat", &[b"7 (", name, rest.as_bytes()].concat())]);
        let expected = Stat {
            name: String::from_utf8_lossy(name).into(),
            state: Some(OsState::Sleeping),
            parent: 1,
            started_ticks: 4242,
            reaped_cpu_ns: 70 * 1_000_000_000 / rustix::param::clock_ticks_per_second(),
            threads: 2,
            rss_bytes: 0,
            is_of_kernel: false,
        };
        assert_eq!(process.stat().unwrap(), expected);
    }
}

#[test]
fn a_damaged_file_is_not_taken_for_an_ended_process() {
    let (root, process) = with(&[("stat", b"7 (cut) S 1")]);
    assert!(!is_gone(&process.stat().unwrap_err()));
    let proc = ProcFs::at(root.path());
    assert!(is_gone(&proc.process(8).stat().unwrap_err()));
    assert_eq!(proc.pids().unwrap(), [7]);
}

#[test]
fn empty_arguments_keep_their_places() {
    let (_root, process) = with(&[("cmdline", b"sh\0\0-c\0")]);
    assert_eq!(process.command_line().unwrap(), ["sh", "", "-c"]);
}

#[test]
fn counters_never_fall_and_those_that_the_kernel_lacks_are_absent() {
    let sched =
        b"se.nr_migrations   :  2\nnr_voluntary_switches  :  4\nnr_involuntary_switches : 9\n";
    let (_root, thread) = with(&[("schedstat", b"0 0 0\n"), ("sched", sched)]);
    let mut counters = Counters::from_iter([(Counter::OsMigrations, 3)]);
    thread.refresh_counters(&mut counters);
    let expected = [
        (Counter::OsMigrations, 3),
        (Counter::OsSwitchesVoluntary, 4),
        (Counter::OsSwitchesForced, 9),
    ];
    assert_eq!(counters, Counters::from_iter(expected));
}

/// The kernel cuts a name at 15 bytes, also inside a character.
#[cfg(target_os = "linux")]
#[test]
fn a_status_with_a_name_that_is_no_text_still_reads() {
    let own = fs::read(ProcFs::default().own().path("status")).unwrap();
    let rest = &own[own.iter().position(|&byte| byte == b'\n').unwrap()..];
    let (_root, process) = with(&[("status", &[b"Name:\t\xe2\x82", rest].concat())]);
    assert_eq!(process.status().unwrap().tgid.unsigned_abs(), std::process::id());
    // Rust's start-up code ignores SIGPIPE, and SIGKILL cannot be.
    assert_eq!([13, 9].map(|signal| process.ignores(signal)), [true, false]);
    let mut counters = Counters::default();
    process.refresh_counters(&mut counters);
    assert!(counters.get(Counter::OsSwitchesForced).is_some());
}
