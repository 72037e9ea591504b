//! Adding frames to a store, within its limits. The time is passed in.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sparktop_model::frame::Frame;
use sparktop_model::limits::{Limit, MAX_FRAME_BYTES};
use sparktop_model::parse::FrameError;
use zstd::zstd_safe::CCtx;

use super::clock::milliseconds;
use super::disk_usage::{DiskUsage, on_disk};
use super::error::StoreError;
use super::folder::{self, FULL_BYTES, LOCK_FILE, LONGEST_SPAN_MS, SegmentName, SourceKey};
use super::segment::Segment;

/// So long, a segment keeps all its frames.
const DETAILED_MS: u64 = 3_600_000;
/// A frame whose own time is further than this from ours has a wrong clock, and is not just late.
const CLOCK_TOLERANCE_MS: u64 = 30_000;

/// How much history is kept. The oldest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For how long a frame is kept.
    pub max_age: Duration,
    /// The most disk space that all segments take together.
    pub max_bytes: u64,
}

pub(super) struct StoreWriter {
    dir: PathBuf,
    limits: Limits,
    lock: File,
    usage: DiskUsage,
    /// A file is opened for each write, so that a source costs no descriptor.
    current: HashMap<SourceKey, Segment>,
    zstd: CCtx<'static>,
}

impl StoreWriter {
    pub(super) fn open(dir: &Path, limits: Limits) -> Result<Self, StoreError> {
        let (lock, usage) = (folder::lock(dir)?, DiskUsage::of(dir)?);
        let (current, zstd) = (HashMap::new(), CCtx::create());
        Ok(Self { dir: dir.to_owned(), limits, lock, usage, current, zstd })
    }

    pub(super) fn append(&mut self, frame: &Frame, now_ms: u64) -> io::Result<()> {
        let (json, unix_ms) = dated_json(frame, now_ms)?;
        let key = SourceKey::of(&frame.source);
        let mut segment = self.current.remove(&key).filter(|it| self.takes(it, unix_ms));
        if let Some(it) = &mut segment {
            match self.write(it, frame, &json, unix_ms) {
                Ok(()) => {}
                // It was deleted: to make room, or by hand.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.usage.delete(it.name)?;
                    segment = None;
                }
                Err(error) => {
                    self.current.extend(segment.map(|it| (key, it)));
                    return Err(error);
                }
            }
        }
        let segment = match segment {
            Some(segment) => segment,
            None => self.begin(key, frame, &json, unix_ms)?,
        };
        if !frame.last {
            self.current.insert(key, segment);
        }
        Ok(())
    }

    /// What cannot be deleted now is tried again, and fails an `append` once the store is full.
    pub(super) fn expire(&mut self, now_ms: u64) {
        let _ = self.usage.delete_before(now_ms.saturating_sub(milliseconds(self.limits.max_age)));
        let _ = self.usage.shrink_to(self.limits.max_bytes);
        let oldest_ms = now_ms.saturating_sub(self.span_ms() + CLOCK_TOLERANCE_MS);
        self.current.retain(|_, segment| segment.name.start_ms >= oldest_ms);
    }

    /// Tells whether there may be more to do.
    pub(super) fn index_next(&mut self) -> bool {
        self.usage.index_one()
    }

    /// A store that is filling up gives up old detail before it gives up old times. Tells whether
    /// there may be more to do.
    pub(super) fn thin_next(&mut self, now_ms: u64) -> bool {
        self.usage.bytes > self.limits.max_bytes / 4 * 3
            && self.usage.thin_one_before(now_ms.saturating_sub(DETAILED_MS + LONGEST_SPAN_MS))
    }

    /// Segments are deleted whole, so each is a small part of either limit.
    fn takes(&self, segment: &Segment, unix_ms: u64) -> bool {
        let share = self.limits.max_bytes / (8 * (self.current.len() as u64 + 1));
        segment.length < share.clamp(16 << 10, FULL_BYTES)
            && (segment.latest_ms..segment.name.start_ms + self.span_ms()).contains(&unix_ms)
    }

    fn span_ms(&self) -> u64 {
        (milliseconds(self.limits.max_age) / 8).min(LONGEST_SPAN_MS)
    }

    fn begin(
        &mut self,
        key: SourceKey,
        frame: &Frame,
        json: &[u8],
        unix_ms: u64,
    ) -> io::Result<Segment> {
        if !self.dir.join(LOCK_FILE).try_exists()? {
            // Somebody has cleared the store by hand.
            (self.lock, self.usage) = folder::lock(&self.dir)
                .and_then(|lock| Ok((lock, DiskUsage::of(&self.dir)?)))
                .map_err(io::Error::other)?;
        }
        let mut name = SegmentName { start_ms: unix_ms, key };
        while self.usage.has(name) {
            name.start_ms += 1;
        }
        let mut segment = Segment::new(name, json);
        self.write(&mut segment, frame, json, unix_ms)
            .inspect_err(|_| _ = self.usage.delete(name))?;
        Ok(segment)
    }

    fn write(
        &mut self,
        segment: &mut Segment,
        frame: &Frame,
        json: &[u8],
        unix_ms: u64,
    ) -> io::Result<()> {
        let bytes = segment.encode(&mut self.zstd, json, unix_ms)?;
        let is_new = segment.length == 0;
        let had = if is_new { 0 } else { on_disk(segment.length) };
        let growth = on_disk(segment.length + bytes.len() as u64) - had;
        let Some(room) = self.limits.max_bytes.checked_sub(growth) else {
            return Err(io::Error::other("one frame is larger than the store's size limit"));
        };
        let mut indexer = segment.indexer.clone();
        if indexer.follow(frame, unix_ms) {
            self.usage.write_index(segment.name, &indexer)?;
        }
        segment.indexer = indexer;
        self.usage.shrink_to(room)?;
        let mut file = folder::appending().create_new(is_new).open(segment.name.path(&self.dir))?;
        if let Err(error) = file.write_all(&bytes) {
            // If this fails too, readers skip the part that was written.
            let _ = file.set_len(segment.length);
            return Err(error);
        }
        segment.note_written(bytes.len(), unix_ms);
        self.usage.enter(segment.name, segment.length, unix_ms);
        Ok(())
    }
}

/// The frame's text and time. `elapsed_ns` stands still while a machine is suspended, and clocks get
/// set, so a start that no longer adds up to the present is moved until it does.
fn dated_json(frame: &Frame, now_ms: u64) -> io::Result<(Vec<u8>, u64)> {
    let elapsed_ms = frame.elapsed_ns / 1_000_000;
    let (json, unix_ms) =
        match frame.unix_ms().filter(|it| it.abs_diff(now_ms) <= CLOCK_TOLERANCE_MS) {
            Some(own_ms) => (serde_json::to_vec(frame)?, own_ms),
            None => {
                let mut frame = frame.clone();
                Arc::make_mut(&mut frame.source).started_unix_ms = now_ms.checked_sub(elapsed_ms);
                (serde_json::to_vec(&frame)?, now_ms)
            }
        };
    if json.len() > MAX_FRAME_BYTES {
        return Err(io::Error::other(FrameError::PastLimit(Limit::Bytes)));
    }
    Ok((json, unix_ms))
}
