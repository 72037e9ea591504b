//! What the list shows of one process.

use std::cmp::Ordering;
use std::sync::Arc;

use sparktop_model::finding::Finding;
use sparktop_model::frame::OsState;

/// Shares are of one core, since the listing before.
#[derive(Clone, Debug, Default)]
pub struct ProcessRow {
    /// Its id.
    pub pid: u32,
    /// That of its parent.
    pub parent: u32,
    /// Its program's.
    pub name: Arc<str>,
    /// Its command line, which the kernel's own threads lack.
    pub command: Arc<str>,
    /// Its owner's name or number.
    pub user: Arc<str>,
    /// That of its first thread.
    pub state: Option<OsState>,
    /// Its scheduler or language, where that shows.
    pub runtime: Option<&'static str>,
    /// How many.
    pub threads: u64,
    /// Resident memory.
    pub rss_bytes: u64,
    /// In its whole life.
    pub cpu_ns: Option<u64>,
    /// On a CPU.
    pub cpu: Option<f64>,
    /// Waiting for one.
    pub waiting: Option<f64>,
    /// Held back by its control group's quota, if that has one.
    pub throttled: Option<f64>,
    /// Present while it is being looked into.
    pub checked: Option<Checked>,
}

/// What a checkup shows.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// How many of its scheduler's workers are busy, and how many there are.
    pub workers: Option<(u64, u64)>,
    /// Its tasks or goroutines.
    pub tasks: Option<u64>,
    /// The most serious of the moment.
    pub finding: Option<Arc<Finding>>,
    /// What could not be seen, and the remedy.
    pub unseen: Option<Arc<str>>,
}

impl ProcessRow {
    /// That of [`Self::checked`].
    pub fn worst_finding(&self) -> Option<&Finding> {
        self.checked.as_ref()?.finding.as_deref()
    }

    /// That finding's kind and place, such as `deadlock at main.rs:41`. It holds the program's text.
    pub fn finding_in_brief(&self) -> Option<String> {
        let finding = self.worst_finding()?;
        let is_file = finding.blame.as_ref().is_some_and(|it| it.line.is_some());
        let place = finding
            .place()
            .map(|it| format!(" at {}", it.rsplit('/').next().filter(|_| is_file).unwrap_or(&it)));
        Some(format!("{}{}", finding.kind.word(), place.unwrap_or_default()))
    }

    pub(super) fn by_urgency(&self, other: &Self) -> Ordering {
        let health =
            |it: &Self| (it.worst_finding().is_none(), it.worst_finding().map(|it| it.kind));
        let by_cpu = other.cpu.unwrap_or(0.0).total_cmp(&self.cpu.unwrap_or(0.0));
        health(self)
            .cmp(&health(other))
            .then(by_cpu)
            .then(other.cpu_ns.cmp(&self.cpu_ns))
            .then(self.pid.cmp(&other.pid))
    }
}
