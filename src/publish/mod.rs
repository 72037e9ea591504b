//! Serving a source's frames on a Unix socket, on SIGUSR1 and at exit. `docs/watching.md` has the
//! protocol.
//!
//! One thread serves the socket and never blocks on a viewer, so the watched program is not
//! harmed by one that is slow, stopped or dead.

mod dumper;
pub mod folder;
mod hooks;
mod outlet;
mod peer;
mod server;
pub mod socket_file;
mod viewer;

use std::env;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sparktop_model::frame::Frame;

use self::folder::PrivateFolder;
pub(crate) use self::hooks::Hooks;
pub use self::outlet::TALLY_INTERVALS;
pub(crate) use self::outlet::{Outlet, Reporter, Reporting, ReportingCalls, start};
pub use self::peer::Peer;
use self::server::Server;
use self::socket_file::SocketFile;
use self::viewer::Viewer;

/// Names a socket on which a viewer is waiting for this program.
pub const CONNECT_VARIABLE: &str = "SPARKTOP_CONNECT";

/// Who may watch. It is always the same user or root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Nothing is published.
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

/// The thread that serves one source's frames.
pub struct Publisher {
    orders: UnixStream,
    thread: JoinHandle<()>,
}

impl Publisher {
    /// Starts to serve, unless nobody could ever watch. `snapshot` is called only while somebody
    /// does, and viewers get a frame every `interval` unless they ask for another. `complain` hears
    /// why there is no socket.
    pub fn start(
        audience: Audience,
        interval: Duration,
        snapshot: impl Fn() -> Frame + Send + 'static,
        complain: impl Fn(String),
    ) -> Option<Self> {
        let launcher = (audience != Audience::Nobody).then(|| launcher(interval)).flatten();
        let socket =
            (audience == Audience::Anyone).then(listen).and_then(|it| it.map_err(&complain).ok());
        if launcher.is_none() && socket.is_none() {
            return None;
        }
        let started = UnixStream::pair().and_then(|(orders, ordered)| {
            orders.set_nonblocking(true)?;
            let server = Server::new(socket, launcher, ordered, interval);
            let thread = thread::Builder::new().name("sparktop-socket".into());
            Ok(Self { orders, thread: thread.spawn(|| server.run(snapshot))? })
        });
        started.map_err(|error| complain(error.to_string())).ok()
    }

    /// Sends every viewer a frame out of turn. It never blocks.
    fn send_at_once(&self) {
        let _ = rustix::net::send(&self.orders, &[0], viewer::NO_SIGPIPE);
    }

    /// Sends one more snapshot, which the source has marked as its last, and removes the socket.
    pub fn finish(self) {
        // Closing would not do: a forked child may hold a copy of the descriptor.
        let _ = self.orders.shutdown(Shutdown::Write);
        // If it panicked, it has said so itself.
        let _ = self.thread.join();
    }
}

/// In the first folder that works. A build system's `TMPDIR`, for one, can be too long for a
/// socket's path.
fn listen() -> Result<SocketFile, String> {
    let mut failures = Vec::new();
    for folder in folder::candidates() {
        match PrivateFolder::open(&folder).and_then(SocketFile::bind_in) {
            Ok(socket) => return Ok(socket),
            Err(error) if error.raw_os_error().is_none() => failures.push(error.to_string()),
            Err(error) => failures.push(format!("{}: {error}", folder.display())),
        }
    }
    Err(failures.join("; "))
}

/// The `sparktop run` that started this program, if it is still there.
fn launcher(interval: Duration) -> Option<Viewer> {
    let socket = env::var_os(CONNECT_VARIABLE).filter(|socket| !socket.is_empty())?;
    Viewer::admit(socket_file::dial(Path::new(&socket)).ok()?, None, interval).ok()
}
