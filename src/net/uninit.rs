//! Reading into Tokio's and hyper's buffers without filling them with zeros first.

#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::task::{Context, Poll, ready};

use rustix::net::RecvFlags;

use super::stream::Connection;
use crate::runtime::Direction;

impl Connection<'_> {
    /// It writes only bytes, and returns how many at the front of `buffer` it has written.
    #[inline]
    fn poll_read_uninit(
        self,
        cx: &mut Context<'_>,
        buffer: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        let room = buffer.len();
        self.registration.poll(Direction::Read, cx, || {
            let ((filled, _), _) =
                rustix::net::recv(self.socket, &mut *buffer, RecvFlags::empty())?;
            Ok(self.has_read(filled.len(), room))
        })
    }

    #[cfg(feature = "tokio")]
    #[inline]
    pub(super) fn poll_read_for_tokio(
        self,
        cx: &mut Context<'_>,
        buffer: &mut tokio::io::ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: nothing is made uninitialised.
        let bytes = ready!(self.poll_read_uninit(cx, unsafe { buffer.unfilled_mut() }))?;
        // SAFETY: so many have just been written.
        unsafe { buffer.assume_init(bytes) };
        buffer.advance(bytes);
        Poll::Ready(Ok(()))
    }

    #[cfg(feature = "hyper")]
    #[inline]
    pub(super) fn poll_read_for_hyper(
        self,
        cx: &mut Context<'_>,
        mut buffer: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: nothing is made uninitialised.
        let bytes = ready!(self.poll_read_uninit(cx, unsafe { buffer.as_mut() }))?;
        // SAFETY: so many have just been written.
        unsafe { buffer.advance(bytes) };
        Poll::Ready(Ok(()))
    }
}
