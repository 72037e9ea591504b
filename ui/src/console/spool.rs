//! Writing on another thread, so that a reader that stalls holds up nothing else.

use std::os::fd::BorrowedFd;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{self, Errno};

use super::spawn;
use crate::error::Error;

/// How many writes may wait before the reader counts as behind.
const BACKLOG: usize = 32;

#[derive(Clone)]
pub(super) struct Spool(Sender<Job>);

enum Job {
    Write(Vec<u8>),
    /// Dropped once everything before it is written.
    Mark(Sender<()>),
}

impl Spool {
    /// After the first failure, which goes to `failed`, everything is discarded.
    pub(super) fn start(
        name: &str,
        write: fn(&[u8]) -> io::Result<()>,
        failed: impl FnOnce(Errno) + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, jobs) = unbounded();
        spawn(name, move || {
            let written = jobs.iter().try_for_each(|job| match job {
                Job::Write(bytes) => write(&bytes),
                Job::Mark(mark) => {
                    drop(mark);
                    Ok(())
                }
            });
            written.unwrap_or_else(failed);
            jobs.iter().for_each(drop);
        })?;
        Ok(Self(sender))
    }

    pub(super) fn send(&self, bytes: impl Into<Vec<u8>>) {
        let _ = self.0.send(Job::Write(bytes.into()));
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.0.len() >= BACKLOG
    }

    /// Disconnects when all that was sent so far has been written or has failed.
    pub(super) fn drained(&self) -> Receiver<()> {
        let (mark, drained) = bounded(0);
        let _ = self.0.send(Job::Mark(mark));
        drained
    }
}

/// Unbuffered, and also right for a descriptor that another program has made non-blocking.
pub(super) fn write_all(stream: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match io::write(stream, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => {
                io::retry_on_intr(|| poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None))?;
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
