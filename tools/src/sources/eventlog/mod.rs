//! Reading GHC eventlogs, our own traces among them. `docs/ghc.md` has what they become.
//!
//! ```text
//! bytes ─▶ Parser: file order ─▶ index ─▶ EventLog: time order ─▶ FrameMaker ─▶ frames
//! ```

mod buffer;
mod facts;
mod frames;
mod header;
mod index;
mod log;
mod parser;
mod problems;
mod redact;
#[cfg(test)]
mod tests;

pub(crate) use facts::short;
pub use facts::{About, Facts};
pub(crate) use frames::{EventLogFrames, FrameMaker};
pub use log::EventLog;
pub use parser::{Parser, Timed};
pub use problems::{Damage, DamageKind, EventLogError};
pub use redact::copy_without_secrets;

/// The first bytes of every eventlog.
pub(crate) const MAGIC: &[u8] = b"hdrb";
/// Capabilities are numbered below this.
pub const MAX_CAPABILITIES: u16 = 4096;
