//! What can be wrong with an eventlog.

use std::io;

use sparktop_model::trace::event::EXTENSIONS_VERSION;

use super::MAX_CAPABILITIES;

/// Why an eventlog gives no events at all.
#[derive(Debug, thiserror::Error)]
pub enum EventLogError {
    /// The system or the decompressor refused.
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    /// It holds something else.
    #[error("it is not an eventlog or a trace")]
    Foreign,
    /// Its header, or its first event, is not whole.
    #[error("{0}, before its first event")]
    Damaged(#[from] Damage),
    /// Its extensions have this version.
    #[error(
        "it is a trace of version {0}, and this sparktop reads up to version \
         {EXTENSIONS_VERSION}; upgrade sparktop"
    )]
    TooNew(u16),
}

/// The place from which nothing more can be read.
#[derive(Debug, thiserror::Error)]
#[error("the eventlog {} at byte {offset}{}", .fault.verb(), .fault.detail())]
pub struct Damage {
    /// Counted after any decompression.
    pub offset: u64,
    /// What is there.
    pub fault: DamageKind,
}

/// The kind of a [`Damage`].
#[derive(Debug)]
pub enum DamageKind {
    /// The bytes end without an end marker, as when the program was killed.
    CutOff,
    /// The parser has lost nothing, so after `WouldBlock` it can be asked again.
    Unreadable(io::Error),
    /// The header does not have this id, so the event's length is unknown.
    Undeclared(u16),
    /// A capability that is past the limit.
    Capability(u16),
    /// Anything else that no writer makes, in words.
    Malformed(&'static str),
}

impl DamageKind {
    fn verb(&self) -> &'static str {
        match self {
            Self::CutOff => "is cut off",
            Self::Unreadable(_) => "cannot be read",
            _ => "is damaged",
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::CutOff => String::new(),
            Self::Unreadable(why) => format!(" ({why})"),
            Self::Undeclared(id) => format!(" (event type {id} is not in its header)"),
            Self::Capability(number) => {
                format!(" (capability {number} is past the limit of {MAX_CAPABILITIES})")
            }
            Self::Malformed(what) => format!(" ({what})"),
        }
    }
}
