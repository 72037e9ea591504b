//! Reading and writing, for both kinds of stream and their halves.

use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::task::{Context, Poll};

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags, Shutdown};

use crate::runtime::{Direction, Done, Registration};

/// A peer that has gone gives an error, and no signal. Elsewhere std sets that on the socket.
#[cfg(target_os = "linux")]
const SEND: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
const SEND: SendFlags = SendFlags::empty();
/// The kernel refuses more.
const MOST_SLICES: usize = 1024;

/// A `TcpStream` or a `UnixStream`. Nobody else can name it.
pub trait Stream {
    #[doc(hidden)]
    fn connection(&self) -> Connection<'_>;
}

#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub(super) registration: &'a Registration,
    pub(super) socket: BorrowedFd<'a>,
    /// Whether a read takes all that there is room for. On a Unix socket it stops at passed descriptors.
    pub(super) reads_all: bool,
}

impl Connection<'_> {
    #[inline]
    pub(super) fn has_read(self, bytes: usize, room: usize) -> Done<usize> {
        Done { is_short: self.reads_all && (1..room).contains(&bytes), ..Done::moved(bytes) }
    }

    #[inline]
    pub(super) fn read(self, buffer: &mut [u8]) -> io::Result<Done<usize>> {
        let (bytes, _) = rustix::net::recv(self.socket, &mut *buffer, RecvFlags::empty())?;
        Ok(self.has_read(bytes, buffer.len()))
    }

    #[inline]
    pub(super) fn write(self, bytes: &[u8]) -> io::Result<Done<usize>> {
        Ok(Done::moved(rustix::net::send(self.socket, bytes, SEND)?))
    }

    #[inline]
    pub(super) fn write_vectored(self, slices: &[IoSlice<'_>]) -> io::Result<Done<usize>> {
        // Empty ones in front must not pass for a stream that takes no more.
        let slices = &slices[slices.iter().take_while(|it| it.is_empty()).count()..];
        let slices = &slices[..MOST_SLICES.min(slices.len())];
        Ok(Done::moved(rustix::net::sendmsg(
            self.socket,
            slices,
            &mut SendAncillaryBuffer::default(),
            SEND,
        )?))
    }

    #[inline]
    pub(super) fn poll_read(
        self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.registration.poll(Direction::Read, cx, || self.read(buffer))
    }

    #[inline]
    pub(super) fn poll_write(self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.registration.poll(Direction::Write, cx, || self.write(bytes))
    }

    #[inline]
    pub(super) fn poll_write_vectored(
        self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.registration.poll(Direction::Write, cx, || self.write_vectored(slices))
    }

    /// A connection that is gone has been shut down enough.
    pub(super) fn shut_down_writes(self) -> io::Result<()> {
        match rustix::net::shutdown(self.socket, Shutdown::Write) {
            Ok(()) | Err(Errno::NOTCONN) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for the outcome of a `connect` that has been begun.
    pub(super) async fn established(self) -> io::Result<()> {
        let check = || {
            rustix::net::sockopt::socket_error(self.socket)??;
            match rustix::net::getpeername(self.socket) {
                Err(Errno::NOTCONN) => Err(io::ErrorKind::WouldBlock.into()),
                peer => Ok(Done::without_bytes(peer.map(drop)?)),
            }
        };
        self.registration.run(Direction::Write, check).await
    }
}

/// For a type with a `connection()`, itself or through `Deref`.
macro_rules! reads {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> futures_io::AsyncRead for $type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                self.connection().poll_read(cx, buffer)
            }
        }

        #[cfg(feature = "tokio")]
        impl<$($generics)*> tokio::io::AsyncRead for $type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut tokio::io::ReadBuf<'_>) -> Poll<io::Result<()>> {
                self.connection().poll_read_for_tokio(cx, buffer)
            }
        }

        #[cfg(feature = "hyper")]
        impl<$($generics)*> hyper::rt::Read for $type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: hyper::rt::ReadBufCursor<'_>) -> Poll<io::Result<()>> {
                self.connection().poll_read_for_hyper(cx, buffer)
            }
        }
    };
}

macro_rules! writes {
    ([$($generics:tt)*] $type:ty) => {
        writes!([$($generics)*] $type, futures_io::AsyncWrite, poll_close);
        #[cfg(feature = "tokio")]
        writes!([$($generics)*] $type, tokio::io::AsyncWrite, poll_shutdown, is_write_vectored);
        #[cfg(feature = "hyper")]
        writes!([$($generics)*] $type, hyper::rt::Write, poll_shutdown, is_write_vectored);
    };
    ([$($generics:tt)*] $type:ty, $trait:path, $close:ident $(, $is_vectored:ident)?) => {
        impl<$($generics)*> $trait for $type {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
                self.connection().poll_write(cx, bytes)
            }

            #[inline]
            fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, slices: &[io::IoSlice<'_>]) -> Poll<io::Result<usize>> {
                self.connection().poll_write_vectored(cx, slices)
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn $close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(self.connection().shut_down_writes())
            }

            $(fn $is_vectored(&self) -> bool {
                true
            })?
        }
    };
}

macro_rules! stream {
    ($name:ident, reads_all: $reads_all:literal) => {
        impl Stream for $name {
            #[inline]
            fn connection(&self) -> Connection<'_> {
                let socket = std::os::fd::AsFd::as_fd(&self.socket);
                Connection { registration: &self.registration, socket, reads_all: $reads_all }
            }
        }

        impl $name {
            readiness!();

            /// Reads what is there, or fails with `WouldBlock`.
            pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
                self.registration.try_now(Direction::Read, || self.connection().read(buffer))
            }

            /// Writes what there is room for, or fails with `WouldBlock`.
            pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
                self.registration.try_now(Direction::Write, || self.connection().write(bytes))
            }

            /// The same, from several slices.
            pub fn try_write_vectored(&self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.registration.try_now(Direction::Write, || self.connection().write_vectored(slices))
            }

            /// Two halves that borrow it.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                super::split::borrowed(self)
            }

            /// Two halves that can go to two tasks. To drop the one that writes is to shut writing down.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                super::split::owned(self)
            }
        }

        reads!([] $name);
        writes!([] $name);

        /// The borrowed half that reads.
        pub type ReadHalf<'a> = super::split::ReadHalf<'a, $name>;
        /// The borrowed half that writes.
        pub type WriteHalf<'a> = super::split::WriteHalf<'a, $name>;
        /// The owned half that reads.
        pub type OwnedReadHalf = super::split::OwnedReadHalf<$name>;
        /// The owned half that writes.
        pub type OwnedWriteHalf = super::split::OwnedWriteHalf<$name>;
        /// Two halves that are not of one stream.
        pub type ReuniteError = super::split::ReuniteError<$name>;
    };
}
