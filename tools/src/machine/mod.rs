//! Every process on the machine, at the cost of a plain `top`.
//!
//! A `scan` reads what is cheap. Only a process whose `signs` give cause gets a `checkup`, which reads
//! its threads and stacks. `docs/dashboard.md` has the causes.

mod checkup;
mod load;
mod row;
mod scan;
mod signs;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use sparktop_inspect::proc::ProcFs;

use self::checkup::Checkup;
use self::load::LoadMeter;
pub use self::load::MachineLoad;
pub use self::row::{Checked, ProcessRow};
use self::scan::Scan;
use self::signs::Cause;
use crate::stacks::{EvidenceSource, Purpose, StackReader};

const MOST_CHECKUPS: usize = 24;
/// A checkup goes on for so long after its cause has gone, or while others wait.
const SHORTEST_CHECKUP: Duration = Duration::from_secs(8);

/// The machine at one moment.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Of all of it.
    pub load: MachineLoad,
    /// The sick first, the most serious of them first, and then by CPU.
    pub rows: Vec<ProcessRow>,
    /// Why no process can be listed.
    pub refusal: Option<String>,
}

/// Follows all processes.
pub struct Machine {
    scan: Scan,
    load: LoadMeter,
    stacks: Option<StackReader>,
    checkups: HashMap<u32, Checkup>,
    interval: Duration,
}

impl Machine {
    /// It will be read about once in `interval`. Without a `purpose`, no program's memory is read.
    pub fn open(proc: ProcFs, interval: Duration, purpose: Option<Purpose>) -> io::Result<Self> {
        let stacks = purpose.map(|purpose| StackReader::start(purpose, false)).transpose()?;
        Ok(Self {
            load: LoadMeter::new(proc.clone()),
            scan: Scan::new(proc),
            stacks,
            checkups: HashMap::new(),
            interval,
        })
    }

    /// The first has no rates, and looks into nothing. The `selected` process always gets a checkup.
    pub fn read(&mut self, selected: Option<u32>) -> Listing {
        let is_first = self.scan.entries.is_empty();
        let refusal = self
            .scan
            .refresh()
            .err()
            .map(|error| format!("Processes cannot be listed: /proc: {error}."));
        if !is_first {
            self.choose_checkups(selected);
        }
        for (pid, checkup) in &mut self.checkups {
            let Some(entry) = self.scan.entries.get_mut(pid) else { continue };
            let evidence = self.stacks.as_mut().and_then(|it| it.latest(*pid));
            checkup.update(evidence, &mut entry.row);
        }
        let mut rows = Vec::from_iter(self.scan.entries.values().map(|it| it.row.clone()));
        rows.sort_by(ProcessRow::by_urgency);
        Listing { load: self.load.read(), rows, refusal }
    }

    /// Whether any process is being looked into.
    pub fn is_checking(&self) -> bool {
        !self.checkups.is_empty()
    }

    /// Ends all checkups, for while nobody looks at the list.
    pub fn rest(&mut self) {
        Vec::from_iter(self.checkups.keys().copied())
            .into_iter()
            .for_each(|pid| self.end_checkup(pid));
    }

    fn choose_checkups(&mut self, selected: Option<u32>) {
        let (now, reads_memory) = (Instant::now(), self.stacks.is_some());
        let mut wanted = Vec::new();
        for (&pid, entry) in
            self.scan.entries.iter_mut().filter(|(pid, _)| **pid != std::process::id())
        {
            let running =
                self.checkups.get(&pid).filter(|it| it.started_ticks == entry.stat.started_ticks);
            let cause =
                match entry.signs.cause(&entry.folder, &entry.stat, &mut entry.row, reads_memory) {
                    _ if selected == Some(pid) && !entry.stat.is_of_kernel => Some(Cause::Selected),
                    _ if entry.row.worst_finding().is_some() => Some(Cause::Finding),
                    _ if running.is_some_and(|it| now < it.began + SHORTEST_CHECKUP) => {
                        Some(Cause::Unfinished)
                    }
                    cause => cause,
                };
            // Those that have never had one come first, whatever their cause.
            wanted.extend(cause.map(|cause| {
                (cause.min(Cause::Busy), entry.signs.checked, cause, pid, running.is_some())
            }));
        }
        wanted.sort_unstable();
        wanted.truncate(MOST_CHECKUPS);
        let is_kept = |pid: u32| wanted.iter().any(|&(.., it, is_running)| it == pid && is_running);
        Vec::from_iter(self.checkups.keys().copied().filter(|&pid| !is_kept(pid)))
            .into_iter()
            .for_each(|pid| self.end_checkup(pid));
        for (.., pid, _) in wanted.into_iter().filter(|&(.., is_running)| !is_running) {
            let Some(entry) = self.scan.entries.get_mut(&pid) else { continue };
            entry.signs.note_checkup(now);
            let Some(checkup) = Checkup::begin(
                pid,
                &entry.stat,
                entry.signs.may_publish,
                reads_memory,
                self.interval,
            ) else {
                continue;
            };
            self.checkups.insert(pid, checkup);
            if let Some(stacks) = &mut self.stacks {
                stacks.latest(pid);
                stacks.alert(pid);
            }
        }
    }

    fn end_checkup(&mut self, pid: u32) {
        self.checkups.remove(&pid);
        self.stacks.iter_mut().for_each(|it| it.forget(pid));
        if let Some(entry) = self.scan.entries.get_mut(&pid) {
            let was_sick = entry.row.checked.take().is_some_and(|it| it.finding.is_some());
            entry.signs.is_suspect |= was_sick;
        }
    }
}
