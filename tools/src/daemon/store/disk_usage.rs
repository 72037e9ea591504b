//! What the segments of a store take up, and which of them go first.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::clock::unix_ms;
use super::contents::SegmentContents;
use super::error::StoreError;
use super::folder::{self, LONGEST_SPAN_MS, SegmentName};
use super::index::{self, Indexer};
use super::thinning;

pub(super) struct DiskUsage {
    dir: PathBuf,
    segments: BTreeMap<SegmentName, SegmentSize>,
    pub(super) bytes: u64,
    /// The segments up to this one have had their turn to be thinned.
    thinned: Bound<SegmentName>,
    /// What each segment's index takes, unless that is empty.
    index_bytes: BTreeMap<SegmentName, u64>,
    /// Those that had no index when the store was opened, the latest last.
    unindexed: Vec<SegmentName>,
}

struct SegmentSize {
    bytes: u64,
    latest_ms: u64,
}

/// A file takes whole blocks, which matters when many programs live for a moment each.
pub(super) fn on_disk(length: u64) -> u64 {
    length.max(1).next_multiple_of(4096)
}

impl DiskUsage {
    pub(super) fn of(dir: &Path) -> Result<Self, StoreError> {
        let mut usage = Self {
            dir: dir.to_owned(),
            segments: BTreeMap::new(),
            bytes: 0,
            thinned: Bound::Unbounded,
            index_bytes: BTreeMap::new(),
            unindexed: Vec::new(),
        };
        for name in folder::segments(dir)? {
            let Ok(file) = name.path(dir).metadata() else { continue };
            let written_ms = file.modified().map_or(u64::MAX, unix_ms);
            let end_ms = name.start_ms.saturating_add(LONGEST_SPAN_MS);
            usage.enter(name, file.len(), written_ms.min(end_ms));
            match index::path(dir, name).metadata() {
                Ok(file) => usage.enter_index(name, file.len()),
                Err(_) => usage.unindexed.push(name),
            }
        }
        index::remove_all_but(dir, |name| usage.has(name));
        Ok(usage)
    }

    pub(super) fn has(&self, name: SegmentName) -> bool {
        self.segments.contains_key(&name)
    }

    pub(super) fn enter(&mut self, name: SegmentName, length: u64, latest_ms: u64) {
        let was = self.segments.insert(name, SegmentSize { bytes: on_disk(length), latest_ms });
        self.bytes = self.bytes - was.map_or(0, |it| it.bytes) + on_disk(length);
    }

    fn enter_index(&mut self, name: SegmentName, length: u64) {
        self.bytes -= self.index_bytes.remove(&name).unwrap_or(0);
        if length > 0 {
            self.bytes += on_disk(length);
            self.index_bytes.insert(name, on_disk(length));
        }
    }

    pub(super) fn write_index(&mut self, name: SegmentName, indexer: &Indexer) -> io::Result<()> {
        let bytes = indexer.to_bytes()?;
        index::write(&self.dir, name, &bytes)?;
        self.enter_index(name, bytes.len() as u64);
        Ok(())
    }

    /// Gives one of the segments that lack an index its own, and tells whether there was one.
    pub(super) fn index_one(&mut self) -> bool {
        let Some(name) = self.unindexed.pop() else { return false };
        if self.has(name)
            && let Ok(contents) = SegmentContents::read(&self.dir, name)
        {
            let _ = self.write_index(name, &Indexer::of(&contents));
        }
        true
    }

    pub(super) fn delete(&mut self, name: SegmentName) -> io::Result<()> {
        index::remove(&self.dir, name)?;
        self.enter_index(name, 0);
        match fs::remove_file(name.path(&self.dir)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => self.bytes -= self.segments.remove(&name).map_or(0, |it| it.bytes),
        }
        Ok(())
    }

    pub(super) fn shrink_to(&mut self, bytes: u64) -> io::Result<()> {
        while self.bytes > bytes
            && let Some((&oldest, _)) = self.segments.first_key_value()
        {
            self.delete(oldest)?;
        }
        Ok(())
    }

    /// Gives the next segment its turn, and tells whether there was one from before this time.
    pub(super) fn thin_one_before(&mut self, unix_ms: u64) -> bool {
        let next = self.segments.range((self.thinned, Bound::Unbounded)).next();
        let Some((&name, &SegmentSize { latest_ms, .. })) =
            next.filter(|(it, _)| it.start_ms < unix_ms)
        else {
            return false;
        };
        self.thinned = Bound::Excluded(name);
        // One that cannot be thinned stays as it is, until it is the oldest.
        if let Ok(Some(length)) = thinning::thin(&self.dir, name) {
            self.enter(name, length, latest_ms);
        }
        true
    }

    /// Deletes the segments that have no frame from this time on.
    pub(super) fn delete_before(&mut self, unix_ms: u64) -> io::Result<()> {
        let begun = self.segments.iter().take_while(|(name, _)| name.start_ms < unix_ms);
        let ended = begun.filter(|(_, entry)| entry.latest_ms < unix_ms).map(|(&name, _)| name);
        Vec::from_iter(ended).into_iter().try_for_each(|name| self.delete(name))
    }
}
