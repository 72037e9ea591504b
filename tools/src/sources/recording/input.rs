//! What the reader needs of any kind of input.

use sparktop_model::frame::{Frame, Source};

use super::RecordingError;
use crate::sources::eventlog::{EventLog, EventLogFrames};

/// One kind of input, as the frames of all its sources.
pub(super) trait FrameReader: Send {
    /// It reads no further than it must, since the input may be a pipe with more to come.
    fn next_frame(&mut self) -> Option<Frame>;

    /// How many bytes of names and histograms the latest frame may hold.
    fn text_bytes(&self) -> usize;

    /// A line for the user about each kind of loss so far.
    fn notes(&self) -> Vec<String>;

    /// The most telling reason for there having been no frame at all.
    fn why_empty(&mut self) -> RecordingError;

    /// Whether a replay of `followed` should move on to the source of the latest frame.
    fn supersedes(&self, _latest: &Frame, _followed: &Source) -> bool {
        false
    }

    /// The events behind the frames, from their start.
    fn eventlog(&self) -> Option<EventLog> {
        None
    }
}

impl FrameReader for EventLogFrames {
    fn next_frame(&mut self) -> Option<Frame> {
        self.next()
    }

    fn text_bytes(&self) -> usize {
        // Its frames share their names, and have three histograms.
        128 << 10
    }

    fn notes(&self) -> Vec<String> {
        self.log.warnings()
    }

    fn why_empty(&mut self) -> RecordingError {
        RecordingError::Empty
    }

    fn eventlog(&self) -> Option<EventLog> {
        Some(self.log.again())
    }
}
