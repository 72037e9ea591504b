//! The records of a segment. Each can be found and checked without any other.

/// No UTF-8 text holds its first byte, so no name in a frame can pass for a record.
const MARK: [u8; 3] = [0xf5, b's', b't'];
pub(super) const HEADER_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The text that the segment's frames are compressed against.
    Base = b'B' as isize,
    Frame = b'F' as isize,
}

pub(super) struct Record<'a> {
    pub(super) kind: Kind,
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
