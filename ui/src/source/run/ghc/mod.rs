//! Haskell programs, whose runtime writes an eventlog to a named pipe.
//!
//! The [`plan`] turns the log on. The [`drain`], a process of its own, gives each program a [`pipe`]
//! at the [`inlet`], reads it as a [`stream`], keeps a [`copy`] if asked to, and sends us frames.

mod copy;
pub mod drain;
mod inlet;
mod pipe;
mod plan;
mod stream;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;
use sparktop::tools::{parse_frame, units};

pub use self::plan::Plan;
use self::stream::Settings;
use super::helper::listen;
use super::links::Links;
use crate::error::Error;

/// What the kernel's view of a program says while its events have yet to come.
pub const LATE: &str = "This is the kernel's view. GHC's events come late: unless it is told to \
    flush, a capability hands them over only when it has 2 MiB of them, and at exit.";

/// The drain of a program that is about to start.
pub struct Logging {
    socket: BufReader<UnixStream>,
    is_direct: bool,
}

impl Logging {
    pub fn open(
        plan: Plan,
        command: &mut Command,
        interval: Duration,
        trace: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let settings =
            Settings { name: plan.name.clone(), interval, is_users_own: plan.is_users_own, trace };
        let mut start = || {
            let (socket, far_end) = UnixStream::pair()?;
            // It is reaped with the orphans, if it ends before the program.
            Command::new(std::env::current_exe()?)
                .arg(drain::ARGUMENT)
                .args(settings.to_arguments())
                .stdin(Stdio::null())
                .stdout(OwnedFd::from(far_end))
                .stderr(Stdio::null())
                .spawn()?;
            let (mut socket, mut answer) = (BufReader::new(socket), String::new());
            socket.read_line(&mut answer)?;
            if !answer.starts_with('/') {
                return Err(io::Error::other(answer.trim_end()));
            }
            plan.apply(command, Path::new(answer.trim_end()));
            Ok(Self { socket, is_direct: plan.is_direct })
        };
        start().map_err(Error::cannot("make a pipe for the Haskell program's eventlog"))
    }

    /// Feeds the frames to `links` until they are closed.
    pub fn listen(
        self,
        child: u32,
        links: &mut Links,
        warnings: Sender<String>,
    ) -> Result<(), Error> {
        let Some(feed) = links.feed() else { return Ok(()) };
        let (mut feeds, mut child) = (BTreeMap::new(), self.is_direct.then_some(child));
        // The drain has said nothing since the path, so nothing is buffered.
        listen(self.socket.into_inner(), stream::PATIENCE, links, move |line| {
            let Some(line) = line else { return };
            let Ok(mut frame) = parse_frame(line) else {
                return drop(warnings.send(units::printable(String::from_utf8_lossy(line).trim())));
            };
            let (id, is_last) = (frame.source.id.clone(), frame.last);
            let begin = || (feed.another(), frame.source.pid.or(child.take()));
            let (feed, pid) = feeds.entry(id.clone()).or_insert_with(begin);
            Arc::make_mut(&mut frame.source).pid = *pid;
            feed.send(frame);
            if is_last {
                feeds.remove(&id);
            }
        })
        .map_err(Error::cannot("read the eventlog"))
    }
}
