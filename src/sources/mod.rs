//! What the tools learn about a program from outside its runtime.

pub(crate) mod process;
pub(crate) mod socket;
