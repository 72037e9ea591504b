//! The records of a segment. Each can be found and checked without any other.

/// No UTF-8 text holds its first byte, so no name in a frame can pass for a record.
const MARK: [u8; 3] = [0xf5, b's', b't'];
pub(super) const HEADER_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordKind {
    /// The text that the segment's frames are compressed against.
    Base = b'B' as isize,
    Frame = b'F' as isize,
}

pub(super) struct Record<'a> {
    pub(super) kind: RecordKind,
    pub(super) unix_ms: u64,
    pub(super) payload: &'a [u8],
}

impl Record<'_> {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + self.payload.len());
        bytes.extend(MARK);
        bytes.push(self.kind as u8);
        bytes.extend(self.unix_ms.to_le_bytes());
        bytes.extend((self.payload.len() as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(self.payload).to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend(self.payload);
        bytes
    }
}

/// What is at one place in a segment.
enum Scanned<'a> {
    Record(Record<'a>),
    /// The beginning of a record, which the end cuts short.
    CutOff,
    /// A sound header, whose payload of this length is damaged.
    BadPayload(usize),
    Damage,
}

fn look(bytes: &[u8]) -> Scanned<'_> {
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        return if bytes.starts_with(&MARK[..1]) { Scanned::CutOff } else { Scanned::Damage };
    };
    let number = |at: std::ops::Range<usize>| {
        header[at].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let is_sound = |bytes, at| u64::from(crc32fast::hash(bytes)) == number(at);
    let kind =
        [RecordKind::Base, RecordKind::Frame].into_iter().find(|&kind| kind as u8 == header[3]);
    let Some(kind) = kind.filter(|_| header.starts_with(&MARK) && is_sound(&header[..20], 20..24))
    else {
        return Scanned::Damage;
    };
    match rest.get(..number(12..16) as usize) {
        Some(payload) if is_sound(payload, 16..20) => {
            Scanned::Record(Record { kind, unix_ms: number(4..12), payload })
        }
        Some(payload) => Scanned::BadPayload(payload.len()),
        None => Scanned::CutOff,
    }
}

/// The whole records among some bytes.
pub(super) struct Scan<'a> {
    pub(super) records: Vec<Record<'a>>,
    /// How many stretches are no record.
    pub(super) damaged: u64,
    /// Whether the end falls within a record, which does not count as one of those.
    pub(super) is_cut_off: bool,
}

impl<'a> Scan<'a> {
    pub(super) fn of(mut bytes: &'a [u8]) -> Self {
        let (mut records, mut damaged, mut fault) = (Vec::new(), 0, None);
        // Bytes may be missing, so a bad payload is searched too. This bounds the cost of that.
        let mut patience = 4 * bytes.len();
        while !bytes.is_empty() && patience > 0 {
            match look(bytes) {
                Scanned::Record(record) => {
                    bytes = &bytes[HEADER_BYTES + record.payload.len()..];
                    damaged += u64::from(fault.take().is_some());
                    records.push(record);
                }
                found => {
                    fault.get_or_insert(matches!(found, Scanned::CutOff));
                    if let Scanned::BadPayload(length) = found {
                        patience = patience.saturating_sub(length);
                    }
                    let next = memchr::memmem::find(&bytes[1..], &MARK);
                    bytes = next.map_or(&[], |next| &bytes[1 + next..]);
                }
            }
        }
        damaged += u64::from(fault == Some(false));
        Self { records, damaged, is_cut_off: fault == Some(true) }
    }

    pub(super) fn of_kind(&self, kind: RecordKind) -> impl DoubleEndedIterator<Item = &Record<'a>> {
        self.records.iter().filter(move |record| record.kind == kind)
    }
}
