//! Traces that cannot be whole. The program goes on, the loss is counted, and the file is valid.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::process::{Resource, Rlimit, setrlimit};
use tempfile::tempdir;

use crate::busy_tasks;
use crate::child::{in_child, stderr_of};
use crate::common::*;
use crate::log::Log;

/// Prints the last frame.
fn overfill() {
    let cluster = builder(2).build().unwrap();
    busy_tasks(&cluster, 20_000);
    eprintln!("{}", json(&cluster.shutdown()));
}

#[track_caller]
fn assert_cut_short(file: &Path, last_frame: &str, most_bytes: u64, cause: &str) {
    let (log, last) =
        (Log::read(file), serde_json::from_str::<serde_json::Value>(last_frame).unwrap());
    log.validate();
    assert!(log.has_end && log.count(1) > 100 && file.metadata().unwrap().len() <= most_bytes);
    assert!(log.dropped() > 0 && last["total"]["trace.dropped"] == log.dropped(), "{last}");
    assert_eq!(last["total"]["trace.events"], log.events.len());
    assert!(last["notes"][0].as_str().unwrap().contains(cause), "{last}");
}

#[test]
fn a_trace_ends_at_its_own_limit_and_at_that_of_the_process() {
    let mut command = in_child(|| {
        if env::var_os("SPARKTOP_TRACE_LIMIT").is_none() {
            setrlimit(Resource::Fsize, Rlimit { current: Some(100_000), maximum: None }).unwrap();
        }
        overfill();
    });
    let folder = tempdir().unwrap();
    let [one, other] = ["one", "other"].map(|name| folder.path().join(name));
    assert_cut_short(&one, &stderr_of(command.env("SPARKTOP_TRACE", &one)), 100_000, "limit");
    let last = stderr_of(command.env("SPARKTOP_TRACE", &other).env("SPARKTOP_TRACE_LIMIT", "64K"));
    assert_cut_short(&other, &last, 64 << 10, "limit");
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_trace_ends_where_the_disk_is_full() {
    let (inner, folder) = (in_child(overfill), tempdir().unwrap());
    let script = r#"mkdir disk && mount -t tmpfs -o size=1m none disk && "$@" && cp disk/trace ."#;
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", script, "sh"])
        .arg(inner.get_program())
        .args(inner.get_args());
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let last = stderr_of(command.env("SPARKTOP_TRACE", "disk/trace").current_dir(folder.path()));
    assert_cut_short(&folder.path().join("trace"), &last, 1 << 20, "No space");
}

#[test]
fn a_disk_that_stalls_costs_events_but_neither_time_nor_validity() {
    let folder = tempdir().unwrap();
    let [pipe, unread] = ["pipe", "unread"].map(|name| folder.path().join(name));
    assert!(Command::new("mkfifo").args([&pipe, &unread]).status().unwrap().success());
    // Many processors have small buffers.
    let cluster = builder(128).trace(&pipe).build().unwrap();
    let parked = Gate::default();
    let dropped = || get(&cluster.snapshot(), "trace.dropped");
    let hot = cluster.spawn({
        let parked = parked.clone();
        async move {
            for _ in 0..20_000 {
                drop(sparktop::spawn(async { fib(3) }));
            }
            // Its buffer is full by now, so this one's creation is dropped.
            [sparktop::spawn(parked.wait())]
        }
    });
    let [late] = result_of(hot).unwrap();
    until("events are dropped", || {
        busy_tasks(&cluster, 8000);
        dropped() > 0
    });

    let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
    until("the writer has caught up", || {
        let before = dropped();
        busy_tasks(&cluster, 800);
        dropped() == before
    });
    parked.open();
    result_of(late).unwrap();
    let (last, log) = (cluster.shutdown(), Log::parse(&reader.join().unwrap()).unwrap());
    log.validate();
    assert_eq!((log.has_end, log.dropped()), (true, get(&last, "trace.dropped")));

    // Nor does the end wait for ever.
    let last = builder(1).trace(unread).build().unwrap().shutdown();
    assert!(last.to_string().contains("does not answer"), "{last}");
}

#[test]
fn a_reader_that_leaves_kills_no_program() {
    let mut command = in_child(|| {
        let sigpipe = std::sync::Arc::default();
        signal_hook::flag::register(libc::SIGPIPE, std::sync::Arc::clone(&sigpipe)).unwrap();
        let cluster = cluster(1);
        drop(fs::File::open(env::var_os("SPARKTOP_TRACE").unwrap()));
        frame_when(&cluster, "the pipe breaks", |frame| {
            busy_tasks(&cluster, 8);
            frame.to_string().contains("Broken pipe")
        });
        assert!(!sigpipe.load(std::sync::atomic::Ordering::SeqCst));
    });
    let folder = tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    stderr_of(command.env("SPARKTOP_TRACE", pipe));
}

#[test]
fn a_killed_program_leaves_what_it_had_done() {
    let mut command = in_child(|| {
        let cluster = cluster(2);
        busy_tasks(&cluster, 800);
        std::thread::park();
    });
    let folder = tempdir().unwrap();
    let file = folder.path().join("trace");
    let mut program = command.env("SPARKTOP_TRACE", &file).stdout(Stdio::null()).spawn().unwrap();
    let finished = |log: Log| log.of(2).filter(|stop| stop.number(4, 2) == 5).count();
    until("all is written", || {
        fs::read(&file).ok().and_then(|it| Log::parse(&it)).map(finished) == Some(808)
    });
    program.kill().unwrap();
    program.wait().unwrap();
    let log = Log::read(&file);
    log.validate();
    assert_eq!((log.has_end, log.count(0)), (false, 808));
}
