//! The kinds of input that hold frames. Each is told by its content, never by its name.

use std::fs::File;
use std::io::Read;

use super::text::Text;
use super::{RecordingError, decode};
use crate::sources::eventlog::{self, EventLog, Series};
use crate::stats::frame::{Frame, Source};

/// One kind of input, as the frames of all its sources.
pub(super) trait Input: Send {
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

/// Text is what remains when the first bytes are those of no binary format.
pub(super) fn open(bytes: impl Read + Send + 'static) -> Result<Box<dyn Input>, RecordingError> {
    let (head, bytes) = decode::unpacked(Box::new(bytes))?;
    if head == eventlog::MAGIC {
        return Ok(Box::new(Series::new(EventLog::of_stream(bytes)?)));
    }
    Ok(Box::new(Text::new(decode::text(&head, bytes))))
}

/// The same, but a plain eventlog is read in place.
pub(super) fn open_file(file: File) -> Result<Box<dyn Input>, RecordingError> {
    if !EventLog::is_plain(&file) {
        return open(file);
    }
    Ok(Box::new(Series::new(EventLog::open(file)?)))
}

impl Input for Series {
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
