//! The words that all parts of sparktop share: counters, frames, windows, events and findings.
//!
//! It starts no thread, and opens no socket or file. It is no stable interface, beyond what the
//! `sparktop` crate re-exports.

pub mod catalogue;
pub mod diagnosis;
pub mod evidence;
pub mod evidence_sum;
pub mod finding;
pub mod findings;
pub mod frame;
pub mod inspection;
pub mod latency;
mod lenient;
pub mod limits;
pub mod parse;
pub mod pools;
pub mod process_name;
pub mod sparks;
pub mod stack;
pub mod stack_table;
pub mod summary;
pub mod trace;
pub mod units;
pub mod values;
pub mod window;
mod words;
