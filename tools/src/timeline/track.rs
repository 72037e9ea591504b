//! Records in time order: full chunks in a file, and the last one in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use super::LaneSummary;
use super::transition::{LaneTotals, Transition};

/// More would save memory and slow each read. Tests cross many chunks with few events.
const RECORDS: usize = if cfg!(test) { 4 } else { 128 };
const CHUNK_BYTES: usize = LaneTotals::BYTES + RECORDS * Transition::BYTES;

/// The file that all tracks share, while it is written.
pub(super) struct ChunkFile {
    file: BufWriter<File>,
    chunks: u64,
}

impl ChunkFile {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::with_capacity(1 << 18, tempfile::tempfile()?), chunks: 0 })
    }

    pub(super) fn finish(self) -> io::Result<File> {
        Ok(self.file.into_inner()?)
    }
}

struct StoredChunk {
    number: u64,
    last_ns: u64,
    /// One more than the time of the track's last switch so far, or 0.
    past_switch_ns: u64,
}

#[derive(Default)]
pub(super) struct LaneTrack {
    stored: Vec<StoredChunk>,
    open: Vec<u8>,
    totals: LaneTotals,
    last_ns: u64,
    past_switch_ns: u64,
}

impl LaneTrack {
    pub(super) fn push(
        &mut self,
        record: &Transition,
        chunk_file: &mut ChunkFile,
    ) -> io::Result<()> {
        if self.open.len() == CHUNK_BYTES {
            chunk_file.file.write_all(&self.open)?;
            let Self { last_ns, past_switch_ns, .. } = *self;
            self.stored.push(StoredChunk { number: chunk_file.chunks, last_ns, past_switch_ns });
            chunk_file.chunks += 1;
            self.open.clear();
        }
        if self.open.is_empty() {
            self.totals.encode(&mut self.open);
        }
        self.open.extend_from_slice(&record.encode());
        self.totals.add(record);
        self.last_ns = record.time_ns;
        if record.ends_a_stretch() {
            self.past_switch_ns = record.time_ns + 1;
        }
        Ok(())
    }

    /// Corrects why a thread stopped, if that is the last record.
    pub(super) fn amend(&mut self, thread: u32, from: u16, to: u16) {
        if let Some(bytes) = self.open.last_chunk_mut() {
            let record = Transition::decode(bytes);
            if (record.thread, record.status) == (thread, from) {
                *bytes = Transition { status: to, ..record }.encode();
            }
        }
    }

    pub(super) fn switched_ns(&self) -> Option<u64> {
        self.past_switch_ns.checked_sub(1)
    }

    fn chunk(&self, file: &File, index: usize) -> io::Result<Cow<'_, [u8]>> {
        let Some(chunk) = self.stored.get(index) else { return Ok(Cow::Borrowed(&self.open)) };
        let mut bytes = vec![0; CHUNK_BYTES];
        file.read_exact_at(&mut bytes, chunk.number * CHUNK_BYTES as u64)?;
        Ok(Cow::Owned(bytes))
    }

    pub(super) fn tallies(&self, file: &File, edges: &[u64]) -> io::Result<Vec<LaneSummary>> {
        let (mut loaded, mut chunk) = (None, Cow::Borrowed(&[][..]));
        let (mut totals, mut added) = (LaneTotals::default(), 0);
        let mut running = Vec::with_capacity(edges.len());
        for &edge in edges {
            let index = self.stored.partition_point(|chunk| chunk.last_ns < edge);
            if loaded.replace(index) != Some(index) && !self.open.is_empty() {
                chunk = self.chunk(file, index)?;
                (totals, added) = (LaneTotals::decode(&chunk), 0);
            }
            for record in records(&chunk, added).take_while(|record| record.time_ns < edge) {
                totals.add(&record);
                added += 1;
            }
            running.push(totals.until(edge));
        }
        Ok(running.windows(2).map(|pair| pair[1].since(&pair[0])).collect())
    }

    /// The first switch at or after `ns`, after the time of the one before it.
    pub(super) fn switch_from(
        &self,
        file: &File,
        ns: u64,
    ) -> io::Result<Option<(Option<u64>, Transition)>> {
        let index = self.stored.partition_point(|chunk| chunk.past_switch_ns <= ns);
        let mut before =
            self.stored[..index].last().and_then(|it| it.past_switch_ns.checked_sub(1));
        for record in records(&self.chunk(file, index)?, 0).filter(Transition::ends_a_stretch) {
            if record.time_ns >= ns {
                return Ok(Some((before, record)));
            }
            before = Some(record.time_ns);
        }
        Ok(None)
    }
}

fn records(chunk: &[u8], skipped: usize) -> impl Iterator<Item = Transition> {
    let rest = chunk.get(LaneTotals::BYTES + skipped * Transition::BYTES..).unwrap_or_default();
    rest.as_chunks().0.iter().map(Transition::decode)
}
