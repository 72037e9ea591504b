//! The events of a stream, in the order of its bytes.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use sparktop_model::trace::event::{Event, NO_CAPABILITY};

use super::buffer::ReadBuffer;
use super::header::{BLOCK, Header};
use super::{Damage, DamageKind, EventLogError, MAX_CAPABILITIES};

pub(super) const ARGUMENTS: u16 = 30;
const ENVIRONMENT: u16 = 31;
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
pub(super) struct RawEvent {
    pub(super) offset: u64,
    pub(super) time_ns: u64,
    pub(super) capability: Option<u16>,
    pub(super) id: u16,
    length: u16,
}

/// The block that is being read.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockCursor {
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
    pub(super) bytes: ReadBuffer<R>,
    pub(super) block: BlockCursor,
    pub(super) tally: EventCounts,
    /// If it is there, it gets the id and the payload's place of each event that may hold secrets.
    pub(super) secrets: Option<Vec<(u16, Range<u64>)>>,
}

/// What has gone by, unknown events included.
#[derive(Clone, Copy, Default)]
pub(super) struct EventCounts {
    pub(super) events: u64,
    pub(super) latest_ns: u64,
    pub(super) capabilities: u16,
}

impl<R: Read> Parser<R> {
    /// Waits for the header.
    pub fn new(input: R) -> Result<Self, EventLogError> {
        let mut bytes = ReadBuffer::new(input, 256 << 10);
        Ok(Self::after(Arc::new(Header::read(&mut bytes)?), bytes))
    }

    pub(super) fn after(header: Arc<Header>, bytes: ReadBuffer<R>) -> Self {
        Self {
            header,
            bytes,
            block: BlockCursor::default(),
            tally: EventCounts::default(),
            secrets: None,
        }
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
    pub(super) fn decode(&self, found: RawEvent) -> Option<Timed<'_>> {
        let event = self.header.decode(found.id, self.bytes.passed(found.length.into()))?;
        Some(Timed { time_ns: found.time_ns, capability: found.capability, event })
    }

    #[inline]
    pub(super) fn find(&mut self) -> Result<Option<RawEvent>, Damage> {
        loop {
            let offset = self.bytes.offset();
            let block = if offset < self.block.end { self.block } else { BlockCursor::default() };
            let id = number(self.bytes.peek(2)?);
            let kind = match self.header.kind(id) {
                // From GHC 9.2 on, it is the last thing in the last block.
                _ if id == END && offset + 2 < block.end => {
                    return Err(self.malformed("an end marker is inside a block"));
                }
                _ if id == END => return Ok(None),
                Some(kind) => kind,
                None => return Err(self.bytes.damage(DamageKind::Undeclared(id))),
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
            if let (ARGUMENTS | ENVIRONMENT, Some(secrets)) = (id, &mut self.secrets) {
                secrets.push((id, offset + start as u64..self.bytes.offset()));
            }
            self.tally = EventCounts {
                events: self.tally.events + 1,
                latest_ns: self.tally.latest_ns.max(time_ns),
                capabilities: self.tally.capabilities.max(capability.map_or(0, |it| it + 1)),
            };
            if kind.shortest.is_some_and(|shortest| length >= shortest.into()) {
                return Ok(Some(RawEvent { offset, time_ns, capability, id, length }));
            }
        }
    }

    fn malformed(&self, what: &'static str) -> Damage {
        self.bytes.damage(DamageKind::Malformed(what))
    }
}

#[inline]
fn number(bytes: &[u8]) -> u16 {
    u16::from_be_bytes([bytes[0], bytes[1]])
}

fn enter(offset: u64, marker: &[u8]) -> Result<BlockCursor, DamageKind> {
    let Some(Event::Block { length, end_ns, capability }) = Event::decode(BLOCK, marker) else {
        return Err(DamageKind::Malformed("a block marker is too short"));
    };
    let latest_ns = (end_ns > 0).then(|| end_ns.saturating_add(HOUR_NS));
    Ok(BlockCursor { end: offset + u64::from(length), capability: checked(capability)?, latest_ns })
}

fn checked(capability: u16) -> Result<Option<u16>, DamageKind> {
    match capability {
        NO_CAPABILITY => Ok(None),
        MAX_CAPABILITIES.. => Err(DamageKind::Capability(capability)),
        _ => Ok(Some(capability)),
    }
}
