//! What the tools learn about a program from outside its runtime.

pub(crate) mod job;
pub(crate) mod process;
pub mod recording;
pub(crate) mod socket;
