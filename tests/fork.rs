//! A forked child, which has a copy of a cluster and none of its threads.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

#[path = "runtime/child.rs"]
mod child;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "runtime/common.rs"]
mod common;

use std::panic::{self, AssertUnwindSafe};
use std::{fs, process};

use rustix::process::{Pid, WaitOptions, waitpid};

use self::child::{in_child, stderr_of};
use self::common::*;

/// Gives `inherited` to `child` in a fork, and back once that has exited well.
fn forked<T>(inherited: T, child: impl FnOnce(T)) -> T {
    until("no other thread is in the middle of something", || {
        let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
        let is_awake = |it: &fs::DirEntry| {
            !fs::read_to_string(it.path().join("status")).unwrap().contains("(sleeping)")
        };
        threads.filter(is_awake).count() == 1
    });
    // SAFETY: the other threads sleep and so hold no lock, and glibc makes its allocator safe to fork.
    let Some(pid) = Pid::from_raw(unsafe { libc::fork() }) else {
        process::exit(i32::from(
            panic::catch_unwind(AssertUnwindSafe(|| child(inherited))).is_err(),
        ));
    };
    let mut status = None;
    until("the forked child ends", || {
        status = waitpid(Some(pid), WaitOptions::NOHANG).unwrap();
        status.is_some()
    });
    assert_eq!(status.unwrap().1.exit_status(), Some(0));
    inherited
}

#[track_caller]
fn is_refused<T>(use_it: impl FnOnce() -> T) {
    let refusal = panic::catch_unwind(AssertUnwindSafe(use_it)).err().unwrap();
    assert!(refusal.downcast_ref::<String>().unwrap().contains("made before a fork"));
}

#[test]
fn dropping_is_harmless_and_use_fails_at_once_and_a_new_cluster_works() {
    let mut command = in_child(|| {
        let sockets = || fs::read_dir(std::env::var_os("SPARKTOP_DIR").unwrap()).unwrap().count();
        let parent = builder(2).name("parent").summary_on_exit(true).build().unwrap();
        let gate = Gate::default();
        let (task, frames) = (parent.spawn(gate.wait()), parent.subscribe());
        gate.until_arrived(1);
        let (parent, task, _) = forked((parent, task, frames), |(parent, mut task, frames)| {
            is_refused(|| parent.block_on(async {}));
            is_refused(|| parent.install(|| ()));
            is_refused(|| parent.spawn(async {}));
            is_refused(|| parent.handle().spawn(async {}));
            is_refused(|| parent.snapshot());
            is_refused(|| parent.subscribe());
            is_refused(|| frames.recv());
            is_refused(|| futures_lite::future::block_on(&mut task));
            gate.open();
            task.abort();
            drop((task, frames, parent));
            let own = builder(1).name("child").summary_on_exit(true).build().unwrap();
            assert_eq!((own.install(|| fib(10)), sockets()), (55, 2));
            std::mem::forget(own);
        });
        assert_eq!(sockets(), 1);
        parent.block_on(async { forked((), |()| assert_eq!(fib(10), 55)) });
        gate.open();
        result_of(task).unwrap();
    });
    let folder = tempfile::tempdir().unwrap();
    let stderr = stderr_of(command.env("SPARKTOP_DIR", folder.path()));
    let summaries =
        stderr.lines().filter_map(|it| it.strip_prefix("sparktop summary: ")?.split(' ').next());
    assert_eq!(Vec::from_iter(summaries), ["child", "parent"]);
}

#[cfg(feature = "tokio")]
#[test]
fn a_watch_is_as_harmless() {
    let mut command = in_child(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let watch = sparktop::tokio::watch(runtime.handle()).unwrap();
        let watch = forked(watch, |watch| is_refused(|| watch.snapshot()));
        assert_eq!(json(&watch.snapshot())["last"], false);
    });
    stderr_of(&mut command);
}

#[test]
fn a_child_that_drops_a_socket_and_a_timer_leaves_the_parent_s_alone() {
    use futures_lite::future::{block_on, poll_once};

    let mut command = in_child(|| {
        let parent = builder(1).publish(false).build().unwrap();
        let listener = parent.block_on(sparktop::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let mut timer = sparktop::time::sleep(PATIENCE);
        assert!(parent.block_on(poll_once(&mut timer)).is_none());
        let (listener, _timer) = forked((listener, timer), |(listener, mut timer)| {
            assert!(
                block_on(listener.accept()).unwrap_err().to_string().contains("made before a fork")
            );
            is_refused(|| block_on(&mut timer));
        });
        let address = listener.local_addr().unwrap();
        let accepting = parent.spawn(async move { listener.accept().await });
        frame_when(&parent, "it waits", |it| get(it, "io.waiting") == 1);
        let _client = std::net::TcpStream::connect(address).unwrap();
        result_of(accepting).unwrap().unwrap();
    });
    stderr_of(&mut command);
}
