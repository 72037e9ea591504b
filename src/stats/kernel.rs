//! The kernel's view of a thread, from Linux's `/proc`. Elsewhere the files are missing, and so
//! are the `os.*` counters.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::catalogue::Counter;
use super::frame::OsState;
use super::values::Counters;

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

impl KernelThread {
    /// The calling thread. The link is used in place of `gettid`, which gives another number when
    /// `/proc` belongs to another pid namespace.
    pub(crate) fn current() -> Option<Self> {
        let pid_task_tid = fs::read_link("/proc/thread-self").ok()?;
        let tid = pid_task_tid.file_name()?.to_str()?.parse().ok()?;
        Some(Self { tid, folder: Path::new("/proc").join(pid_task_tid) })
    }

    pub(crate) fn in_folder(tid: u32, folder: PathBuf) -> Self {
        Self { tid, folder }
    }

    pub(crate) fn read(&self) -> KernelView {
        let state = self.file("stat").and_then(|stat| parse_state(&stat));
        let mut counters = Counters::default();
        self.refresh(&mut counters);
        KernelView { state, counters }
    }

    /// Brings an earlier reading up to date. No counter falls or goes missing.
    pub(crate) fn refresh(&self, counters: &mut Counters) {
        let mut fresh = Counters::default();
        if let Some(schedstat) = self.file("schedstat") {
            parse_schedstat(&schedstat, &mut fresh);
        }
        // A thread that has not run has not switched either, and the next file is the dearest.
        let cpu_ns = fresh.get(Counter::OsCpu);
        let is_known = cpu_ns.is_some()
            && cpu_ns == counters.get(Counter::OsCpu)
            && counters.get(Counter::OsSwitchesForced).is_some();
        // Kernels without scheduler debugging lack `sched`, and with it the migrations.
        if !is_known && let Some(text) = self.file("sched").or_else(|| self.file("status")) {
            parse_named_lines(&text, &mut fresh);
        }
        for (counter, value) in fresh.iter() {
            counters.set(counter, value.max(counters.get(counter).unwrap_or(0)));
        }
    }

    /// The kernel makes each of these files whole at the first read, and each fits the buffer.
    fn file(&self, name: &str) -> Option<String> {
        let mut buffer = [0; 8192];
        let length = File::open(self.folder.join(name)).ok()?.read(&mut buffer).ok()?;
        Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
    }
}

/// The state follows the thread's name, which may itself hold a `)`.
pub(crate) fn parse_state(stat: &str) -> Option<OsState> {
    match stat.rsplit_once(')')?.1.trim_start().chars().next()? {
        'R' => Some(OsState::Running),
        'S' | 'I' => Some(OsState::Sleeping),
        'D' => Some(OsState::Blocked),
        'T' | 't' => Some(OsState::Stopped),
        'Z' | 'X' => Some(OsState::Ended),
        _ => None,
    }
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
