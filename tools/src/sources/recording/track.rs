//! The frames of one program, in the order of time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::frame::{Frame, Source};

use super::{Reader, RecordingError, is_publisher};
use crate::sources::eventlog::EventLog;

/// How far to look for a publisher before anything is shown. A pipe may be live, hence the time.
const LOOK_AHEAD_BYTES: usize = 16 << 20;
const LOOK_AHEAD_TIME: Duration = Duration::from_millis(500);

/// Follows a reader's first publisher, else its first source. It moves on to a publisher that comes
/// too late to be waited for, and in a store or a Go capture to the program's next run.
pub struct Track {
    reader: Reader,
    ahead: VecDeque<Frame>,
    source: Arc<Source>,
    /// The `elapsed_ns` and `seq` of the frame that was given last, and its wall-clock time.
    reached: (u64, u64),
    reached_ms: Option<u64>,
    place_ns: u64,
    of_others: u64,
    out_of_order: u64,
    changes: u64,
    failure: Option<RecordingError>,
}

impl Track {
    /// The track and its first frame.
    pub fn start(mut reader: Reader) -> Result<(Self, Frame), RecordingError> {
        let mut first = reader.next_frame()?.ok_or(RecordingError::Empty)?;
        let (mut ahead, mut of_others) = (VecDeque::new(), 0);
        let (started, mut bytes) = (Instant::now(), 0);
        while !is_publisher(&first.source)
            && bytes < LOOK_AHEAD_BYTES
            && started.elapsed() < LOOK_AHEAD_TIME
            && let Some(frame) = reader.next_frame()?
        {
            bytes += reader.bytes_of(&frame);
            if is_publisher(&frame.source) {
                (first, of_others) = (frame, 1 + ahead.len() as u64);
                ahead.clear();
            } else {
                ahead.push_back(frame);
            }
        }
        let track = Self {
            reader,
            ahead,
            source: Arc::clone(&first.source),
            reached: (first.elapsed_ns, first.seq),
            reached_ms: first.unix_ms(),
            place_ns: first.elapsed_ns,
            of_others,
            out_of_order: 0,
            changes: 0,
            failure: None,
        };
        Ok((track, first))
    }

    /// Where the frame that was given last stands. This is its `elapsed_ns` until the source
    /// changes, and goes on from there without a gap.
    pub fn place_ns(&self) -> u64 {
        self.place_ns
    }

    /// See [`Reader::eventlog`].
    pub fn eventlog(&self) -> Option<EventLog> {
        self.reader.eventlog()
    }

    /// A line for the user about each kind of thing that was left out.
    pub fn notes(&self) -> Vec<String> {
        let counts = [
            (self.of_others, "of other sources; --source picks one"),
            (self.out_of_order, "that go back in time"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let mut notes = self.reader.notes();
        notes.extend(counts.map(|(count, which)| format!("skipped {count} frames {which}")));
        notes.extend(self.failure.iter().map(|why| format!("skipped the rest: {why}")));
        if self.changes > 0 {
            notes.push(format!("played {} runs in turn, each counted apart", self.changes + 1));
        }
        notes
    }

    fn gives_way_to(&self, frame: &Frame) -> bool {
        match (is_publisher(&self.source), is_publisher(&frame.source)) {
            (false, true) => true,
            (true, false) => false,
            _ if self.reader.supersedes(frame, &self.source) => true,
            // Elsewhere, the source that is being followed may yet go on.
            _ => self.reader.gives_runs_in_turn() && frame.unix_ms() >= self.reached_ms,
        }
    }

    fn read(&mut self) -> Option<Frame> {
        let next = self.ahead.pop_front().map(Ok).or_else(|| self.reader.next_frame().transpose());
        next?.map_err(|why| self.failure = Some(why)).ok()
    }
}

impl Iterator for Track {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        loop {
            let frame = self.read()?;
            let step_ns = if frame.source.id == self.source.id {
                if (frame.elapsed_ns, frame.seq) < self.reached {
                    self.out_of_order += 1;
                    continue;
                }
                frame.elapsed_ns - self.reached.0
            } else if self.gives_way_to(&frame) {
                (self.source, self.changes) = (Arc::clone(&frame.source), self.changes + 1);
                frame.interval_ns.max(1)
            } else {
                self.of_others += 1;
                continue;
            };
            (self.reached, self.reached_ms) = ((frame.elapsed_ns, frame.seq), frame.unix_ms());
            self.place_ns = self.place_ns.saturating_add(step_ns);
            return Some(frame);
        }
    }
}
