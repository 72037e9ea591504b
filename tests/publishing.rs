//! A cluster's socket, as viewers that behave well and badly find it.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "shared with the other tests")]
#[path = "runtime/child.rs"]
mod child;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "runtime/common.rs"]
mod common;

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, process, thread};

use serde_json::Value;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tempfile::{TempDir, tempdir};

use self::child::in_child;
use self::common::*;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

/// A child with a cluster, which answers a line on its stdin with a line on its stderr.
struct Program {
    child: Child,
    answers: io::Lines<BufReader<process::ChildStderr>>,
}

fn command() -> Command {
    let mut command = in_child(|| {
        let sigpipe = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(libc::SIGPIPE, Arc::clone(&sigpipe)).unwrap();
        let processors = env::var("PROCESSORS").map_or(1, |it| it.parse().unwrap());
        let cluster = builder(processors).name("api").build().unwrap();
        for line in io::stdin().lines() {
            match line.unwrap().as_str() {
                "work" => eprintln!("{}", result_of(cluster.spawn(async { "done" })).unwrap()),
                "stall" => {
                    cluster.spawn(sparktop::label("stall", async { thread::sleep(PATIENCE) }));
                    eprintln!("begun");
                }
                "heap" => {
                    let stats = ALLOCATOR.stats();
                    eprintln!("{}", stats.bytes_allocated.saturating_sub(stats.bytes_deallocated));
                }
                "inherited" => {
                    let listing =
                        Command::new("ls").args(["-l", "/proc/self/fd"]).output().unwrap();
                    eprintln!(
                        "{}",
                        String::from_utf8_lossy(&listing.stdout).matches("socket:").count()
                    );
                }
                _ => process::exit(0),
            }
        }
        drop(cluster);
        assert!(!sigpipe.load(Ordering::SeqCst));
    });
    command.env_remove("SPARKTOP_DIR").env_remove("XDG_RUNTIME_DIR");
    command
}

impl Program {
    fn start(command: &mut Command) -> Self {
        let mut program = Self::spawn(command);
        assert_eq!(program.ask("work"), "done");
        program
    }

    /// For one that cannot publish. Also gives the reason that it states.
    fn unpublished(command: &mut Command) -> (Self, String) {
        let mut program = Self::spawn(command);
        let complaint = program.answers.next().unwrap().unwrap();
        assert_eq!(program.ask("work"), "done");
        (program, complaint.strip_prefix("sparktop: cannot publish: ").unwrap().to_owned())
    }

    fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, answers }
    }

    /// Also gives its folder and its socket.
    fn publishing(processors: usize) -> (Self, TempDir, PathBuf) {
        let (mut command, folder) = (command(), tempdir().unwrap());
        let program = Self::start(
            command.env("SPARKTOP_DIR", folder.path()).env("PROCESSORS", processors.to_string()),
        );
        let [socket] = &entries(folder.path())[..] else { panic!("one socket") };
        (program, folder, socket.clone())
    }

    fn ask(&mut self, question: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{question}").unwrap();
        self.answers.next().transpose().unwrap().unwrap_or_default()
    }

    fn end(mut self) {
        drop(self.child.stdin.take());
        assert_eq!(Vec::from_iter(self.answers.map(Result::unwrap)), [""; 0]);
        assert!(self.child.wait().unwrap().success());
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn connect(socket: &Path, request: &str) -> UnixStream {
    let mut stream = UnixStream::connect(socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn frames(stream: UnixStream) -> impl Iterator<Item = Value> {
    BufReader::new(stream).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

const AS_FAST_AS_CAN_BE: &str = "{\"interval_ms\":0}\n";

#[test]
fn a_viewer_gets_a_frame_at_once_then_its_own_rate_and_the_last_however_the_program_ends() {
    for exits in [false, true] {
        let (mut program, folder, socket) = Program::publishing(1);
        assert_eq!(socket.metadata().unwrap().mode() & 0o777, 0o600);
        let mut slow = frames(connect(&socket, "{\"interval_ms\":1e12}\n"));
        let first = slow.next().unwrap();
        // Nothing was tallied before somebody watched.
        assert_eq!((&first["seq"], &first["source"]["name"]), (&0.into(), &"api".into()));

        // This one closes its sending side, as `nc` does.
        let fast = connect(&socket, "junk\n{\"interval_ms\":20}\n");
        fast.shutdown(std::net::Shutdown::Write).unwrap();
        let mut fast = frames(fast);
        assert_eq!(fast.nth(3).unwrap()["interval_ns"], 20_000_000);
        assert_eq!(program.ask("inherited"), "0");

        program.ask(if exits { "exit" } else { "work" });
        program.end();
        for rest in [Vec::from_iter(slow), Vec::from_iter(fast)] {
            assert_eq!(rest.iter().position(|frame| frame["last"] == true), Some(rest.len() - 1));
        }
        assert_eq!(entries(folder.path()), [""; 0].map(PathBuf::from));
    }
}

#[test]
fn bad_viewers_cause_no_blocking_no_sigpipe_and_no_growth() {
    // Large frames soon fill the socket of a viewer that does not read.
    let (mut program, _folder, socket) = Program::publishing(64);
    let mut good = frames(connect(&socket, AS_FAST_AS_CAN_BE));
    let _stalled = Vec::from_iter((0..100).map(|_| connect(&socket, AS_FAST_AS_CAN_BE)));
    let mut flooder = connect(&socket, "");
    thread::spawn(move || while flooder.write_all(&[b'{'; 4096]).is_ok() {});

    let mut heap_after = |count| {
        for _ in 0..count {
            // This one dies in the middle of a frame.
            connect(&socket, AS_FAST_AS_CAN_BE).read_exact(&mut [0; 10]).unwrap();
            assert_eq!(good.next().unwrap()["processors"].as_array().unwrap().len(), 64);
        }
        assert_eq!(program.ask("work"), "done");
        (0..20).map(|_| program.ask("heap").parse::<usize>().unwrap()).min().unwrap()
    };
    let (early, late) = (heap_after(6), heap_after(8));
    // Each viewer that was queued for would have added 100 kB a frame.
    assert!(late < early + 2_000_000, "{early} grew to {late}");
    program.end();
}

#[test]
fn a_viewer_stopped_by_a_signal_holds_up_neither_the_work_nor_the_end() {
    use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

    let (mut program, _folder, socket) = Program::publishing(64);
    let stream = std::os::fd::OwnedFd::from(connect(&socket, AS_FAST_AS_CAN_BE));
    let mut viewer = Command::new("cat").stdin(stream).stdout(Stdio::null()).spawn().unwrap();
    kill_process(Pid::from_child(&viewer), Signal::STOP).unwrap();
    waitpid(Some(Pid::from_child(&viewer)), WaitOptions::UNTRACED).unwrap();
    // More than its socket holds.
    assert_eq!(frames(connect(&socket, AS_FAST_AS_CAN_BE)).take(8).count(), 8);
    assert_eq!(program.ask("work"), "done");
    program.end();
    viewer.kill().unwrap();
    viewer.wait().unwrap();
}

#[test]
fn a_launcher_that_is_gone_or_is_no_socket_does_no_harm() {
    let (mut command, root) = (command(), tempdir().unwrap());
    let [dead, file] = ["dead", "file"].map(|name| root.path().join(name));
    drop(UnixListener::bind(&dead).unwrap());
    fs::write(&file, "precious").unwrap();
    command.env("SPARKTOP_DIR", root.path().join("sockets"));
    for launcher in [&dead, &file, &root.path().join("x".repeat(200))] {
        let program = Program::start(command.env("SPARKTOP_CONNECT", launcher));
        assert_eq!(entries(&root.path().join("sockets")).len(), 1);
        program.end();
    }
    assert!(dead.exists() && file.exists());
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn the_program_runs_on_a_read_only_disk() {
    let (program, folder) = (command(), tempdir().unwrap());
    let mut command = Command::new("unshare");
    let script = r#"mount -t tmpfs -o ro,mode=700 none "$SPARKTOP_DIR" && exec "$@""#;
    command.args(["--mount", "sh", "-c", script, "sh"]).arg(program.get_program());
    command.args(program.get_args()).env("SPARKTOP_DIR", folder.path());
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let (program, why) = Program::unpublished(&mut command);
    assert!(why.contains("Read-only file system"), "{why}");
    let seen = format!("/proc/{}/root{}", program.child.id(), folder.path().display());
    let refusal = fs::write(Path::new(&seen).join("probe"), "").unwrap_err();
    assert_eq!(refusal.kind(), io::ErrorKind::ReadOnlyFilesystem);
    program.end();
}

#[test]
fn a_hundred_viewers_are_all_served() {
    let (program, _folder, socket) = Program::publishing(1);
    let mut viewers = Vec::from_iter(
        (0..100)
            .map(|it| frames(connect(&socket, &format!("{{\"interval_ms\":{}}}\n", 50 + it % 3)))),
    );
    viewers
        .iter_mut()
        .for_each(|viewer| assert_eq!(viewer.nth(2).unwrap()["source"]["name"], "api"));
    program.end();
}

#[test]
fn folders_are_tried_in_order_and_made_private() {
    let (mut command, root) = (command(), tempdir().unwrap());
    let private = format!("tmp/sparktop-{}", rustix::process::geteuid().as_raw());
    for (variable, value, folder) in [
        ("TMPDIR", "tmp", &*private),
        ("XDG_RUNTIME_DIR", "run", "run/sparktop"),
        ("SPARKTOP_DIR", "a/b", "a/b"),
    ] {
        let program = Program::start(command.env(variable, root.path().join(value)));
        let folder = root.path().join(folder);
        assert_eq!(
            (entries(&folder).len(), folder.metadata().unwrap().mode() & 0o777),
            (1, 0o700),
            "{variable}"
        );
        program.end();
    }
}

#[test]
fn a_folder_whose_path_is_too_long_for_a_socket_is_passed_over() {
    let (mut command, root) = (command(), tempdir().unwrap());
    command.env("XDG_RUNTIME_DIR", root.path().join("x".repeat(120))).env("TMPDIR", root.path());
    let program = Program::start(&mut command);
    let next = root.path().join(format!("sparktop-{}", rustix::process::geteuid().as_raw()));
    assert_eq!(entries(&next).len(), 1);
    program.end();
}

#[test]
fn the_program_runs_unpublished_where_it_must_or_is_told_to() {
    let (mut command, root) = (command(), tempdir().unwrap());
    let [open, file, long] = ["open", "file", &"x".repeat(120)].map(|name| root.path().join(name));
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    fs::write(&file, "").unwrap();
    // Whoever may write there could have made this link.
    std::os::unix::fs::symlink(root.path(), open.join("link")).unwrap();
    for (folder, reason) in [
        (open.clone(), "can be changed by other users"),
        (open.join("link/inside"), "Not a directory"),
        (file.join("inside"), "Not a directory"),
        (long, "too long"),
    ] {
        let (program, why) = Program::unpublished(command.env("SPARKTOP_DIR", &folder));
        assert!(why.contains(reason) && why.contains(folder.to_str().unwrap()), "{why}");
        assert!(entries(&folder).iter().all(|it| it.ends_with("link")), "{}", folder.display());
        program.end();
    }
    assert!(!root.path().join("inside").exists());
    let off = root.path().join("off");
    let program = Program::start(command.env("SPARKTOP_DIR", &off).env("SPARKTOP_PUBLISH", "0"));
    assert!(!off.exists());
    program.end();
}

#[test]
fn under_a_folder_that_anyone_may_change_it_publishes_and_keeps_to_its_own() {
    let (mut command, open) = (command(), tempdir().unwrap());
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    let program = Program::start(command.env("TMPDIR", open.path()));
    let [folder] = &entries(open.path())[..] else { panic!("one folder") };
    let [socket] = &entries(folder)[..] else { panic!("one socket") };
    assert_eq!([folder, socket].map(|it| it.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);
    assert_eq!(frames(connect(socket, "")).next().unwrap()["source"]["name"], "api");

    let moved = open.path().join("moved");
    fs::rename(folder, &moved).unwrap();
    fs::create_dir(folder).unwrap();
    fs::write(socket, "precious").unwrap();
    program.end();
    assert!(socket.exists() && entries(&moved).is_empty());
}

#[test]
fn a_hog_gets_a_frame_at_once_whatever_the_interval() {
    let (mut program, _folder, socket) = Program::publishing(2);
    let mut slow = frames(connect(&socket, "{\"interval_ms\":1e12}\n"));
    slow.next().unwrap();
    assert_eq!(program.ask("stall"), "begun");
    let hold = slow.find_map(|frame| frame["holds"].get(0).cloned()).unwrap();
    assert!(hold["site"] == "stall" && hold["ended"] == false, "{hold}");
    program.ask("exit");
}

#[test]
#[ignore = "needs root, to act as two other users"]
fn in_a_user_namespace_the_host_s_root_is_let_in_and_no_stranger() {
    let (program, folder) = (command(), tempdir().unwrap());
    let binary = folder.path().join("program");
    fs::copy(program.get_program(), &binary).unwrap();
    std::os::unix::fs::chown(&folder, Some(1234), Some(1234)).unwrap();
    let mut command = Command::new("setpriv");
    command.args("--reuid 1234 --regid 1234 --clear-groups unshare --map-root-user".split(' '));
    command
        .arg(&binary)
        .args(program.get_args())
        .env("SPARKTOP_DIR", folder.path().join("sockets"));
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let program = Program::start(command.current_dir(&folder));
    let socket = entries(&folder.path().join("sockets")).remove(0);
    assert_eq!(frames(connect(&socket, "")).next().unwrap()["source"]["name"], "api");

    for path in socket.ancestors().take(3) {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    let stranger = thread::spawn(move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(4321)).unwrap();
        frames(connect(&socket, "")).count()
    });
    assert_eq!(stranger.join().unwrap(), 0);
    program.end();
}

#[test]
fn a_dead_program_s_socket_is_cleared_and_nothing_else_is() {
    let (mut killed, folder, dead_socket) = Program::publishing(1);
    killed.child.kill().unwrap();
    killed.child.wait().unwrap();
    // One that is not ours, and one of a live program whose pid we cannot see.
    let others = ["other.sock", "2147483646-0123abcd.sock"].map(|name| folder.path().join(name));
    drop(UnixListener::bind(&others[0]).unwrap());
    let _live = UnixListener::bind(&others[1]).unwrap();

    let program = Program::start(command().env("SPARKTOP_DIR", folder.path()));
    assert!(!dead_socket.exists() && others.iter().all(|other| other.exists()));
    program.end();
}

#[test]
#[ignore = "needs root, to act as another user"]
fn another_user_s_folder_is_refused_and_another_user_is_not_let_in() {
    const NOBODY: u32 = 65_534;

    let (program, folder, socket) = Program::publishing(1);
    // Even with the file's own protection gone.
    for path in [folder.path(), &socket] {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    let stranger = thread::spawn(move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(NOBODY)).unwrap();
        frames(connect(&socket, "")).count()
    });
    assert_eq!(stranger.join().unwrap(), 0);
    program.end();

    let theirs = tempdir().unwrap();
    std::os::unix::fs::chown(theirs.path(), Some(NOBODY), None).unwrap();
    let (program, why) = Program::unpublished(command().env("SPARKTOP_DIR", theirs.path()));
    assert!(entries(theirs.path()).is_empty() && why.contains("belongs to another user"), "{why}");
    program.end();
}
