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
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use sparktop_model::parse::parse_frame;
use sparktop_model::units;

pub use self::plan::GhcPlan;
use self::stream::StreamSettings;
use super::helper;
use super::links::Links;
use crate::error::Error;
use crate::source::latest::PULSE;

/// What the kernel's view of a program says while its events have yet to come.
pub const LATE: &str = "This is the kernel's view. GHC's events come late: a capability hands \
    them over only when it has 2 MiB of them, and at exit.";

/// The drain of a program that is about to start.
pub struct Logging {
    socket: BufReader<UnixStream>,
    is_direct: bool,
}

impl Logging {
    pub fn open(
        plan: GhcPlan,
        command: &mut Command,
        interval: Duration,
        trace: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let settings = StreamSettings {
            name: plan.name.clone(),
            interval,
            is_users_own: plan.is_users_own,
            trace,
        };
        let mut start = || {
            let socket = helper::start(
                drain::ARGUMENT,
                settings.to_arguments(),
                Stdio::null(),
                Stdio::null(),
            )?;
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
        listen(self.socket.into_inner(), links, move |line| {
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

/// Dropping it asks the drain for all that the program has written so far.
struct Listening {
    socket: UnixStream,
    ended: Arc<OnceLock<Instant>>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.ended.get_or_init(Instant::now);
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}

/// Has a thread `hear` the drain's lines. After `links` are closed the drain has a little time to
/// finish, and then `hear` is dropped.
fn listen(
    socket: UnixStream,
    links: &mut Links,
    mut hear: impl FnMut(&[u8]) + Send + 'static,
) -> io::Result<()> {
    let (ended, patience) =
        (Arc::<OnceLock<Instant>>::default(), stream::PATIENCE + Duration::from_secs(1));
    socket.set_read_timeout(Some(PULSE))?;
    links.hold(Listening { socket: socket.try_clone()?, ended: Arc::clone(&ended) });
    let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
    let read = move || {
        while ended.get().is_none_or(|ended| ended.elapsed() < patience) {
            match socket.read_until(b'\n', &mut line) {
                Ok(1..) => hear(&std::mem::take(&mut line)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => break,
            }
        }
    };
    thread::Builder::new().name("drain".into()).spawn(read).map(drop)
}
