//! The process that reads the eventlogs of a run. It tells the socket that is its stdout the path
//! to write them to, and then frames and warnings, a line each.
//!
//! GHC hangs, even on SIGINT, if nobody empties its pipe. So this is no thread of ours: it works on
//! while we are stopped, after we are killed, and for a program that outlives us.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crossbeam_channel::{Receiver, unbounded};

use super::super::helper::detach;
use super::inlet::PipePath;
use super::stream::{Stream, StreamSettings};

/// The first argument that makes this binary the drain. [`StreamSettings`] follow.
pub const ARGUMENT: &str = "--internal-ghc-drain";
const NO_LOG: &str = "no eventlog came; that takes a Haskell program that gets GHCRTS, and was \
    not linked with -rtsopts=none or -rtsopts=ignoreAll";

pub fn run(arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let settings = &StreamSettings::from_arguments(arguments).ok_or(io::ErrorKind::InvalidInput)?;
    let mut socket = detach("ghc-drain")?;
    let (inlet, pipes) = PipePath::open().inspect_err(|error| _ = writeln!(socket, "{error}"))?;
    let _ = writeln!(socket, "{}", inlet.path().display());
    let ((lines, unsent), is_over) = (unbounded(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| send(&unsent, &socket));
        scope.spawn(|| {
            let _ = io::copy(&mut &socket, &mut io::sink());
            is_over.store(true, Relaxed);
            inlet.close();
        });
        let mut has_logs = false;
        for pipe in pipes {
            has_logs |= !is_over.load(Relaxed);
            let stream = Stream::new(pipe, lines.clone(), &is_over);
            scope.spawn(|| stream.read(settings, &inlet));
        }
        if !has_logs {
            let _ = lines.send(NO_LOG.to_owned());
        }
        drop(lines);
    });
    inlet.remove_unless_known();
    Ok(())
}

fn send(unsent: &Receiver<String>, mut socket: &UnixStream) {
    for line in unsent {
        let _ = socket.write_all((line + "\n").as_bytes());
    }
    let _ = socket.shutdown(Shutdown::Write);
}
