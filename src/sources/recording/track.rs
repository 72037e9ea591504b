//! The frames of one source, in the order of time.

use std::sync::Arc;

use super::{Reader, RecordingError};
use crate::stats::frame::{Frame, Source};

/// Follows the first source that a reader gives.
pub struct Track {
    reader: Reader,
    source: Arc<Source>,
    reached: (u64, u64),
    of_others: u64,
    out_of_order: u64,
}

impl Track {
    /// The track and its first frame.
    pub fn start(mut reader: Reader) -> Result<(Self, Frame), RecordingError> {
        let first = reader.next_frame()?.ok_or(RecordingError::Empty)?;
        let (source, reached) = (Arc::clone(&first.source), (first.elapsed_ns, first.seq));
        Ok((Self { reader, source, reached, of_others: 0, out_of_order: 0 }, first))
    }

    /// A line for the user about each kind of thing that was left out.
    pub fn notes(&self) -> Vec<String> {
        let counts = [
            (self.of_others, "of other sources; --source picks one"),
            (self.out_of_order, "that go back in time"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0);
        let mut notes = self.reader.skipped().notes();
        notes.extend(counts.map(|(count, which)| format!("skipped {count} frames {which}")));
        notes
    }

    /// The text of the frame that was given last.
    pub(super) fn json(&self) -> &[u8] {
        self.reader.json()
    }
}

impl Iterator for Track {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        loop {
            let frame = self.reader.next_frame().ok()??;
            if frame.source.id != self.source.id {
                self.of_others += 1;
            } else if (frame.elapsed_ns, frame.seq) < self.reached {
                self.out_of_order += 1;
            } else {
                self.reached = (frame.elapsed_ns, frame.seq);
                return Some(frame);
            }
        }
    }
}
