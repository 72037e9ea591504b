//! Unix listeners and streams, and the halves of a stream.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net;
#[doc(no_inline)]
pub use std::os::unix::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::accept::{self, Accepted, Shortage};
use super::stream::{Connection, Stream};
use crate::runtime::{Direction, Registration};

/// A Unix socket that takes connections. Its file stays when it is dropped.
pub struct UnixListener {
    registration: Registration,
    socket: net::UnixListener,
    shortage: Shortage,
}

socket!(UnixListener, net::UnixListener, shortage);

/// A path that begins with a zero byte is one of Linux's abstract names.
fn address_of(path: &Path) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let [0, name @ ..] = path.as_os_str().as_encoded_bytes() {
        return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    }
    SocketAddr::from_pathname(path)
}

impl UnixListener {
    /// Listens at `path`, which must not exist.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::register(mio::net::UnixListener::bind_addr(&address_of(path.as_ref())?)?.into())
    }

    /// As [`TcpListener::accept`](super::TcpListener::accept).
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        self.adopt(self.shortage.accept(&self.registration, self.socket.as_fd()).await?)
    }

    /// As [`TcpListener::poll_accept`](super::TcpListener::poll_accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(UnixStream, SocketAddr)>> {
        self.registration
            .poll(Direction::Read, cx, || accept::accept(self.socket.as_fd()))
            .map(|it| self.adopt(it?))
    }

    fn adopt(&self, (socket, _): Accepted) -> io::Result<(UnixStream, SocketAddr)> {
        let stream =
            UnixStream { registration: self.registration.beside(&socket)?, socket: socket.into() };
        stream.peer_addr().map(|peer| (stream, peer))
    }

    forward! { local_addr() -> SocketAddr; }
}

/// A connection between Unix sockets.
pub struct UnixStream {
    registration: Registration,
    socket: net::UnixStream,
}

socket!(UnixStream, net::UnixStream);
stream!(UnixStream, reads_all: false);

impl UnixStream {
    /// Connects to the listener at `path`. It fails with `WouldBlock` if that one's backlog is full.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        let stream = Self::register(
            mio::net::UnixStream::connect_addr(&address_of(path.as_ref())?)?.into(),
        )?;
        stream.connection().established().await?;
        Ok(stream)
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = mio::net::UnixStream::pair()?;
        Ok((Self::register(one.into())?, Self::register(other.into())?))
    }

    forward! {
        local_addr() -> SocketAddr;
        peer_addr() -> SocketAddr;
    }
}
