use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixListener;
use std::process::{self, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::child::{in_child, stderr_of};
use crate::common::*;

const HEADING: &str = "sparktop summary: ";

#[test]
fn a_runtime_that_is_dropped_first_is_not_held() {
    let (runtime, watch) = watched(&mut hooked(2));
    runtime.spawn(std::future::pending::<()>());
    drop(runtime);
    let frame = never_held(&watch);
    assert!(rows(&frame).iter().all(|row| row["state"] != "running"), "{frame}");
}

#[test]
fn a_runtime_goes_on_after_its_guard_and_can_be_watched_afresh() {
    let (runtime, watch) = watched(&mut workers(1));
    let run = |name| runtime.block_on(runtime.spawn(sparktop::label(name, async {}))).unwrap();
    run("early");
    runtime.block_on(runtime.spawn(async { drop(watch) })).unwrap();
    run("between");
    let watch = sparktop::tokio::watch(runtime.handle()).unwrap();
    run("late");
    let frame = frame(&watch);
    assert_eq!(frame["sites"].as_array().unwrap().len(), 1);
    assert_eq!(site(&frame, "late")["timed_runs"], 1);
}

#[test]
fn a_stuck_runtime_serves_its_launcher_dumps_and_sums_up_at_exit() {
    let mut command = in_child(|| {
        let (runtime, _watch) = watched(workers(1).name("stuck"));
        let (_open, wait) = gate();
        runtime.spawn(async { wait() });
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        process::exit(0);
    });
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("launcher");
    let launcher = UnixListener::bind(&socket).unwrap();
    command.env("SPARKTOP_CONNECT", socket).env("SPARKTOP_SUMMARY", "1");
    let pipes = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = pipes.spawn().unwrap();
    let lines = BufReader::new(launcher.accept().unwrap().0).lines();
    let mut frames = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let held = frames.find(|frame| is_held(&rows(frame)[0])).unwrap();
    assert!(held["source"]["runtime"] == "tokio" && held["source"]["name"] == "stuck");

    let stderr = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut summaries = stderr.filter(|line| line.starts_with(HEADING));
    kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
    assert!(summaries.next().unwrap().contains("stuck"));
    drop(child.stdin.take());
    assert_eq!(frames.last().unwrap()["last"], true);
    assert_eq!(summaries.count(), 1);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_bad_variable_is_refused_by_name() {
    let mut command = in_child(|| {
        let runtime = workers(1).build().unwrap();
        eprintln!("{}", sparktop::tokio::watch(runtime.handle()).unwrap_err());
    });
    let stderr = stderr_of(command.env("SPARKTOP_PUBLISH", "maybe"));
    assert!(stderr.contains("SPARKTOP_PUBLISH must be 0 or 1"), "{stderr}");
}

#[test]
fn the_builder_has_a_cluster_s_settings() {
    let mut command = in_child(|| {
        let runtime = workers(1).build().unwrap();
        let builder = sparktop::tokio::builder().name("api").summary_on_exit(true);
        let error = builder.clone().tally_interval(Default::default()).watch(runtime.handle());
        assert!(error.unwrap_err().to_string().starts_with("tally_interval must be"));
        let builder = builder.publish(false).dump_on_sigusr1(false);
        let _watch = builder.watch(runtime.handle()).unwrap();
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let caught = status.lines().find_map(|it| it.strip_prefix("SigCgt:\t")).unwrap();
        assert_eq!(u64::from_str_radix(caught, 16).unwrap() >> (libc::SIGUSR1 - 1) & 1, 0);
        assert_eq!(
            std::fs::read_dir(std::env::var_os("SPARKTOP_DIR").unwrap()).unwrap().count(),
            0
        );
    });
    let folder = tempfile::tempdir().unwrap();
    assert!(
        stderr_of(command.env("SPARKTOP_DIR", folder.path())).starts_with(&format!("{HEADING}api"))
    );
}
