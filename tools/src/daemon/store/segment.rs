//! The segment that a source's frames are going to.
//!
//! Note "Base": a frame is mostly the same text as the one before. But if it were compressed
//! against that one, damage to a record would lose all later ones. So each is compressed against
//! the segment's *base*, a copy of its first frame. The base is stored on both sides of that frame
//! and again now and then, and any one copy will do.

use std::io;

use zstd::zstd_safe::{self, CCtx};

use super::folder::SegmentName;
use super::index::Indexer;
use super::record::{Record, RecordKind};

const LEVEL: i32 = 3;
const FRAMES_PER_BASE: u32 = 100;

pub(super) struct Segment {
    pub(super) name: SegmentName,
    /// The bytes written, which end with a whole record.
    pub(super) length: u64,
    pub(super) latest_ms: u64,
    pub(super) indexer: Indexer,
    frames: u32,
    base: Vec<u8>,
}

impl Segment {
    pub(super) fn new(name: SegmentName, first_json: &[u8]) -> Self {
        Self {
            name,
            length: 0,
            latest_ms: 0,
            indexer: Indexer::default(),
            frames: 0,
            base: first_json.to_vec(),
        }
    }

    /// What to write for the next frame.
    pub(super) fn encode(&self, zstd: &mut CCtx, json: &[u8], unix_ms: u64) -> io::Result<Vec<u8>> {
        let mut record = |kind, text: &[u8], base: &[u8]| {
            let mut payload = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
            zstd.compress_using_dict(&mut payload, text, base, LEVEL)
                .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
            io::Result::Ok(Record { kind, unix_ms, payload: &payload }.to_bytes())
        };
        let frame = record(RecordKind::Frame, json, &self.base)?;
        if !self.frames.is_multiple_of(FRAMES_PER_BASE) {
            return Ok(frame);
        }
        let base = record(RecordKind::Base, &self.base, &[])?;
        let before = if self.frames == 0 { &base[..] } else { &[] };
        Ok([before, &frame, &base].concat())
    }

    pub(super) fn note_written(&mut self, bytes: usize, unix_ms: u64) {
        self.length += bytes as u64;
        self.frames += 1;
        self.latest_ms = unix_ms;
    }
}
