//! A frame's figures for one spawn site or label.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What is known of the work from one spawn site or label. Nearly all of it is sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The label, or `file:line`.
    pub site: Arc<str>,
    /// Timer ticks that found a processor or stand-in running it.
    pub samples: u64,
    /// The time for which those ticks stand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_ns: Option<u64>,
    /// How many hogs it has caused. These are counted, and not sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_holds: Option<u64>,
    /// The sum of their lengths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_hold_ns: Option<u64>,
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
    /// Adds a tick that stands for `step_ns`, and that found it in a poll of at least `so_far_ns`.
    pub fn add_tick(&mut self, step_ns: u64, so_far_ns: u64) {
        self.samples += 1;
        self.busy_ns = Some(self.busy_ns.unwrap_or(0).saturating_add(step_ns));
        self.longest_run_ns = self.longest_run_ns.max(so_far_ns);
    }

    /// Adds a poll that was timed, with the ready wait before it if that is known.
    pub fn add_timed_run(&mut self, run_ns: u64, wait_ns: Option<u64>) {
        let add = |sum: Option<u64>, more: u64| sum.unwrap_or(0).saturating_add(more);
        self.longest_run_ns = self.longest_run_ns.max(run_ns);
        self.timed_runs = Some(add(self.timed_runs, 1));
        self.timed_run_ns = Some(add(self.timed_run_ns, run_ns));
        self.timed_wait_ns = wait_ns.map(|wait_ns| add(self.timed_wait_ns, wait_ns));
    }
}
