//! The events of a stream, in the order of its bytes.

use std::io::Read;
use std::sync::Arc;

use super::buffer::Buffer;
use super::header::{BLOCK, Header};
use super::{Damage, EventLogError, Fault, MAX_CAPABILITIES};
use crate::trace::event::{Event, NO_CAPABILITY};

const END: u16 = 0xffff;
/// An event this long after the end of its own block has a damaged time.
const HOUR_NS: u64 = 3_600_000_000_000;

/// An event, with its time and place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timed<'a> {
    /// Since the program's start.
    pub time_ns: u64,
    /// Below [`MAX_CAPABILITIES`].
    pub capability: Option<u16>,
    /// Never a block marker. Old dialects are translated.
    pub event: Event<'a>,
}

/// An event that we know, not yet decoded.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub(super) offset: u64,
    pub(super) time_ns: u64,
    pub(super) capability: Option<u16>,
    pub(super) id: u16,
    length: u16,
}

/// The block that is being read.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub(super) end: u64,
    pub(super) capability: Option<u16>,
    /// The latest time that an event of it can have, if it says.
    pub(super) latest_ns: Option<u64>,
}

/// Reads an eventlog once, from a file or a live pipe, in the memory of one buffer.
///
/// Each capability's events come in order, but a block of one may be far older than the block
/// before it. Unknown events are skipped, and the program's environment is one of those.
pub struct Parser<R> {
    pub(super) header: Arc<Header>,
    pub(super) bytes: Buffer<R>,
    pub(super) block: Block,
    pub(super) tally: Tally,
}

/// What has gone by, unknown events included.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) events: u64,
    pub(super) latest_ns: u64,
    pub(super) capabilities: u16,
}

impl<R: Read> Parser<R> {
    /// Waits for the header.
    pub fn new(input: R) -> Result<Self, EventLogError> {
        let mut bytes = Buffer::new(input, 256 << 10);
        Ok(Self::after(Arc::new(Header::read(&mut bytes)?), bytes))
    }

    pub(super) fn after(header: Arc<Header>, bytes: Buffer<R>) -> Self {
        Self { header, bytes, block: Block::default(), tally: Tally::default() }
    }

    /// The next event, as soon as its last byte is there. It is `None` at the end marker.
    #[expect(clippy::should_implement_trait, reason = "an iterator cannot lend")]
    pub fn next(&mut self) -> Result<Option<Timed<'_>>, Damage> {
        Ok(self.find()?.and_then(|found| self.decode(found)))
    }

    /// How many bytes have been parsed.
    pub(super) fn offset(&self) -> u64 {
        self.bytes.offset()
    }

    /// The latest time so far, that of unknown events included.
    pub fn latest_ns(&self) -> u64 {
        self.tally.latest_ns
    }

    /// `found` is what `find` gave last.
    #[inline]
    pub(super) fn decode(&self, found: Found) -> Option<Timed<'_>> {
        let event = self.header.decode(found.id, self.bytes.passed(found.length.into()))?;
        Some(Timed { time_ns: found.time_ns, capability: found.capability, event })
    }

    #[inline]
    pub(super) fn find(&mut self) -> Result<Option<Found>, Damage> {
        loop {
            let offset = self.bytes.offset();
            let block = if offset < self.block.end { self.block } else { Block::default() };
            let id = number(self.bytes.peek(2)?);
            let kind = match self.header.kind(id) {
                // From GHC 9.2 on, it is the last thing in the last block.
                _ if id == END && offset + 2 < block.end => {
                    return Err(self.malformed("an end marker is inside a block"));
                }
                _ if id == END => return Ok(None),
                Some(kind) => kind,
                None => return Err(self.bytes.damage(Fault::Undeclared(id))),
            };
            let (start, length) = match kind.size {
                Some(size) => (10, size),
                None => (12, number(&self.bytes.peek(12)?[10..])),
            };
            let whole = self.bytes.peek(start + usize::from(length))?;
            let time_ns = u64::from_be_bytes(whole[2..10].try_into().expect("eight bytes"));
            let (payload, mut capability) = (&whole[start..], block.capability);
            if id == BLOCK {
                self.block = enter(offset, payload).map_err(|fault| Damage { offset, fault })?;
                self.bytes.pass(start + usize::from(length));
                continue;
            }
            if self.header.has_capability_first && length >= 2 {
                capability = checked(number(payload)).map_err(|fault| Damage { offset, fault })?;
            }
            // A crash can leave these, and they would pass for new threads.
            if time_ns == 0 && self.tally.latest_ns > 0 && whole.iter().all(|&byte| byte == 0) {
                return Err(self.malformed("it goes on with zeros"));
            }
            if block.latest_ns.is_some_and(|latest_ns| time_ns > latest_ns) {
                return Err(self.malformed("an event is far later than the end of its block"));
            }
            self.bytes.pass(start + usize::from(length));
            self.tally = Tally {
                events: self.tally.events + 1,
                latest_ns: self.tally.latest_ns.max(time_ns),
                capabilities: self.tally.capabilities.max(capability.map_or(0, |it| it + 1)),
            };
            if kind.shortest.is_some_and(|shortest| length >= shortest.into()) {
                return Ok(Some(Found { offset, time_ns, capability, id, length }));
            }
        }
    }

    fn malformed(&self, what: &'static str) -> Damage {
        self.bytes.damage(Fault::Malformed(what))
    }
}

#[inline]
fn number(bytes: &[u8]) -> u16 {
    u16::from_be_bytes([bytes[0], bytes[1]])
}

fn enter(offset: u64, marker: &[u8]) -> Result<Block, Fault> {
    let Some(Event::Block { length, end_ns, capability }) = Event::decode(BLOCK, marker) else {
        return Err(Fault::Malformed("a block marker is too short"));
    };
    let latest_ns = (end_ns > 0).then(|| end_ns.saturating_add(HOUR_NS));
    Ok(Block { end: offset + u64::from(length), capability: checked(capability)?, latest_ns })
}

fn checked(capability: u16) -> Result<Option<u16>, Fault> {
    match capability {
        NO_CAPABILITY => Ok(None),
        MAX_CAPABILITIES.. => Err(Fault::Capability(capability)),
        _ => Ok(Some(capability)),
    }
}
