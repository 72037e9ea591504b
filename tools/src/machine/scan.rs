//! The cheap reading of every process.
//!
//! Most processes sleep. Their CPU clock tells that in a fraction of the time that a file takes, and a
//! process that has not run has changed in little else.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Instant;

use nix::unistd::User;
use sparktop_inspect::proc::{ProcDir, ProcFs, Stat};
use sparktop_model::units::{nanoseconds, share};

use super::row::ProcessRow;
use super::signs::Signs;
use crate::sources::cgroup::Quotas;
use crate::sources::cpu_time;
use crate::sources::os::whole_name;

/// Even one that sleeps can get another parent or lose pages, and so is read once in so many rounds.
const ROUNDS_PER_READING: u32 = 16;
/// With more threads than this, their waits are read only in some rounds.
const THREADS_PER_ROUND: u64 = 200;
const LONGEST_COMMAND: usize = 1024;

pub(super) struct Scan {
    proc: ProcFs,
    pub(super) entries: HashMap<u32, Entry>,
    users: HashMap<u32, Arc<str>>,
    round: u32,
    read: Instant,
}

pub(super) struct Entry {
    pub(super) folder: ProcDir,
    pub(super) stat: Stat,
    pub(super) row: ProcessRow,
    pub(super) signs: Signs,
    /// `None` until it has run.
    delays: Option<Box<Delays>>,
    round: u32,
}

/// What has kept a process from running, as of its latest reading.
struct Delays {
    at: Instant,
    /// By thread.
    wait_ns: HashMap<u32, u64>,
    quotas: Quotas,
    throttled_ns: Option<u64>,
}

impl Scan {
    pub(super) fn new(proc: ProcFs) -> Self {
        Self {
            proc,
            entries: HashMap::new(),
            users: HashMap::new(),
            round: 0,
            read: Instant::now(),
        }
    }

    pub(super) fn refresh(&mut self) -> io::Result<()> {
        let before = std::mem::replace(&mut self.read, Instant::now());
        let elapsed_ns = nanoseconds(self.read - before);
        self.round = self.round.wrapping_add(1);
        for pid in self.proc.pids()? {
            let cpu_ns = cpu_time::of_process(pid).map(nanoseconds);
            let is_due = pid.wrapping_add(self.round).is_multiple_of(ROUNDS_PER_READING);
            if let Some(entry) = self.entries.get_mut(&pid)
                && entry.refresh(cpu_ns, elapsed_ns, is_due, self.round)
            {
                continue;
            }
            let entry = self.meet(pid, cpu_ns, elapsed_ns);
            self.entries.extend(entry.map(|it| (pid, it)));
        }
        self.entries.retain(|_, it| it.round == self.round);
        Ok(())
    }

    fn meet(&mut self, pid: u32, cpu_ns: Option<u64>, elapsed_ns: u64) -> Option<Entry> {
        let folder = self.proc.process(pid);
        let (stat, uid) = (folder.stat().ok()?, folder.path("").metadata().ok()?.uid());
        let name = || {
            User::from_uid(uid.into())
                .ok()
                .flatten()
                .map_or_else(|| uid.to_string(), |it| it.name)
                .into()
        };
        let user = Arc::clone(self.users.entry(uid).or_insert_with(name));
        // All the CPU time of one that was born since the round before is of this one.
        let is_newborn = self.round > 1 && nanoseconds(stat.age()) <= elapsed_ns;
        let cpu = share(cpu_ns, Some(elapsed_ns)).filter(|_| is_newborn);
        let row = ProcessRow { pid, user, cpu_ns, cpu, ..ProcessRow::default() };
        let mut entry =
            Entry { folder, stat, row, signs: Signs::default(), delays: None, round: self.round };
        entry.describe(true);
        Some(entry)
    }
}

impl Entry {
    /// False if the process is gone, though another may have its id.
    fn refresh(&mut self, cpu_ns: Option<u64>, elapsed_ns: u64, is_due: bool, round: u32) -> bool {
        let before_ns = std::mem::replace(&mut self.row.cpu_ns, cpu_ns);
        let has_run = cpu_ns != before_ns;
        if has_run || is_due || cpu_ns.is_none() {
            let Some(stat) =
                self.folder.stat().ok().filter(|it| it.started_ticks == self.stat.started_ticks)
            else {
                return false;
            };
            let is_renamed = stat.name != self.stat.name;
            self.stat = stat;
            if is_renamed {
                (self.signs, self.row.runtime) = (Signs::default(), None);
            }
            self.describe(is_renamed || (has_run && is_due));
        }
        self.row.cpu = share(
            cpu_ns.zip(before_ns).map(|(now, was)| now.saturating_sub(was)),
            Some(elapsed_ns),
        );
        if !has_run {
            // The kernel books a wait when it ends.
            (self.row.waiting, self.row.throttled) =
                (self.row.cpu, self.row.throttled.and(self.row.cpu));
        } else if u64::from(round).is_multiple_of(1 + self.stat.threads / THREADS_PER_ROUND) {
            self.read_delays(is_due);
        }
        self.round = round;
        true
    }

    fn describe(&mut self, with_command: bool) {
        let (row, stat) = (&mut self.row, &self.stat);
        (row.parent, row.state, row.threads, row.rss_bytes) =
            (stat.parent, stat.state, stat.threads, stat.rss_bytes);
        if with_command {
            let words = if stat.is_of_kernel {
                Vec::new()
            } else {
                self.folder.command_line().unwrap_or_default()
            };
            let command = words.join(" ".as_ref()).to_string_lossy().into_owned();
            row.command = command[..command.floor_char_boundary(LONGEST_COMMAND)].into();
            row.name = whole_name(&self.folder, stat).into();
        }
    }

    fn read_delays(&mut self, is_due: bool) {
        let tids = if self.stat.threads == 1 {
            vec![self.row.pid]
        } else {
            self.folder.thread_ids().unwrap_or_default()
        };
        let wait_ns = HashMap::from_iter(
            tids.into_iter().filter_map(|tid| Some((tid, self.folder.thread(tid).wait_ns().ok()?))),
        );
        let (at, mut before) = (Instant::now(), self.delays.take());
        let known = before.as_mut().filter(|_| !is_due).map(|it| std::mem::take(&mut it.quotas));
        let quotas = known.unwrap_or_else(|| Quotas::of(self.row.pid));
        let now = Delays { at, wait_ns, throttled_ns: quotas.throttled_ns(), quotas };
        (self.row.waiting, self.row.throttled) =
            before.map_or((None, None), |was| now.shares_since(&was));
        self.delays = Some(Box::new(now));
    }
}

impl Delays {
    fn shares_since(&self, was: &Self) -> (Option<f64>, Option<f64>) {
        let elapsed_ns = Some(nanoseconds(self.at - was.at));
        let waits = self
            .wait_ns
            .iter()
            .map(|(tid, ns)| ns.saturating_sub(*was.wait_ns.get(tid).unwrap_or(&0)));
        let throttled_ns =
            self.throttled_ns.zip(was.throttled_ns).and_then(|(now, was)| now.checked_sub(was));
        (share(waits.reduce(u64::saturating_add), elapsed_ns), share(throttled_ns, elapsed_ns))
    }
}
