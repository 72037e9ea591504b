//! Serving a source's frames on a Unix socket, on SIGUSR1 and at exit. `docs/watching.md` has the
//! protocol.
//!
//! One thread serves the socket and never blocks on a viewer, so the watched program is not
//! harmed by one that is slow, stopped or dead.

pub(crate) mod folder;
mod hooks;
mod outlet;
mod server;
pub(crate) mod socket_file;
mod viewer;

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, io};

pub(crate) use self::hooks::Hooks;
pub(crate) use self::outlet::{DEFAULT_INTERVAL, Outlet, Reporter, Reporting, start};
use self::server::Server;
use self::socket_file::SocketFile;
use self::viewer::Viewer;
use crate::stats::frame::Frame;

/// Names a socket on which a viewer is waiting for this program.
pub(crate) const CONNECT_VARIABLE: &str = "SPARKTOP_CONNECT";

/// Who may watch. It is always the same user or root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    Nobody,
    /// Only the viewer that [`CONNECT_VARIABLE`] names.
    Launcher,
    /// Also whoever connects to our own socket.
    Anyone,
}

impl Audience {
    /// What a call says beats `SPARKTOP_PUBLISH`, which speaks only of our own socket.
    pub(crate) fn choose(called: Option<bool>, listens: bool) -> Self {
        match (called, listens) {
            (Some(false), _) => Self::Nobody,
            (None, false) => Self::Launcher,
            _ => Self::Anyone,
        }
    }
}

pub(crate) struct Publisher {
    stop: UnixStream,
    thread: JoinHandle<()>,
}

impl Publisher {
    /// Starts to serve. `snapshot` is called only while somebody watches, and viewers get a frame
    /// every `interval` unless they ask for another. It fails if nobody could ever watch.
    pub(crate) fn start(
        audience: Audience,
        interval: Duration,
        snapshot: impl Fn() -> Frame + Send + 'static,
    ) -> io::Result<Self> {
        let launcher = (audience != Audience::Nobody).then(|| launcher(interval)).flatten();
        let socket = (audience == Audience::Anyone).then(listen).flatten();
        if launcher.is_none() && socket.is_none() {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let (stop, stopped) = UnixStream::pair()?;
        let server = Server::new(socket, launcher, stopped, interval);
        let thread =
            thread::Builder::new().name("sparktop-socket".into()).spawn(|| server.run(snapshot))?;
        Ok(Self { stop, thread })
    }

    /// Sends one more snapshot, which the source has marked as its last, and removes the socket.
    pub(crate) fn finish(self) {
        // Closing would not do: a forked child may hold a copy of the descriptor.
        let _ = self.stop.shutdown(Shutdown::Both);
        // If it panicked, it has said so itself.
        let _ = self.thread.join();
    }
}

/// In the first folder that works. After `su`, for one, `XDG_RUNTIME_DIR` still names the first
/// user's folder, and a build system's `TMPDIR` can be too long for a socket's path.
fn listen() -> Option<SocketFile> {
    folder::candidates().iter().find_map(|it| SocketFile::bind_in(&folder::prepare(it).ok()?).ok())
}

/// The `sparktop run` that started this program, if it is still there.
fn launcher(interval: Duration) -> Option<Viewer> {
    let socket = env::var_os(CONNECT_VARIABLE).filter(|socket| !socket.is_empty())?;
    Viewer::admit(socket_file::dial(Path::new(&socket)).ok()?, interval).ok()
}
