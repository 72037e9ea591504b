//! What can be told of a process without reading its memory: its runtime, and whether to look deeper.

use std::time::{Duration, Instant};

use sparktop_inspect::executable::Executable;
use sparktop_inspect::go::is_go;
use sparktop_inspect::proc::{ProcDir, Stat};

use super::row::ProcessRow;

/// In cores, on a CPU or waiting for one.
const BUSY: f64 = 0.25;
const MOST_THREADS_READ: usize = 64;
/// The threads of a process that runs are looked at so often, and sooner while it is young.
const BETWEEN_LOOKS: Duration = Duration::from_secs(10);
/// A wait that a checkup has found harmless is no cause again for so long.
const BETWEEN_CHECKUPS: Duration = Duration::from_secs(60);

/// By the start of a thread's name.
const BY_THREAD: [(&str, &str); 5] = [
    ("tokio-r", "tokio"),
    ("sparktop-tokio", "tokio"),
    ("sparktop-timer", "sparktop"),
    ("ghc_", "ghc"),
    ("VM Thread", "jvm"),
];
const BY_PROGRAM: [&str; 3] = ["python", "node", "ruby"];
/// Their tasks can be stuck while every thread looks well.
const WITH_TASKS: [&str; 4] = ["tokio", "sparktop", "go", "ghc"];

/// Why a process gets a checkup, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Selected,
    Finding,
    /// One has only just begun.
    Unfinished,
    Busy,
    WaitsForLock,
    HasTasks,
}

#[derive(Default)]
pub(super) struct Signs {
    /// Whether it has a thread of sparktop's library.
    pub(super) may_publish: bool,
    /// Whether a thread seemed to wait for a lock, or it was sick when its checkup ended.
    pub(super) is_suspect: bool,
    /// When its latest checkup began.
    pub(super) checked: Option<Instant>,
    /// When its threads were last looked at, and its CPU time and threads then.
    looked: Option<(Instant, Option<u64>, u64)>,
}

impl Signs {
    /// It also gives the row its runtime.
    pub(super) fn cause(
        &mut self,
        process: &ProcDir,
        stat: &Stat,
        row: &mut ProcessRow,
        reads_memory: bool,
    ) -> Option<Cause> {
        if stat.is_of_kernel || stat.has_ended() && stat.threads == 1 {
            return None;
        }
        let is_due = |(at, cpu_ns, threads): (Instant, _, u64)| {
            cpu_ns != row.cpu_ns
                && (at.elapsed() >= BETWEEN_LOOKS.min(stat.age() / 2)
                    || stat.threads >= 2 * threads)
        };
        if self.looked.is_none_or(is_due) {
            self.look(process, stat, row, reads_memory);
        }
        match [row.cpu, row.waiting, row.throttled].into_iter().flatten().sum::<f64>() {
            BUSY.. => Some(Cause::Busy),
            _ if self.is_suspect => Some(Cause::WaitsForLock),
            _ => row.runtime.filter(|it| WITH_TASKS.contains(it)).map(|_| Cause::HasTasks),
        }
    }

    pub(super) fn note_checkup(&mut self, now: Instant) {
        (self.checked, self.is_suspect) = (Some(now), false);
    }

    fn look(&mut self, process: &ProcDir, stat: &Stat, row: &mut ProcessRow, reads_memory: bool) {
        let is_new_program = self.looked.is_none_or(|(.., threads)| threads == 1);
        self.looked = Some((Instant::now(), row.cpu_ns, stat.threads));
        let tids = if stat.threads == 1 {
            vec![row.pid]
        } else {
            process.thread_ids().unwrap_or_default()
        };
        let threads =
            Vec::from_iter(tids.iter().take(MOST_THREADS_READ).map(|&tid| process.thread(tid)));
        if stat.threads > 1 {
            let names = Vec::from_iter(threads.iter().filter_map(|it| it.text("comm").ok()));
            let has = |start: &str| names.iter().any(|it| it.starts_with(start));
            self.may_publish = has("sparktop-");
            let of_go = || {
                (is_new_program
                    && Executable::open(&process.path("exe")).is_ok_and(|it| is_go(&it)))
                .then_some("go")
            };
            row.runtime = BY_THREAD
                .into_iter()
                .find(|it| has(it.0))
                .map(|it| it.1)
                .or(row.runtime)
                .or_else(of_go);
        }
        row.runtime = row.runtime.or(BY_PROGRAM.into_iter().find(|it| {
            stat.name.trim_end_matches(|it: char| it == '.' || it.is_ascii_digit()) == *it
        }));
        if reads_memory
            && self.checked.is_none_or(|it| it.elapsed() > BETWEEN_CHECKUPS.min(stat.age() / 2))
        {
            let waits = Vec::from_iter(threads.iter().filter_map(ProcDir::endless_futex_wait));
            // Conditions mostly wait on 0, Rust's parker on -1, and a join on the other thread's id.
            let is_lock = |value: &u32| ![0, u32::MAX].contains(value) && !tids.contains(value);
            self.is_suspect |= waits.iter().any(is_lock) || waits.len() == threads.len();
        }
    }
}
