//! One source's frames in a form that can be read in any order.
//!
//! A compressed file or a pipe can only be read forwards, and a day's frames do not fit in memory.
//! So they are copied to an unnamed temporary file, in blocks that are compressed one by one.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;
use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::findings::FindingLog;
use sparktop_model::frame::Frame;
use sparktop_model::parse::parse_frame;
use sparktop_model::stack_table::StackTable;

use super::Track;

/// Large enough to compress well, and small enough to unpack between two drawings.
const BLOCK_BYTES: usize = 1 << 20;

/// One thread may append while another reads.
#[derive(Default)]
pub struct FrameCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    /// Made with the first frame.
    stacks: Option<StackTable>,
    entries: Vec<FrameLocation>,
    /// The findings of each source that has had any, by its id.
    logs: HashMap<String, FindingLog>,
    /// The place of the frame that first had each of those.
    first_places: HashMap<FindingKey, u64>,
    /// Made for the first full block, so that a short recording needs no disk.
    file: Option<File>,
    /// Where in the file each block ends.
    block_ends: Vec<u64>,
    /// The block that is being filled.
    open: Vec<u8>,
    /// The block that was read last, and its number.
    unpacked: Option<(usize, Vec<u8>)>,
}

/// With the id of its source.
type FindingKey = (String, FindingKind, u64, Option<u32>);

fn key(source_id: &str, finding: &Finding) -> FindingKey {
    (source_id.to_owned(), finding.kind, finding.from_ns, finding.pid())
}

/// A finding anywhere in a recording.
#[derive(Clone, Debug)]
pub struct RecordedFinding {
    /// The place in the track of the first frame that has it.
    pub place_ns: u64,
    /// Whose it is.
    pub source_id: String,
    /// As it was last seen.
    pub finding: Finding,
}

#[derive(Clone, Copy)]
struct FrameLocation {
    elapsed_ns: u64,
    block: u32,
    start: u32,
    length: u32,
}

impl FrameCache {
    /// Adds the frame that `track` gave last.
    pub fn append(&self, track: &Track, frame: &Frame) -> io::Result<()> {
        let cache = &mut *self.0.lock();
        let json = serde_json::to_vec(
            &cache.stacks.get_or_insert_with(StackTable::for_random_access).abridge(frame),
        )?;
        if cache.open.len() >= BLOCK_BYTES {
            cache.close_block()?;
        }
        cache.entries.push(FrameLocation {
            elapsed_ns: track.place_ns(),
            block: cache.block_ends.len() as u32,
            start: cache.open.len() as u32,
            length: json.len() as u32,
        });
        cache.open.extend(json);
        if !frame.findings.is_empty() || cache.logs.contains_key(&frame.source.id) {
            cache.logs.entry(frame.source.id.clone()).or_default().follow(&frame.findings);
        }
        for finding in &frame.findings {
            cache.first_places.entry(key(&frame.source.id, finding)).or_insert(track.place_ns());
        }
        Ok(())
    }

    /// All findings so far, in the order of their places.
    pub fn findings(&self) -> Vec<RecordedFinding> {
        let cache = &*self.0.lock();
        let all =
            cache.logs.iter().flat_map(|(id, log)| log.findings().iter().map(move |it| (id, it)));
        let mut all = Vec::from_iter(all.filter_map(|(id, finding)| {
            let place_ns = *cache.first_places.get(&key(id, finding))?;
            Some(RecordedFinding { place_ns, source_id: id.clone(), finding: finding.clone() })
        }));
        all.sort_by_key(|it| it.place_ns);
        all
    }

    /// The findings of this frame's source up to it.
    pub fn findings_until(&self, frame: &Frame) -> FindingLog {
        let cache = self.0.lock();
        let log = cache.logs.get(&frame.source.id).map(|log| log.before(frame.elapsed_ns));
        let mut log = log.unwrap_or_default();
        log.follow(&frame.findings);
        log
    }

    /// The place in the track of the frame with this index, or of the last if there are not so many.
    pub fn elapsed_ns(&self, index: usize) -> u64 {
        let entries = &self.0.lock().entries;
        entries.get(index).or(entries.last()).map_or(0, |entry| entry.elapsed_ns)
    }

    /// The index of the last frame up to this time, else 0.
    pub fn index_at(&self, elapsed_ns: u64) -> usize {
        self.0.lock().entries.partition_point(|it| it.elapsed_ns <= elapsed_ns).saturating_sub(1)
    }

    /// The frame with this index.
    pub fn frame(&self, index: usize) -> io::Result<Frame> {
        let cache = &mut *self.0.lock();
        let entry = *cache.entries.get(index).ok_or(io::ErrorKind::NotFound)?;
        let block = cache.block(entry.block as usize)?;
        let mut frame = parse_frame(&block[entry.start as usize..][..entry.length as usize])
            .map_err(io::Error::other)?;
        cache.stacks.iter_mut().for_each(|it| it.restore(&mut frame));
        Ok(frame)
    }
}

impl Cached {
    fn close_block(&mut self) -> io::Result<()> {
        let start = self.block_ends.last().copied().unwrap_or(0);
        let packed = zstd::bulk::compress(&self.open, 1)?;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&packed, start)?;
        self.block_ends.push(start + packed.len() as u64);
        self.open.clear();
        Ok(())
    }

    fn block(&mut self, number: usize) -> io::Result<&[u8]> {
        let (Some(file), Some(&end)) = (&self.file, self.block_ends.get(number)) else {
            return Ok(&self.open);
        };
        let block = match self.unpacked.take() {
            Some((held, block)) if held == number => block,
            _ => {
                let start = number.checked_sub(1).map_or(0, |before| self.block_ends[before]);
                let mut packed = vec![0; (end - start) as usize];
                file.read_exact_at(&mut packed, start)?;
                zstd::decode_all(packed.as_slice())?
            }
        };
        Ok(&self.unpacked.insert((number, block)).1)
    }
}
