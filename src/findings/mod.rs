//! Saying what is wrong, from frames alone. `docs/findings.md` has the kinds and their thresholds.
//!
//! A [`Tracker`] follows one source. It looks for [`hogs`] in every frame. For all else it
//! takes a [`reading`] about twice a second, and the [`rules`] judge the step between two of them.

mod advice;
mod hogs;
mod log;
mod reading;
mod rules;
mod streak;
mod symptom;
#[cfg(test)]
mod tests;
mod tracker;
mod usage;

pub use log::Log;
pub use tracker::Tracker;

const MS: u64 = 1_000_000;
