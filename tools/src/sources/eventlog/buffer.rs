//! A read buffer that can show a whole event at once, and knows its place in the file.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use super::{Damage, DamageKind};

pub(super) struct ReadBuffer<R> {
    pub(super) input: R,
    bytes: Vec<u8>,
    unread: Range<usize>,
    /// Where in the file `bytes` begins.
    base: u64,
}

impl<R: Read> ReadBuffer<R> {
    /// It grows past `capacity` only for an event that is longer.
    pub(super) fn new(input: R, capacity: usize) -> Self {
        Self { input, bytes: vec![0; capacity], unread: 0..0, base: 0 }
    }

    /// For when `input` has been moved to `offset`.
    pub(super) fn restart_at(&mut self, offset: u64) {
        (self.unread, self.base) = (0..0, offset);
    }

    #[inline]
    pub(super) fn offset(&self) -> u64 {
        self.base + self.unread.start as u64
    }

    /// The next bytes. It waits for no more than these, since the input may be a live pipe.
    #[inline]
    pub(super) fn peek(&mut self, length: usize) -> Result<&[u8], Damage> {
        if self.unread.end - self.unread.start < length {
            self.fill(length)?;
        }
        Ok(&self.bytes[self.unread.start..][..length])
    }

    /// Passes bytes that were peeked at.
    #[inline]
    pub(super) fn pass(&mut self, length: usize) {
        self.unread.start += length;
    }

    /// The bytes that were passed last, until the next peek.
    #[inline]
    pub(super) fn passed(&self, length: usize) -> &[u8] {
        &self.bytes[self.unread.start - length..self.unread.start]
    }

    pub(super) fn take<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let bytes = self.peek(N)?.try_into().expect("a peek gives what was asked for");
        self.pass(N);
        Ok(bytes)
    }

    #[cold]
    pub(super) fn damage(&self, fault: DamageKind) -> Damage {
        Damage { offset: self.offset(), fault }
    }

    #[cold]
    fn fill(&mut self, length: usize) -> Result<(), Damage> {
        self.bytes.copy_within(self.unread.clone(), 0);
        (self.base, self.unread) = (self.offset(), 0..self.unread.len());
        self.bytes.resize(length.max(self.bytes.len()), 0);
        while self.unread.end < length {
            match self.input.read(&mut self.bytes[self.unread.end..]) {
                Ok(0) => return Err(self.damage(DamageKind::CutOff)),
                Ok(count) => self.unread.end += count,
                Err(why) => match why.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::UnexpectedEof => return Err(self.damage(DamageKind::CutOff)),
                    _ => return Err(self.damage(DamageKind::Unreadable(why))),
                },
            }
        }
        Ok(())
    }
}
