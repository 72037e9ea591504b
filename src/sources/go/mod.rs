//! Go's scheduler, as `GODEBUG=schedtrace` prints it. `docs/go.md` has what each number means.
//!
//! A `line` is read strictly, since the program's own writes can land anywhere in it.
//! A `capture` gathers lines into samples, and `runs` tells whose they are and makes the frames.

mod binary;
mod capture;
mod envelope;
mod filter;
mod line;
mod run;
mod runs;
#[cfg(test)]
mod tests;

pub use binary::is_go_binary;
pub(crate) use capture::Capture;
pub(crate) use envelope::Collected;
pub use filter::Filter;
