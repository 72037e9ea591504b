//! Recordings: frames as JSON Lines. `docs/recordings.md` has the format and its limits.

mod decode;
mod input;
mod latest;
mod memory;
mod problems;
mod range;
mod reader;
mod scanner;
mod table;
mod tape;
#[cfg(test)]
mod tests;
mod text;
mod track;
mod writer;

pub(crate) use decode::unpacked;
pub(crate) use latest::is_publisher;
pub use latest::{last_frames, principal};
pub use problems::RecordingError;
use problems::Skipped;
pub use range::{Moment, Period, Range, Zone};
pub use reader::Reader;
pub(crate) use reader::answers_to;
pub use table::CsvWriter;
pub use tape::Tape;
pub use track::Track;
pub use writer::Writer;
