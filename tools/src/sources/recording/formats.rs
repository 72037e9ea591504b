//! The kinds of input that hold frames. Each is told by its content, never by its name.

use std::fs::File;
use std::io::Read;

use super::RecordingError;
use super::input::FrameReader;
use super::text::TextReader;
use crate::sources::decode;
use crate::sources::eventlog::{self, EventLog, EventLogFrames};
use crate::sources::go::Schedtrace;

/// Text is what remains when the first bytes are those of no binary format.
pub(super) fn open(
    bytes: impl Read + Send + 'static,
) -> Result<Box<dyn FrameReader>, RecordingError> {
    let (head, bytes) = decode::unpacked(Box::new(bytes))?;
    if head == eventlog::MAGIC {
        return Ok(Box::new(EventLogFrames::new(EventLog::of_stream(bytes)?)));
    }
    Ok(Box::new(TextReader::new(decode::text(bytes), vec![Box::new(Schedtrace::default())])))
}

/// The same, but a plain eventlog is read in place.
pub(super) fn open_file(file: File) -> Result<Box<dyn FrameReader>, RecordingError> {
    if !EventLog::is_plain(&file) {
        return open(file);
    }
    Ok(Box::new(EventLogFrames::new(EventLog::open(file)?)))
}
