//! The process that reads the eventlogs of a run. It tells the socket that is its stdout the path
//! to write them to, and then frames and warnings, a line each.
//!
//! GHC hangs, even on SIGINT, if nobody empties its pipe. So this is no thread of ours: it works on
//! while we are stopped, after we are killed, and for a program that outlives us.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crossbeam_channel::{Receiver, unbounded};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::super::helper::detach;
use super::inlet::Inlet;
use super::stream::{Settings, Stream};

/// The first argument that makes this binary the drain. [`Settings`] follow.
pub const ARGUMENT: &str = "--internal-ghc-drain";
const NO_LOG: &str = "no eventlog came; that takes a Haskell program that gets GHCRTS, and was \
    not linked with -rtsopts=none or -rtsopts=ignoreAll";

/// Does the drain's work if that is what this process was started for.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == ARGUMENT)?;
    let settings = Settings::from_arguments(arguments)?;
    Some(run(&settings).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn run(settings: &Settings) -> io::Result<()> {
    let mut socket = detach()?;
    let opened = Inlet::make().and_then(|inlet| Ok((inlet.renew()?, inlet)));
    let (pipe, inlet) = opened.inspect_err(|error| _ = writeln!(socket, "{error}"))?;
    let _ = writeln!(socket, "{}", inlet.path().display());
    let ((lines, unsent), is_over) = (unbounded(), Arc::new(AtomicBool::new(false)));
    thread::scope(|scope| {
        scope.spawn(|| send(&unsent, &socket));
        let (inlet, mut waiting, mut has_logs) = (&inlet, Some(pipe), false);
        while let Some(pipe) = waiting {
            let [has_begun, has_ended] = wait(&pipe, &socket);
            has_logs |= has_begun;
            is_over.store(has_ended, Relaxed);
            waiting = (!has_ended).then(|| inlet.renew().ok()).flatten();
            if waiting.is_none() {
                let _ = inlet.close();
            }
            // At the end too, since a program may have opened the pipe just now.
            let stream = Stream::new(pipe, lines.clone(), Arc::clone(&is_over));
            scope.spawn(move || stream.read(settings, inlet));
        }
        if !has_logs {
            let _ = lines.send(NO_LOG.to_owned());
        }
        drop(lines);
        let _ = io::copy(&mut &socket, &mut io::sink());
        is_over.store(true, Relaxed);
    });
    inlet.remove_unless_known();
    Ok(())
}

/// Waits for the start of a log or the end of the run, and tells which of the two have come.
fn wait(pipe: &File, socket: &UnixStream) -> [bool; 2] {
    let mut watched = [PollFd::new(pipe, PollFlags::IN), PollFd::new(socket, PollFlags::IN)];
    let has_failed = retry_on_intr(|| poll(&mut watched, None)).is_err();
    watched.map(|it| has_failed || !it.revents().is_empty())
}

fn send(unsent: &Receiver<String>, mut socket: &UnixStream) {
    for line in unsent {
        let _ = socket.write_all((line + "\n").as_bytes());
    }
    let _ = socket.shutdown(Shutdown::Write);
}
