//! Reading the stacks of live processes beside their frames, at a bounded cost.
//!
//! A `watcher` thread looks into each process at the `pace` that it can afford. A command has one
//! in its [`StackReader`]. The daemon has one in each of its [`helper`] processes.

pub mod helper;
mod pace;
mod reader;
mod tree;
mod watcher;

use std::time::{SystemTime, UNIX_EPOCH};

use sparktop_model::frame::{Frame, Runtime};

pub use self::pace::Purpose;
pub use self::reader::StackReader;
pub use self::tree::{EvidenceSource, TreeStacks};

/// The time of the monotonic clock at which the source of this fresh frame began.
pub fn origin_ns(frame: &Frame) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let by_date = frame
        .source
        .started_unix_ms
        .and_then(|ms| (now.as_millis() as u64).checked_sub(ms)?.checked_mul(1_000_000));
    // An eventlog's frames come late.
    let age_ns =
        by_date.filter(|_| frame.source.runtime == Runtime::Ghc).unwrap_or(frame.elapsed_ns);
    sparktop_inspect::clock::now_ns().saturating_sub(age_ns)
}
