//! TCP listeners and streams, and the halves of a stream.

use std::io;
use std::net::{self, SocketAddr};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::accept::{self, Accepted, Shortage};
use super::address::{self, ToSocketAddrs, lookup_host};
use super::stream::{Connection, Stream};
use crate::runtime::{Direction, Done, Registration};

/// A TCP socket that takes connections.
pub struct TcpListener {
    registration: Registration,
    socket: net::TcpListener,
    shortage: Shortage,
}

socket!(TcpListener, net::TcpListener, shortage);

impl TcpListener {
    /// Listens on the first of the addresses that can be had, with `SO_REUSEADDR`. Port 0 picks a free one.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = address::with_any(address, mio::net::TcpListener::bind).await?;
        accept::lengthen_backlog(&socket)?;
        Self::register(socket.into())
    }

    /// Waits for a connection. After an error for lack of descriptors or memory, the next call first
    /// waits 20 ms, so that a loop need not.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        self.adopt(self.shortage.accept(&self.registration, self.socket.as_fd()).await?)
    }

    /// The same without that pause, for a future that is written by hand. Only the latest caller is woken.
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.registration
            .poll(Direction::Read, cx, || accept::accept(self.socket.as_fd()))
            .map(|it| self.adopt(it?))
    }

    fn adopt(&self, (socket, peer): Accepted) -> io::Result<(TcpStream, SocketAddr)> {
        let peer = peer.ok_or(io::ErrorKind::ConnectionAborted)?.try_into()?;
        Ok((
            TcpStream { registration: self.registration.beside(&socket)?, socket: socket.into() },
            peer,
        ))
    }

    forward! {
        local_addr() -> SocketAddr;
        ttl() -> u32;
        set_ttl(ttl: u32) -> ();
    }
}

/// A TCP connection.
pub struct TcpStream {
    registration: Registration,
    socket: net::TcpStream,
}

socket!(TcpStream, net::TcpStream);
stream!(TcpStream, reads_all: true);

impl TcpStream {
    /// Connects to the first of the addresses that answers, or gives the error of the last.
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let mut failure = None;
        for address in lookup_host(address).await? {
            match Self::connect_to(address).await {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = Some(error),
            }
        }
        Err(failure.unwrap_or_else(address::no_address))
    }

    async fn connect_to(address: SocketAddr) -> io::Result<Self> {
        let stream = Self::register(mio::net::TcpStream::connect(address)?.into())?;
        stream.connection().established().await?;
        Ok(stream)
    }

    /// Waits for bytes, and leaves them to be read again.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.registration
            .run(Direction::Read, || self.socket.peek(buffer).map(Done::without_bytes))
            .await
    }

    forward! {
        local_addr() -> SocketAddr;
        peer_addr() -> SocketAddr;
        nodelay() -> bool;
        set_nodelay(nodelay: bool) -> ();
        ttl() -> u32;
        set_ttl(ttl: u32) -> ();
    }
}
