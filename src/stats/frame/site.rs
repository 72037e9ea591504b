//! A frame's figures for one spawn site or label.

use std::sync::Arc;

use serde::Serialize;

/// What is known of the work from one spawn site or label. All of it is sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize), serde(default))]
pub struct Site {
    /// The label, or `file:line`.
    pub site: Arc<str>,
    /// Timer ticks that found a processor or stand-in running it.
    pub samples: u64,
    /// The longest poll seen, whether it was timed or watched by the timer.
    pub longest_run_ns: u64,
    /// How many of its polls were timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_runs: Option<u64>,
    /// The sum of those polls' lengths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_run_ns: Option<u64>,
    /// The sum of the ready waits before those polls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_wait_ns: Option<u64>,
}

impl Site {
    /// Adds a poll that was timed, with the ready wait before it if that is known.
    pub fn add_timed_run(&mut self, run_ns: u64, wait_ns: Option<u64>) {
        let add = |sum: Option<u64>, more: u64| sum.unwrap_or(0).saturating_add(more);
        self.longest_run_ns = self.longest_run_ns.max(run_ns);
        self.timed_runs = Some(add(self.timed_runs, 1));
        self.timed_run_ns = Some(add(self.timed_run_ns, run_ns));
        self.timed_wait_ns = wait_ns.map(|wait_ns| add(self.timed_wait_ns, wait_ns));
    }
}
