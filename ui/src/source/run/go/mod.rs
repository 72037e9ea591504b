//! Go programs, whose runtime writes its trace to their stderr.
//!
//! The [`plan`] turns the trace on. The program's stderr goes through the [`sieve`], a process of
//! its own, which sends us frames. We add what the kernel knows of the [`processes`].

mod plan;
mod processes;
pub mod sieve;

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use sparktop::tools::parse_frame;

pub use self::plan::Plan;
use self::processes::Processes;
use super::helper::listen;
use super::links::Links;
use crate::error::Error;

/// The sieve of a program that is about to start.
pub struct Tracing {
    plan: Plan,
    socket: UnixStream,
}

impl Tracing {
    /// The program's own bytes go on to `stderr`.
    pub fn open(plan: Plan, command: &mut Command, stderr: Stdio) -> Result<Self, Error> {
        let start = || {
            let ((mut socket, far_end), (output, input)) = (UnixStream::pair()?, io::pipe()?);
            // It is reaped with the orphans, if it ends before the program.
            Command::new(std::env::current_exe()?)
                .args([sieve::ARGUMENT, if plan.is_users_own { sieve::KEEP } else { sieve::DROP }])
                .stdin(output)
                .stdout(OwnedFd::from(far_end))
                .stderr(stderr)
                .spawn()?;
            socket.read_exact(&mut [0])?;
            command.stderr(input);
            io::Result::Ok(Self { plan, socket })
        };
        start().map_err(Error::cannot("start the filter for the Go program's stderr"))
    }

    /// Feeds the frames to `links` until they are closed.
    pub fn listen(self, child: u32, links: &mut Links) -> Result<(), Error> {
        let Some(feed) = links.feed() else { return Ok(()) };
        let mut processes = Processes::new(self.plan, child, feed);
        listen(self.socket, sieve::PATIENCE, links, move |line| {
            line.into_iter().flat_map(parse_frame).for_each(|frame| processes.hear(frame));
            processes.retire_ended();
        })
        .map_err(Error::cannot("read the Go trace"))
    }
}
