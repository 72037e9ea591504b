//! A socket that programs connect to by themselves, so that the shortest life is not missed.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tempfile::TempDir;

use super::Connection;

/// Listens in a private folder, which goes when this is dropped.
#[derive(Debug)]
pub struct Rendezvous {
    listener: UnixListener,
    closing: UnixStream,
    folder: TempDir,
}

/// Dropping this closes its [`Rendezvous`] to programs that have not connected yet.
#[derive(Debug)]
pub struct KeepOpen(#[allow(dead_code, reason = "the other end notices its closing")] UnixStream);

impl Rendezvous {
    /// The variable in which a program looks for [`Self::socket`].
    pub const VARIABLE: &str = sparktop::internal::CONNECT_VARIABLE;
    /// What the name of its folder begins with.
    pub const FOLDER_PREFIX: &str = "sparktop-run-";

    /// `TMPDIR` may be missing, or too long for a socket's path. Then `/tmp` does.
    pub fn open() -> io::Result<(Self, KeepOpen)> {
        Self::open_in(&env::temp_dir()).or_else(|_| Self::open_in(Path::new("/tmp")))
    }

    fn open_in(parent: &Path) -> io::Result<(Self, KeepOpen)> {
        let folder = tempfile::Builder::new()
            .prefix(Self::FOLDER_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(path::absolute(parent)?)?;
        let listener = UnixListener::bind(folder.path().join("socket"))?;
        listener.set_nonblocking(true)?;
        let (open, closing) = UnixStream::pair()?;
        Ok((Self { listener, closing, folder }, KeepOpen(open)))
    }

    /// Where it listens.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Waits for the next program. `None` once it is closed and all that came before are in.
    pub fn accept(&self) -> io::Result<Option<Connection>> {
        let mut is_closed = false;
        loop {
            match self.listener.accept() {
                Ok((stream, _)) => return Connection::over(stream).map(Some),
                Err(_) if is_closed => return Ok(None),
                Err(error) => {
                    let waits = error.kind() == io::ErrorKind::WouldBlock;
                    let mut watched = [
                        PollFd::new(&self.listener, PollFlags::IN),
                        PollFd::new(&self.closing, PollFlags::IN),
                    ];
                    retry_on_intr(|| poll(&mut watched, None))?;
                    is_closed = !watched[1].revents().is_empty();
                    if !waits && !is_closed {
                        return Err(error);
                    }
                }
            }
        }
    }
}
