//! Recordings: frames as JSON Lines. `docs/recordings.md` has the format and its limits.

mod cache;
mod excerpts;
mod formats;
mod input;
mod latest;
mod memory;
mod problems;
mod range;
mod reader;
mod scanner;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod track;
mod writer;

pub use cache::{FrameCache, RecordedFinding};
#[cfg(test)]
pub(crate) use latest::last_frames;
pub use latest::{each_last_frame, is_publisher};
pub use problems::RecordingError;
use problems::Skipped;
pub(crate) use range::FURTHEST_MS;
pub use range::{Moment, Period, Range, Zone};
pub use reader::Reader;
pub(crate) use reader::answers_to;
pub use table::CsvWriter;
pub use track::Track;
pub use writer::Writer;
