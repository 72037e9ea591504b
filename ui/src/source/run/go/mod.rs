//! Go programs, whose runtime writes its trace to their stderr.
//!
//! The [`plan`] turns the trace on. The program's stderr goes through the [`sieve`], a process of
//! its own, which sends us frames. We add what the kernel knows of the [`processes`].

mod plan;
mod processes;
pub mod sieve;

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use sparktop::tools::parse_frame;

pub use self::plan::Plan;
use self::processes::Processes;
use super::links::Links;
use crate::console::spawn;
use crate::error::Error;
use crate::source::known::PULSE;

/// The sieve of a program that is about to start.
pub struct Tracing {
    plan: Plan,
    socket: UnixStream,
}

/// Dropping it asks the sieve for all that the program has written so far.
struct Listening {
    socket: UnixStream,
    ended: Arc<OnceLock<Instant>>,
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
            socket.set_read_timeout(Some(PULSE))?;
            command.stderr(input);
            io::Result::Ok(Self { plan, socket })
        };
        start().map_err(Error::cannot("start the filter for the Go program's stderr"))
    }

    /// Feeds the frames to `links` until they are closed.
    pub fn listen(self, child: u32, links: &mut Links) -> Result<(), Error> {
        let Some(feed) = links.feed() else { return Ok(()) };
        let socket = self.socket.try_clone().map_err(Error::cannot("read the Go trace"))?;
        let ended = Arc::default();
        links.hold(Listening { socket, ended: Arc::clone(&ended) });
        let processes = Processes::new(self.plan, child, feed);
        spawn("go", move || read(self.socket, processes, &ended)).map(drop)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.ended.get_or_init(Instant::now);
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}

fn read(socket: UnixStream, mut processes: Processes, ended: &OnceLock<Instant>) {
    let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
    let patience = sieve::PATIENCE + Duration::from_secs(1);
    while ended.get().is_none_or(|ended| ended.elapsed() < patience) {
        match socket.read_until(b'\n', &mut line) {
            Ok(1..) => parse_frame(&std::mem::take(&mut line)).into_iter().for_each(|frame| {
                processes.hear(frame);
            }),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => break,
        }
        processes.retire_ended();
    }
    processes.finish();
}
