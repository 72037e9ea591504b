//! Go's scheduler: `live` from a process's memory, or from a saved capture of `GODEBUG=schedtrace`.
//! `docs/go.md` has what each number means.
//!
//! A capture's `line` is read strictly, since the program's own writes can land anywhere in it.
//! A `capture` gathers lines into samples, and `runs` tells whose they are and makes the frames.

mod capture;
mod envelope;
mod line;
mod live;
mod run;
mod runs;
mod sample;
mod schedtrace;
#[cfg(test)]
mod tests;
mod totals;

pub(crate) use live::LiveGo;
pub(crate) use schedtrace::Schedtrace;
