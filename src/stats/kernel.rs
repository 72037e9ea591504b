//! The kernel's view of one of our own threads, from Linux's `/proc`. Elsewhere the files are
//! missing, and so are the `os.*` counters. The tools' reader would be too much to link.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::OsState;
use sparktop_model::values::Counters;

/// A thread's folder in `/proc`.
#[derive(Clone, Debug)]
pub(crate) struct KernelThread {
    pub(crate) tid: u32,
    folder: PathBuf,
}

/// What the kernel said of a thread. Whatever could not be read is absent.
#[derive(Clone, Debug, Default)]
pub(crate) struct KernelView {
    pub(crate) state: Option<OsState>,
    pub(crate) counters: Counters,
}

/// The little that a hold needs of a [`KernelView`].
#[derive(Clone, Copy)]
pub(crate) struct ThreadReading {
    pub(crate) tid: Option<u32>,
    pub(crate) cpu_ns: u64,
    pub(crate) wait_ns: u64,
    pub(crate) is_asleep: bool,
}

impl KernelThread {
    /// The calling thread. The link is used in place of `gettid`, which gives another number when
    /// `/proc` belongs to another pid namespace.
    pub(crate) fn current() -> Option<Self> {
        let pid_task_tid = fs::read_link("/proc/thread-self").ok()?;
        let tid = pid_task_tid.file_name()?.to_str()?.parse().ok()?;
        Some(Self { tid, folder: Path::new("/proc").join(pid_task_tid) })
    }

    /// Every thread of this process.
    #[cfg(feature = "tokio")]
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        entries.filter_map(|it| {
            Some(Self { tid: it.file_name().to_str()?.parse().ok()?, folder: it.path() })
        })
    }

    pub(crate) fn read(&self) -> KernelView {
        let state = self.state();
        let mut counters = Counters::default();
        if let Some(schedstat) = self.file("schedstat") {
            parse_schedstat(&schedstat, &mut counters);
        }
        // Kernels without scheduler debugging lack `sched`, and with it the migrations.
        if let Some(text) = self.file("sched").or_else(|| self.file("status")) {
            parse_named_lines(&text, &mut counters);
        }
        KernelView { state, counters }
    }

    pub(crate) fn reading(&self) -> Option<ThreadReading> {
        let is_asleep = matches!(self.state()?, OsState::Sleeping | OsState::Blocked);
        let (cpu_ns, wait_ns) = self.cpu_and_wait_ns()?;
        Some(ThreadReading { tid: Some(self.tid), cpu_ns, wait_ns, is_asleep })
    }

    pub(crate) fn state(&self) -> Option<OsState> {
        parse_state(&self.file("stat")?)
    }

    pub(crate) fn cpu_and_wait_ns(&self) -> Option<(u64, u64)> {
        let mut counters = Counters::default();
        parse_schedstat(&self.file("schedstat")?, &mut counters);
        counters.get(Counter::OsCpu).zip(counters.get(Counter::OsWait))
    }

    /// The kernel makes each of these files whole at the first read, and each fits the buffer.
    fn file(&self, name: &str) -> Option<String> {
        let mut buffer = [0; 8192];
        let length = File::open(self.folder.join(name)).ok()?.read(&mut buffer).ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }
}

/// The state follows the thread's name, which may itself hold a `)`.
fn parse_state(stat: &str) -> Option<OsState> {
    OsState::of_letter(stat.rsplit_once(')')?.1.trim_start().chars().next()?)
}

fn parse_schedstat(schedstat: &str, counters: &mut Counters) {
    let numbers: Vec<u64> = schedstat.split_whitespace().map_while(|it| it.parse().ok()).collect();
    // A kernel that keeps no such figures prints three zeros.
    if let [cpu_ns, wait_ns, 1..=u64::MAX, ..] = numbers[..] {
        counters.set(Counter::OsCpu, cpu_ns);
        counters.set(Counter::OsWait, wait_ns);
    }
}

/// Reads the `name : value` lines of `sched` or `status`.
fn parse_named_lines(text: &str, counters: &mut Counters) {
    for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
        let counter = match name.trim_end() {
            "se.nr_migrations" => Counter::OsMigrations,
            "nr_voluntary_switches" | "voluntary_ctxt_switches" => Counter::OsSwitchesVoluntary,
            "nr_involuntary_switches" | "nonvoluntary_ctxt_switches" => Counter::OsSwitchesForced,
            _ => continue,
        };
        if let Ok(value) = value.trim().parse() {
            counters.set(counter, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_state() {
        assert_eq!(parse_state("7 (a) R (b) S 1 7"), Some(OsState::Sleeping));
        assert_eq!(parse_state(""), None);
    }

    #[test]
    fn figures_that_the_kernel_does_not_keep_are_absent() {
        let mut counters = Counters::default();
        parse_schedstat("0 0 0\n", &mut counters);
        assert_eq!(counters, Counters::default());
        parse_schedstat("0 88636 1\n", &mut counters);
        parse_named_lines(
            "voluntary_ctxt_switches:\t4\nnonvoluntary_ctxt_switches:\t9\n",
            &mut counters,
        );
        let expected = [
            (Counter::OsCpu, 0),
            (Counter::OsWait, 88636),
            (Counter::OsSwitchesVoluntary, 4),
            (Counter::OsSwitchesForced, 9),
        ];
        assert_eq!(counters, Counters::from_iter(expected));
    }
}
