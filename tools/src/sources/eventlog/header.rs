//! A file's table of event types, and the dialect that it gives away.

use std::io::Read;

use sparktop_model::trace::event::Event;

use super::buffer::ReadBuffer;
use super::{Damage, DamageKind, EventLogError, MAGIC};

pub(super) const BLOCK: u16 = 18;
const FIRST_EXTENSION: u16 = 400;
const LONGEST_DESCRIPTION: usize = 1 << 16;
/// No event that we know needs more.
const ZEROS: [u8; 64] = [0; 64];

#[derive(Clone, Copy)]
pub(super) struct EventType {
    /// `None` if each event states its own.
    pub(super) size: Option<u16>,
    /// The shortest payload that we understand, if we know the type.
    pub(super) shortest: Option<u8>,
}

#[derive(Default)]
pub(super) struct Header {
    kinds: Vec<Option<EventType>>,
    /// Early 2009 had no blocks, and began each payload with its capability.
    pub(super) has_capability_first: bool,
    /// It began with threads of 8 bytes, too.
    has_wide_threads: bool,
    /// GHC 7.8.2 gave `readMVar` status 8, and moved the later ones up.
    has_shifted_statuses: bool,
}

impl Header {
    pub(super) fn read(bytes: &mut ReadBuffer<impl Read>) -> Result<Self, EventLogError> {
        match bytes.take::<4>() {
            Ok(magic) if magic == MAGIC => {}
            Err(Damage { fault: DamageKind::Unreadable(why), .. }) => return Err(why.into()),
            _ => return Err(EventLogError::Foreign),
        }
        expect(bytes, b"hetb")?;
        let mut header = Self::default();
        while bytes.peek(4)? != b"hete" {
            expect(bytes, b"etb\0")?;
            let (id, size) = (u16::from_be_bytes(bytes.take()?), u16::from_be_bytes(bytes.take()?));
            // Another writer may give the numbers of our extensions a meaning of its own.
            let may_be_known = text(bytes)?.starts_with(b"sparktop") || id < FIRST_EXTENSION;
            text(bytes)?;
            expect(bytes, b"ete\0")?;
            header.kinds.resize(header.kinds.len().max(usize::from(id) + 1), None);
            let size = Some(size).filter(|&size| size != u16::MAX);
            header.kinds[usize::from(id)] =
                Some(EventType { size, shortest: may_be_known.then_some(0) });
        }
        expect(bytes, b"hetehdredatb")?;
        header.settle_dialect();
        Ok(header)
    }

    fn settle_dialect(&mut self) {
        let size = |id| self.kind(id).and_then(|kind| kind.size);
        let (create, gc) = (size(0), size(9));
        self.has_capability_first = self.kind(BLOCK).is_none() && gc == Some(2);
        self.has_wide_threads = self.has_capability_first && create == Some(10);
        self.has_shifted_statuses = self.kind(58).is_some() && self.kind(59).is_none();
        // GHC 6.12 declares sizes that it does not write. No later one has only types below 20.
        let has_wrong_sizes = create == Some(8) && self.kinds.len() <= 20;
        // Mercury took 39 for a text and 40 for the call of `main`, before GHC gave them to sparks.
        let is_early_mercury = self.kind(39).is_some_and(|kind| kind.size.is_none());
        for id in (0..=u16::MAX).take(self.kinds.len()) {
            let Some(mut kind) = self.kind(id) else { continue };
            match id {
                0 | 1 | 3 | 5 | 15 if has_wrong_sizes => kind.size = Some(4),
                2 | 4 | 6 | 8 if has_wrong_sizes => kind.size = Some(6),
                17 if has_wrong_sizes => kind.size = Some(2),
                39 | 40 if is_early_mercury => kind.shortest = None,
                _ => {}
            }
            let fits = |length: &u8| self.decode(id, &ZEROS[..usize::from(*length)]).is_some();
            kind.shortest = kind.shortest.and_then(|_| (0..=ZEROS.len() as u8).find(fits));
            self.kinds[usize::from(id)] = Some(kind);
        }
    }

    #[inline]
    pub(super) fn kind(&self, id: u16) -> Option<EventType> {
        *self.kinds.get(usize::from(id))?
    }

    /// The event as today's GHC would have written it.
    #[inline]
    pub(super) fn decode<'a>(&self, mut id: u16, mut payload: &'a [u8]) -> Option<Event<'a>> {
        if self.has_capability_first {
            let has_thread = self.has_wide_threads && matches!(id, 0..=6 | 8 | 14 | 15);
            payload = payload.get(if has_thread { 6 } else { 2 }..)?;
            match id {
                13 => return Some(Event::SparkCreate),
                14 => id = 15,
                _ => {}
            }
        }
        match id {
            2 => {
                let (&[a, b, c, d, high, low], rest) = payload.split_first_chunk()?;
                let status = match u16::from_be_bytes([high, low]) {
                    8 if self.has_shifted_statuses => 20,
                    later @ 9..=20 if self.has_shifted_statuses => later - 1,
                    status => status,
                };
                // Up to GHC 7.0 there is no owner.
                let blocked_on = rest.first_chunk().map_or(0, |it| u32::from_be_bytes(*it));
                let thread = u32::from_be_bytes([a, b, c, d]);
                Some(Event::StopThread { thread, status, blocked_on })
            }
            // The spark events of GHC 7.0 and before begin with a thread.
            5 => Some(Event::SparkRun),
            6 => Event::decode(39, payload.get(4..)?),
            _ => Event::decode(id, payload),
        }
    }
}

fn expect<const N: usize>(
    bytes: &mut ReadBuffer<impl Read>,
    marker: &[u8; N],
) -> Result<(), Damage> {
    if bytes.peek(N)? != marker {
        return Err(bytes.damage(DamageKind::Malformed("a marker of its header is missing")));
    }
    bytes.pass(N);
    Ok(())
}

fn text(bytes: &mut ReadBuffer<impl Read>) -> Result<&[u8], Damage> {
    let length = u32::from_be_bytes(bytes.take()?) as usize;
    if length > LONGEST_DESCRIPTION {
        return Err(
            bytes.damage(DamageKind::Malformed("a description is past the limit of 64 KiB"))
        );
    }
    bytes.peek(length)?;
    bytes.pass(length);
    Ok(bytes.passed(length))
}
