//! The halves of a stream. Each dereferences to the stream, for its addresses and options.

use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use super::stream::Stream;
use crate::runtime::Direction;

/// The borrowed half of a stream that reads.
#[derive(Debug)]
pub struct ReadHalf<'a, S: Stream>(&'a S);

/// The borrowed half of a stream that writes.
#[derive(Debug)]
pub struct WriteHalf<'a, S: Stream>(&'a S);

/// The owned half of a stream that reads.
#[derive(Debug)]
pub struct OwnedReadHalf<S: Stream>(Arc<S>);

/// The owned half of a stream that writes. To drop it is to shut writing down.
#[derive(Debug)]
pub struct OwnedWriteHalf<S: Stream> {
    stream: Arc<S>,
    shuts_down: bool,
}

/// Two halves that are not of one stream.
#[derive(Debug)]
pub struct ReuniteError<S: Stream>(pub OwnedReadHalf<S>, pub OwnedWriteHalf<S>);

pub(super) fn borrowed<S: Stream>(stream: &S) -> (ReadHalf<'_, S>, WriteHalf<'_, S>) {
    (ReadHalf(stream), WriteHalf(stream))
}

pub(super) fn owned<S: Stream>(stream: S) -> (OwnedReadHalf<S>, OwnedWriteHalf<S>) {
    let stream = Arc::new(stream);
    (OwnedReadHalf(Arc::clone(&stream)), OwnedWriteHalf { stream, shuts_down: true })
}

impl<S: Stream> OwnedReadHalf<S> {
    /// Makes the stream whole again.
    pub fn reunite(self, other: OwnedWriteHalf<S>) -> Result<S, ReuniteError<S>> {
        if !Arc::ptr_eq(&self.0, &other.stream) {
            return Err(ReuniteError(self, other));
        }
        let stream = Arc::clone(&self.0);
        other.forget();
        drop(self);
        Ok(Arc::into_inner(stream).expect("a stream has two halves"))
    }
}

impl<S: Stream> OwnedWriteHalf<S> {
    /// Makes the stream whole again.
    pub fn reunite(self, other: OwnedReadHalf<S>) -> Result<S, ReuniteError<S>> {
        other.reunite(self)
    }

    /// Drops it without shutting writing down.
    pub fn forget(mut self) {
        self.shuts_down = false;
    }
}

impl<S: Stream> Drop for OwnedReadHalf<S> {
    fn drop(&mut self) {
        self.connection().registration.cancel_polled(Direction::Read);
    }
}

impl<S: Stream> Drop for OwnedWriteHalf<S> {
    fn drop(&mut self) {
        self.connection().registration.cancel_polled(Direction::Write);
        if self.shuts_down {
            // There is nobody to tell.
            let _ = self.connection().shut_down_writes();
        }
    }
}

macro_rules! half {
    ($type:ty, $field:tt, $direction:ident) => {
        impl<S: Stream> Deref for $type {
            type Target = S;

            fn deref(&self) -> &S {
                &self.$field
            }
        }

        impl<S: Stream> AsRef<S> for $type {
            fn as_ref(&self) -> &S {
                self
            }
        }

        $direction!([S: Stream] $type);
    };
}

half!(ReadHalf<'_, S>, 0, reads);
half!(WriteHalf<'_, S>, 0, writes);
half!(OwnedReadHalf<S>, 0, reads);
half!(OwnedWriteHalf<S>, stream, writes);

impl<S: Stream> fmt::Display for ReuniteError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the two halves are not of one stream")
    }
}

impl<S: Stream + fmt::Debug> std::error::Error for ReuniteError<S> {}
