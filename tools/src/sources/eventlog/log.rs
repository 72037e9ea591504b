//! The events of a whole file, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::buffer::ReadBuffer;
use super::index::{Index, MOST_STRETCHES};
use super::parser::{BlockCursor, RawEvent};
use super::{Damage, DamageKind, EventLogError, Facts, MAGIC, Parser, Timed};
use crate::sources::decode::unpacked;

/// The read buffers of all lanes together.
const BUFFER_BYTES: usize = 8 << 20;

/// Merges the capabilities by time, and equal times in the order of the file. It reads each
/// capability at its own place, so its memory does not depend on the length of the log.
pub struct EventLog {
    file: Arc<SharedFile>,
    index: Arc<Index>,
    /// One for each lane, from the first event on.
    cursors: Vec<Cursor>,
    /// The time and offset of each cursor's event.
    queue: BinaryHeap<Reverse<(u64, u64, usize)>>,
    is_first_given: bool,
    /// The file has changed since it was opened.
    failure: Option<Damage>,
}

/// The file of a log and of those that [`EventLog::again`] makes from it.
struct SharedFile {
    file: File,
    /// By all of them together.
    bytes_read: AtomicU64,
}

impl SharedFile {
    fn new(file: File) -> Arc<Self> {
        Arc::new(Self { file, bytes_read: AtomicU64::new(0) })
    }
}

struct Cursor {
    parser: Parser<FileSlice>,
    next_stretch: usize,
    found: RawEvent,
    stretch_end: u64,
}

impl EventLog {
    /// Reads all of it once, for its [`Facts`] and any damage. What is compressed, or no plain
    /// file, goes to a temporary file on the way.
    pub fn open(file: File) -> Result<Self, EventLogError> {
        if !Self::is_plain(&file) {
            return Self::of_stream(file);
        }
        (&file).rewind()?;
        let index = Index::of(&file, MOST_STRETCHES)?;
        Ok(Self::at_start(SharedFile::new(file), Arc::new(index)))
    }

    /// The same for a pipe, or for bytes in memory.
    pub fn of_stream(input: impl Read + Send + 'static) -> Result<Self, EventLogError> {
        let (head, input) = unpacked(Box::new(input))?;
        if head != MAGIC {
            return Err(EventLogError::Foreign);
        }
        Self::spool(input, MOST_STRETCHES)
    }

    pub(super) fn spool(input: impl Read, most_stretches: usize) -> Result<Self, EventLogError> {
        let copy = tempfile::tempfile().map_err(no_copy)?;
        let index = Index::of(Tee { input, copy: &copy }, most_stretches)?;
        Ok(Self::at_start(SharedFile::new(copy), Arc::new(index)))
    }

    /// Whether this is an eventlog that can be read in place.
    pub(crate) fn is_plain(file: &File) -> bool {
        let mut head = [0; 4];
        file.read_exact_at(&mut head, 0).is_ok() && head == MAGIC
    }

    fn at_start(file: Arc<SharedFile>, index: Arc<Index>) -> Self {
        let (cursors, queue) = (Vec::new(), BinaryHeap::new());
        Self { file, index, cursors, queue, is_first_given: false, failure: None }
    }

    /// The same log from its start. This reads nothing, and the two are independent.
    pub fn again(&self) -> Self {
        Self::at_start(Arc::clone(&self.file), Arc::clone(&self.index))
    }

    /// Those of the whole log.
    pub fn facts(&self) -> &Facts {
        &self.index.facts
    }

    /// The next event. Times never fall.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an iterator cannot lend")]
    pub fn next(&mut self) -> Option<Timed<'_>> {
        self.upcoming_ns()?;
        self.is_first_given = true;
        let cursor = &self.cursors[self.queue.peek()?.0.2];
        cursor.parser.decode(cursor.found)
    }

    /// The time of the event that `next` will give.
    #[inline]
    pub(super) fn upcoming_ns(&mut self) -> Option<u64> {
        if std::mem::take(&mut self.is_first_given) {
            let mut first = self.queue.peek_mut()?;
            let number = first.0.2;
            match self.cursors[number].advance(&self.index, number, &mut self.failure) {
                Some(place) => *first = place,
                None => drop(PeekMut::pop(first)),
            }
        } else if self.cursors.is_empty() {
            self.start();
        }
        Some(self.queue.peek()?.0.0)
    }

    /// Whether it reaches its end marker.
    pub(crate) fn is_whole(&self) -> bool {
        self.index.damage.is_none() && self.failure.is_none()
    }

    #[cold]
    fn start(&mut self) {
        let lanes = self.index.lanes.len();
        for number in 0..lanes {
            let part = FileSlice { file: Arc::clone(&self.file), left: 0..0 };
            let bytes = ReadBuffer::new(part, (BUFFER_BYTES / lanes).min(64 << 10));
            let mut cursor = Cursor {
                parser: Parser::after(Arc::clone(&self.index.header), bytes),
                next_stretch: 0,
                found: RawEvent::default(),
                stretch_end: 0,
            };
            self.queue.extend(cursor.advance(&self.index, number, &mut self.failure));
            self.cursors.push(cursor);
        }
    }

    /// How far this log and its copies have read, from 0 to 1. A further pass begins at 0 again.
    pub fn share_read(&self) -> f64 {
        let stretches = self.index.lanes.iter().flat_map(|lane| &lane.stretches);
        let all = stretches.map(|it| it.end - it.start).sum::<u64>().max(1);
        (self.file.bytes_read.load(Relaxed).saturating_sub(1) % all) as f64 / all as f64
    }

    /// A line for the user about each kind of loss.
    pub fn warnings(&self) -> Vec<String> {
        let Index { damage, has_tail, end, facts, .. } = &*self.index;
        let damage = damage.as_ref().map(|it| format!("{it}; what came before is used"));
        let tail = has_tail.then(|| format!("skipped what follows the end marker at byte {end}"));
        let failure = self.failure.as_ref().map(|it| format!("the file changed in use: {it}"));
        let dropped = (facts.dropped > 0)
            .then(|| format!("the trace lacks {} events, which were dropped", facts.dropped));
        [damage, tail, failure, dropped].into_iter().flatten().collect()
    }
}

impl Cursor {
    /// Moves to the lane's next event, and gives its place in the queue.
    #[inline]
    fn advance(
        &mut self,
        index: &Index,
        number: usize,
        failure: &mut Option<Damage>,
    ) -> Option<Reverse<(u64, u64, usize)>> {
        let lane = &index.lanes[number];
        loop {
            if self.parser.offset() >= self.stretch_end {
                let next = lane.stretches.get(self.next_stretch)?;
                (self.stretch_end, self.next_stretch) = (next.end, self.next_stretch + 1);
                self.parser.bytes.input.left = next.start..next.end;
                self.parser.bytes.restart_at(next.start);
                self.parser.tally.latest_ns = 0;
                self.parser.block = BlockCursor {
                    end: next.block_end,
                    capability: lane.capability,
                    latest_ns: None,
                };
            }
            match self.parser.find() {
                Ok(Some(found)) if found.capability == lane.capability => {
                    let time_ns = found.time_ns.max(self.found.time_ns);
                    self.found = found;
                    self.found.time_ns = time_ns;
                    return Some(Reverse((time_ns, found.offset, number)));
                }
                Ok(Some(_)) => {}
                ended => {
                    let early = || self.parser.bytes.damage(DamageKind::CutOff);
                    *failure = Some(ended.err().unwrap_or_else(early));
                    return None;
                }
            }
        }
    }
}

/// Reads part of a file without moving the file's own position.
struct FileSlice {
    file: Arc<SharedFile>,
    left: Range<u64>,
}

impl Read for FileSlice {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = (self.left.end - self.left.start).min(out.len() as u64) as usize;
        let count = self.file.file.read_at(&mut out[..length], self.left.start)?;
        self.file.bytes_read.fetch_add(count as u64, Relaxed);
        self.left.start += count as u64;
        Ok(count)
    }
}

struct Tee<'a, R> {
    input: R,
    copy: &'a File,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(out)?;
        self.copy.write_all(&out[..count]).map_err(no_copy)?;
        Ok(count)
    }
}

fn no_copy(why: io::Error) -> io::Error {
    io::Error::other(format!("no temporary copy can be kept in TMPDIR: {why}"))
}
