//! One source's frames in a form that can be read in any order.
//!
//! A compressed file or a pipe can only be read forwards, and a day's frames do not fit in memory.
//! So they are copied to an unnamed temporary file, in blocks that are compressed one by one.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use super::Track;
use crate::findings::Log;
use crate::lock::Unpoisoned;
use crate::stats::frame::Frame;
use crate::stats::parse::parse_frame;

/// Large enough to compress well, and small enough to unpack between two drawings.
const BLOCK_BYTES: usize = 1 << 20;

/// One thread may append while another reads.
#[derive(Default)]
pub struct Tape(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    entries: Vec<Entry>,
    /// The findings of each source that has had any, by its id.
    logs: HashMap<String, Log>,
    /// Made for the first full block, so that a short recording needs no disk.
    file: Option<File>,
    /// Where in the file each block ends.
    block_ends: Vec<u64>,
    /// The block that is being filled.
    open: Vec<u8>,
    /// The block that was read last, and its number.
    unpacked: Option<(usize, Vec<u8>)>,
}

#[derive(Clone, Copy)]
struct Entry {
    elapsed_ns: u64,
    block: u32,
    start: u32,
    length: u32,
}

impl Tape {
    /// Adds the frame that `track` gave last.
    pub fn append(&self, track: &Track, frame: &Frame) -> io::Result<()> {
        let json = serde_json::to_vec(frame)?;
        let tape = &mut *self.0.lock().unpoisoned();
        if tape.open.len() >= BLOCK_BYTES {
            tape.close_block()?;
        }
        tape.entries.push(Entry {
            elapsed_ns: track.place_ns(),
            block: tape.block_ends.len() as u32,
            start: tape.open.len() as u32,
            length: json.len() as u32,
        });
        tape.open.extend(json);
        if !frame.findings.is_empty() {
            tape.logs.entry(frame.source.id.clone()).or_default().follow(&frame.findings);
        }
        Ok(())
    }

    /// The findings of this frame's source up to it.
    pub fn findings_until(&self, frame: &Frame) -> Log {
        let tape = self.0.lock().unpoisoned();
        let log = tape.logs.get(&frame.source.id).map(|log| log.before(frame.elapsed_ns));
        let mut log = log.unwrap_or_default();
        log.follow(&frame.findings);
        log
    }

    /// The place in the track of the frame with this index, or of the last if there are not so many.
    pub fn elapsed_ns(&self, index: usize) -> u64 {
        let entries = &self.0.lock().unpoisoned().entries;
        entries.get(index).or(entries.last()).map_or(0, |entry| entry.elapsed_ns)
    }

    /// The index of the last frame up to this time, else 0.
    pub fn index_at(&self, elapsed_ns: u64) -> usize {
        self.0
            .lock()
            .unpoisoned()
            .entries
            .partition_point(|it| it.elapsed_ns <= elapsed_ns)
            .saturating_sub(1)
    }

    /// The frame with this index.
    pub fn frame(&self, index: usize) -> io::Result<Frame> {
        let tape = &mut *self.0.lock().unpoisoned();
        let entry = *tape.entries.get(index).ok_or(io::ErrorKind::NotFound)?;
        let block = tape.block(entry.block as usize)?;
        parse_frame(&block[entry.start as usize..][..entry.length as usize])
            .map_err(io::Error::other)
    }
}

impl Contents {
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
