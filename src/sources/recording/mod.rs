//! Recordings: frames as JSON Lines. `docs/recordings.md` has the format and its limits.

mod decode;
mod latest;
mod problems;
mod reader;
mod scanner;
mod table;
mod tape;
#[cfg(test)]
mod tests;
mod track;
mod writer;

pub use latest::{last_frames, principal};
pub use problems::{RecordingError, Skipped};
pub use reader::Reader;
pub use table::CsvWriter;
pub use tape::Tape;
pub use track::Track;
pub use writer::Writer;
