//! What a workload is, and one run of it with chosen settings.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;

use sparktop::Cluster;

use crate::control::{Control, Stage};

/// How many operations a workload did, once it has checked them.
pub type WorkloadResult = Result<u64, WorkloadError>;

/// Why a workload did not end well.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    /// Its check of its own result failed.
    #[error("wrong result: {0}")]
    Wrong(String),
    /// The system refused it something.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Checks one figure of a result.
pub(crate) fn expect(what: &str, found: u64, expected: u64) -> Result<(), WorkloadError> {
    if found == expected {
        Ok(())
    } else {
        Err(WorkloadError::Wrong(format!("{what} is {found}, but should be {expected}")))
    }
}

/// A named program to watch.
#[derive(Debug)]
pub struct Workload {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it does, in one line.
    pub about: &'static str,
    /// What to look at on the dashboard while it runs.
    pub caption: &'static str,
    /// What one of its rounds is.
    pub round: &'static str,
    /// Its own options.
    pub settings: &'static [Setting],
    pub(crate) run: fn(&Cluster, &Invocation) -> WorkloadResult,
}

/// A whole-number option of a workload.
#[derive(Debug)]
pub struct Setting {
    /// Its name on the command line, without the dashes.
    pub name: &'static str,
    /// What it sets.
    pub help: &'static str,
    /// Its value when it is not given.
    pub default: u64,
    /// The values that it accepts.
    pub accepted: RangeInclusive<u64>,
}

/// A workload with its settings.
#[derive(Clone, Debug)]
pub struct WorkloadPlan {
    workload: &'static Workload,
    rounds: Option<u64>,
    values: HashMap<&'static str, u64>,
}

impl WorkloadPlan {
    /// Runs with the default settings, for so many rounds or else until it is stopped.
    pub fn new(workload: &'static Workload, rounds: Option<u64>) -> Self {
        Self { workload, rounds, values: HashMap::new() }
    }

    /// The workload.
    pub fn workload(&self) -> &'static Workload {
        self.workload
    }

    /// Changes a setting.
    ///
    /// # Panics
    /// If the workload has no such setting, or the value is not accepted.
    pub fn set(&mut self, name: &str, value: u64) {
        let setting = self.workload.settings.iter().find(|setting| setting.name == name);
        let setting = setting.filter(|setting| setting.accepted.contains(&value));
        self.values.insert(setting.expect("the setting and its value are accepted").name, value);
    }

    /// Runs it on `cluster`, blocking the calling thread until it has ended.
    pub fn run(&self, cluster: &Cluster, control: &Control) -> WorkloadResult {
        if !control.begin_stage(self.stage(None)) {
            return Ok(0);
        }
        (self.workload.run)(cluster, &self.job(cluster.snapshot().processors().len(), control))
    }

    /// The input of [`crate::tasks`] and [`crate::sparks`], for running them on another runtime.
    pub fn job(&self, processors: usize, control: &Control) -> Invocation {
        Invocation {
            processors: processors as u64,
            values: self.values.clone(),
            limit: StopAfter { rounds: self.rounds.unwrap_or(u64::MAX), control: control.clone() },
        }
    }

    pub(crate) fn stage(&self, step: Option<(usize, usize)>) -> Stage {
        Stage { name: self.workload.name, caption: self.workload.caption, step }
    }
}

/// Everything that a running workload needs to know.
pub struct Invocation {
    pub(crate) processors: u64,
    pub(crate) limit: StopAfter,
    values: HashMap<&'static str, u64>,
}

impl Invocation {
    pub(crate) fn get(&self, setting: &Setting) -> u64 {
        self.values.get(setting.name).copied().unwrap_or(setting.default)
    }
}

/// When to stop.
#[derive(Clone)]
pub(crate) struct StopAfter {
    pub(crate) rounds: u64,
    pub(crate) control: Control,
}

impl StopAfter {
    /// Whether another round follows the `done` so far.
    #[inline]
    pub(crate) fn allows(&self, done: u64) -> bool {
        done < self.rounds && !self.control.is_over()
    }

    /// Checks that `workers` did all their rounds between them, unless they were stopped.
    pub(crate) fn check(&self, done: u64, workers: u64) -> WorkloadResult {
        if !self.control.is_over() {
            expect("the number of rounds done", done, self.rounds.saturating_mul(workers))?;
        }
        Ok(done)
    }
}
