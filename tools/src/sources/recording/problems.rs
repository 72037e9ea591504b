//! What can be wrong with a recording: with all of it, or with parts that are left out.

use std::io;

use sparktop_model::parse::FrameError;

use crate::sources::eventlog::EventLogError;

/// Why a recording gives no frames.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    /// The system or the decompressor refused.
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    /// It holds nothing, or only blank space.
    #[error("it is empty")]
    Empty,
    /// It holds something else.
    #[error("it is not a sparktop recording: no line holds a frame, or Go's schedtrace")]
    Foreign,
    /// It is another runtime's log that gives no frame, for this reason.
    #[error("{0}")]
    Log(String),
    /// It is an eventlog that gives no events.
    #[error(transparent)]
    EventLog(#[from] EventLogError),
    /// It ends within its first object.
    #[error("it is cut off before the end of its first frame")]
    CutOff,
    /// Its frames are too new, too large or damaged.
    #[error("line {0} is {1}")]
    Refused(u64, FrameError),
    /// It has frames, but not of the source that was asked for.
    #[error("it has no source `{wanted}`; it has {present}")]
    NoSuchSource {
        /// The id, name or pid.
        wanted: String,
        /// The first few sources in it.
        present: String,
    },
    /// It has frames, but none in the range.
    #[error("it has nothing {range}; {present}")]
    NothingInRange {
        /// The range, with its days settled.
        range: String,
        /// When its frames are from.
        present: String,
    },
    /// The range is empty whatever the frames.
    #[error("the range {0} does not end after it begins")]
    Backwards(String),
    /// The last frames of its sources do not fit in memory together.
    #[error(
        "its sources are past the limit of {0} MiB together; pick one by its id with --source, or narrow the range"
    )]
    TooManySources(usize),
}

/// What a reader has left out so far.
#[derive(Debug, Default)]
pub(super) struct Skipped {
    /// How many lines held no frame, and the first of them.
    pub(super) lines: Option<(u64, u64)>,
    /// How many frames were refused, and the line and the reason of the first.
    pub(super) frames: Option<(u64, u64, FrameError)>,
    /// The line of an object that the end cuts short.
    pub(super) cut_off: Option<u64>,
    /// The line at which reading failed, and why.
    pub(super) failure: Option<(u64, io::Error)>,
}

impl Skipped {
    /// A line for the user about each kind of loss, given the words for one and many good lines.
    pub(super) fn notes(&self, [one, many]: [&str; 2]) -> Vec<String> {
        let lines = self.lines.map(|(count, first)| match count {
            1 => format!("skipped line {first}, which is not {one}"),
            _ => format!("skipped {count} lines that are not {many}, from line {first} on"),
        });
        let frames = self.frames.as_ref().map(|(count, first, why)| match count {
            1 => format!("skipped line {first}, which is {why}"),
            _ => format!("skipped {count} frames; the first, on line {first}, is {why}"),
        });
        let cut_off = self.cut_off.map(|line| format!("skipped line {line}, which is cut off"));
        let failure = self.failure.as_ref().map(|(line, why)| match why.kind() {
            io::ErrorKind::UnexpectedEof => {
                format!("the compressed data is cut off at line {line}")
            }
            _ => format!("skipped all from line {line} on, which cannot be read: {why}"),
        });
        [lines, frames, cut_off, failure].into_iter().flatten().collect()
    }

    /// The most telling reason for there being no frame at all.
    pub(super) fn into_error(self) -> RecordingError {
        match self {
            Self { frames: Some((_, line, why)), .. } => RecordingError::Refused(line, why),
            Self { failure: Some((_, why)), .. } => why.into(),
            Self { lines: Some(_), .. } => RecordingError::Foreign,
            Self { cut_off: Some(_), .. } => RecordingError::CutOff,
            _ => RecordingError::Empty,
        }
    }
}
