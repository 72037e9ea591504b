//! Serving a source's frames on a Unix socket. `docs/watching.md` has the protocol.
//!
//! One thread does all of it and never blocks on a viewer, so the watched program is not harmed by
//! one that is slow, stopped or dead.

pub(crate) mod folder;
mod server;
pub(crate) mod socket_file;
mod viewer;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use self::server::Server;
use self::socket_file::SocketFile;
use crate::stats::frame::Frame;

pub(crate) struct Publisher {
    stop: UnixStream,
    thread: JoinHandle<()>,
}

impl Publisher {
    /// Starts to listen. `snapshot` is called only while somebody watches, and viewers get a frame
    /// every `interval` unless they ask for another.
    pub(crate) fn start(
        interval: Duration,
        snapshot: impl Fn() -> Frame + Send + 'static,
    ) -> io::Result<Self> {
        let socket = SocketFile::bind_in(&first_usable_folder()?)?;
        let (stop, stopped) = UnixStream::pair()?;
        let server = Server::new(socket, stopped, interval);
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

/// After `su`, for one, `XDG_RUNTIME_DIR` still names the first user's folder.
fn first_usable_folder() -> io::Result<PathBuf> {
    let usable = folder::candidates().iter().find_map(|folder| folder::prepare(folder).ok());
    usable.ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}
