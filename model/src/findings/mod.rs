//! Saying what is wrong, from frames. `docs/findings.md` has the kinds and their thresholds.
//!
//! A [`Tracker`] follows one source. It looks for `hogs` in every frame. For all else it
//! takes a `reading` about twice a second, and the `rules` judge the step between two of them.
//! What `stacks` show is added to that, and consequences are folded into their [`causes`].

pub(crate) mod advice;
pub mod causes;
mod hogs;
mod log;
mod reading;
mod recall;
mod rules;
mod run;
mod stacks;
mod streak;
mod symptom;
#[cfg(test)]
mod tests;
mod tracker;
mod usage;

pub use hogs::is_hog;
pub use log::FindingLog;
pub use recall::Recall;
pub use run::RunFindings;
pub(crate) use streak::LINGER_NS;
pub(crate) use symptom::Excess;
pub use tracker::Tracker;
pub(crate) use usage::Manner;

pub(crate) const MS: u64 = 1_000_000;
