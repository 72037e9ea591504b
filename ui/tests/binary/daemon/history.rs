//! The daemon and its disk.

use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use serde_json::Value;
use tempfile::tempdir;

use super::sandbox::{self, shell};
use super::{Daemon, program, within};
use crate::piped::Piped;
use crate::{IDLE, pid, send, wait_for_text};

#[test]
fn a_second_daemon_is_refused_the_store_and_the_address() {
    let root = tempdir().unwrap();
    let first = Daemon::within(root.path(), "");
    let in_use = format!("in use by another sparktop daemon (pid {})", first.process.child.id());
    for (store, wanted) in [("store", in_use.as_str()), ("other", "cannot listen on 127.0.0.1:")] {
        let arguments = format!("daemon --listen {} --store {store}", first.address);
        let second = Piped::start(&mut within(root.path(), &arguments)).end();
        assert_eq!((second.status, second.stderr.lines().count()), (Some(1), 1), "{second:?}");
        assert!(second.stderr.contains(wanted), "{second:?}");
    }
    assert_eq!(first.get("/healthz"), "ok\n");
}

#[test]
fn every_stored_frame_outlives_kills_at_random_moments() {
    let (root, seed) = (tempdir().unwrap(), fastrand::u64(..));
    let mut random = fastrand::Rng::with_seed(seed);
    let _programs = [(); 3].map(|()| program(root.path()));
    let mut promised = 0;
    for round in 0..12 {
        // Every other daemon dies while it starts.
        let arguments = "daemon --listen 0 --store store --interval 10ms";
        let process = if round % 2 == 1 {
            Piped::start(&mut within(root.path(), arguments))
        } else {
            let daemon = Daemon::start(&mut within(root.path(), arguments));
            promised += daemon.wait_for("daemon_frames_stored_total", &[], |it| it > 10.0) as usize;
            daemon.process
        };
        thread::sleep(Duration::from_micros(random.u64(..30_000)));
        send(process.child.id(), Signal::KILL);
        assert_eq!(process.end().status, None, "seed {seed}");

        let read = Piped::start(&mut within(root.path(), "export store --to csv")).end();
        assert_eq!(read.status, Some(0), "seed {seed}: {}", read.stderr);
        let frames = read.stdout.lines().filter(|row| row.contains(",total,")).count();
        assert!(frames >= promised, "seed {seed}: {frames} frames of {promised}");
    }
}

#[test]
fn a_program_s_history_can_be_read_meanwhile_and_ends_with_its_last_frame() {
    let root = tempdir().unwrap();
    let ((program, label), daemon) = (program(root.path()), Daemon::within(root.path(), ""));
    let latest = || {
        let arguments = "report bursty --store store --format json";
        let report = Piped::start(&mut within(root.path(), arguments)).end();
        serde_json::from_str::<Value>(&report.stdout).unwrap_or_else(|_| panic!("{report:?}"))
    };
    daemon.wait_for("daemon_frames_stored_total", &[], |it| it > 0.0);
    let running = latest();
    assert!(running["last"] == false && running["process"]["rss_bytes"].as_u64() > Some(0));
    send(program.child.id(), Signal::TERM);
    daemon.wait_for_state(&label, "ended");
    daemon.end(Signal::TERM);
    assert_eq!(latest()["last"], true);
}

/// The daemon has a program, and a disk that refuses with `cause` until `make_room` is called.
fn assert_it_serves_says_so_and_recovers(daemon: Daemon, cause: &str, make_room: impl FnOnce()) {
    daemon.wait_for("daemon_store_failing", &[], |it| it == 1.0);
    let health = daemon.get("/healthz");
    assert!(health.starts_with("degraded: ") && health.contains(cause), "{health}");
    wait_for_text(cause, 1, || daemon.log());
    daemon.wait_for("daemon_frames_lost_total", &[], |it| it > 5.0);
    let halted = daemon.wait_for("time_halted_seconds_total", &[], |_| true);
    daemon.wait_for("time_halted_seconds_total", &[], |it| it > halted);

    make_room();
    wait_for_text("history is being stored again", 1, || daemon.log());
    assert_eq!(daemon.get("/healthz"), "ok\n");
    let ended = daemon.end(Signal::TERM);
    assert_eq!((ended.status, ended.stderr.matches("cannot store").count()), (Some(0), 1));
}

#[test]
fn a_limit_on_file_size_stops_only_the_history() {
    let root = tempdir().unwrap();
    let (_program, daemon) = (program(root.path()), Daemon::within(root.path(), "--interval 50ms"));
    let (usual, id) = (getrlimit(Resource::Fsize), pid(daemon.process.child.id()));
    let limit = |limit| _ = prlimit(Some(id), Resource::Fsize, limit).unwrap();
    limit(Rlimit { current: Some(0), ..usual });
    assert_it_serves_says_so_and_recovers(daemon, "File too large", || limit(usual));
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_disk_that_is_full_from_the_start_stops_only_the_history() {
    sandbox::run(|| {
        sandbox::must("mkdir /tmp/disk && mount -t tmpfs -o size=1m,nr_inodes=16 disk /tmp/disk");
        let _program = Piped::start(&mut shell(&format!("exec sparktop {IDLE}")));
        // First it lacks room for the store's folder, and then for the frames.
        for junk in ["seq 20 | xargs touch", "cat /dev/zero >1"] {
            shell(&format!("rm -rf /tmp/disk/*; cd /tmp/disk && {junk}")).output().unwrap();
            let command = "exec sparktop daemon --listen 0 --interval 50ms --store /tmp/disk/store";
            assert_it_serves_says_so_and_recovers(
                Daemon::start(&mut shell(command)),
                "No space left",
                || (1..=9).for_each(|name| _ = fs::remove_file(format!("/tmp/disk/{name}"))),
            );
        }
    });
}

#[test]
fn findings_names_the_label_and_gives_a_command_that_replays_it() {
    let root = tempdir().unwrap();
    let daemon = Daemon::within(root.path(), "--interval 50ms");
    let ((_well, _), hog) =
        (program(root.path()), Piped::start(&mut within(root.path(), "watch hog -p 1")));
    daemon.wait_for("site_long_holds_total", &[&format!("pid=\"{}\"", hog.child.id())], |it| {
        it > 0.0
    });
    let run = |arguments: &str| Piped::start(&mut within(root.path(), arguments)).end();
    let found = crate::eventually(|| {
        run("findings store --kind hog --format json")
            .stdout
            .lines()
            .next()
            .map(str::to_owned)
            .ok_or(daemon.log())
    });
    let found: Value = found.parse().unwrap();
    assert!(found["source"]["name"] == "hog" && found["site"].is_string(), "{found}");
    daemon.end(Signal::TERM);

    let command = shell_words::split(found["replay"].as_str().unwrap()).unwrap();
    let replayed = Piped::start(within(root.path(), "--fail-on hog").args(&command[1..])).end();
    assert_eq!(replayed.status, Some(3), "{replayed:?}");
    let report = run("report hog --store store").stdout;
    assert!(
        report
            .lines()
            .skip_while(|it| !it.ends_with("site or label"))
            .any(|it| it.ends_with(found["site"].as_str().unwrap())),
        "{report}"
    );
    assert!(run("findings store").stdout.starts_with("! hog in hog (pid "));
    for (arguments, status, note) in [
        ("bursty --kind hog", 0, "no such findings"),
        ("--until '1h ago'", 0, "has no frames"),
        ("nobody", 1, "it has no `nobody`"),
    ] {
        let ended = Piped::start(
            within(root.path(), "findings --store store")
                .args(shell_words::split(arguments).unwrap()),
        )
        .end();
        assert!(
            ended.status == Some(status) && ended.stdout.is_empty() && ended.stderr.contains(note),
            "{ended:?}"
        );
    }
}
