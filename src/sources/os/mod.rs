//! Any Linux process as a source: its threads, as `/proc` shows them. It is only read, and never
//! signalled. `docs/processes.md` has what the numbers mean.

mod pace;
mod stat;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use self::pace::Pace;
use self::stat::Stat;
use self::threads::Threads;
use super::process::ProcessProbe;
use crate::stats::catalogue::Counter;
use crate::stats::frame::{Frame, FrameData, Process, Source};
use crate::stats::units::nanoseconds;

/// Why a process cannot be watched.
#[derive(Debug, thiserror::Error)]
pub enum OsError {
    /// Nothing has that id.
    #[error("there is no process {0}")]
    Missing(u32),
    /// It exists, but `/proc` does not show it.
    #[error("process {0} is hidden: /proc is missing, or is mounted with hidepid for other users")]
    Hidden(u32),
    /// It has ended, and its parent has not yet waited for it.
    #[error("process {0} has ended; it is a zombie, for which its parent has not waited")]
    Zombie(u32),
    /// The system refused.
    #[error("cannot read /proc/{0}: {1}")]
    Unreadable(u32, io::Error),
}

/// Makes the frames of one process.
#[derive(Debug)]
pub struct OsSampler {
    pid: u32,
    folder: PathBuf,
    /// What the process was when it was opened. Its start time tells it from a later one of its pid.
    first: Stat,
    started: Instant,
    source: Arc<Source>,
    probe: ProcessProbe,
    threads: Threads,
    pace: Pace,
    next_seq: u64,
    /// The process's CPU time at the latest frame.
    cpu_ns: Option<u64>,
}

impl OsSampler {
    /// The id of a thread stands for its process.
    pub fn open(pid: u32) -> Result<Self, OsError> {
        let mut sampler = Self::open_any(stat::process_of(pid).unwrap_or(pid), None)?;
        if sampler.first.has_ended() && !sampler.threads.read(&sampler.folder) {
            return Err(OsError::Zombie(sampler.pid));
        }
        Ok(sampler)
    }

    /// For a child that we `started`, which the kernel tells only to a tick. It may have ended.
    pub fn of_child(pid: u32, started: Instant) -> Result<Self, OsError> {
        Self::open_any(pid, Some(started))
    }

    fn open_any(pid: u32, started: Option<Instant>) -> Result<Self, OsError> {
        let folder = Path::new("/proc").join(pid.to_string());
        let first = Stat::read(&folder).map_err(|error| refusal(pid, error))?;
        let age = started.map_or_else(|| first.age(), |started| started.elapsed());
        let mut source = Source::starting_here("os", String::new());
        source.pid = Some(pid);
        source.started_unix_ms =
            source.started_unix_ms.and_then(|now| now.checked_sub(age.as_millis() as u64));
        Ok(Self {
            pid,
            folder,
            first,
            started: Instant::now().checked_sub(age).unwrap_or_else(Instant::now),
            source: Arc::new(source),
            probe: ProcessProbe::new(pid),
            threads: Threads::default(),
            pace: Pace::default(),
            next_seq: 0,
            cpu_ns: None,
        })
    }

    /// The process.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Asks for this time between frames.
    pub fn set_interval(&mut self, interval: Duration) {
        self.pace.asked = interval;
    }

    /// When the next frame should be made. With many threads that is later than asked, and may move.
    pub fn due(&self) -> Instant {
        self.pace.due()
    }

    /// A frame of this moment, marked as the last if the process has ended.
    pub fn sample(&mut self) -> Frame {
        let measure = self.pace.begin();
        let elapsed = self.started.elapsed();
        // Before the threads, so that what they use meanwhile is not counted as that of ended ones.
        let process = self.probe.read();
        let mut threads = self.threads.clone();
        let is_alive = threads.read(&self.folder);
        // All of that is of our process only if the pid is still its own afterwards.
        let stat = match Stat::read(&self.folder) {
            Ok(stat) => Some(stat).filter(|it| it.started_ticks == self.first.started_ticks),
            Err(error) => (!stat::is_gone(&error)).then(|| self.first.clone()),
        };
        let process = process.filter(|_| stat.is_some());
        if let Some(stat) = &stat {
            self.threads = threads;
            self.rename(stat);
        }
        self.cpu_ns = self.cpu_ns.max(process.as_ref().and_then(|it| it.cpu_ns));

        let mut frame = FrameData::empty(Arc::clone(&self.source));
        frame.last = !is_alive || stat.is_none();
        let mut known = Vec::from_iter(self.cpu_ns.map(|ns| (Counter::OsCpu, ns)));
        if frame.last && stat.is_some_and(|it| !it.has_waited_for_children) {
            known.extend(switches_at_exit(self.pid));
        }
        self.threads.fill(&mut frame, &known);
        frame.process = Some(Process { cpu_ns: self.cpu_ns, ..process.unwrap_or_default() });
        (frame.seq, frame.elapsed_ns) = (self.next_seq, nanoseconds(elapsed));
        self.next_seq += 1;
        let (interval, note) = self.pace.end(measure, frame.processors.len());
        frame.interval_ns = nanoseconds(interval);
        frame.notes.extend(note.map(str::to_owned));
        Frame(frame)
    }

    /// The only child of a process that does little but wait for it, as a shell script does.
    pub fn wrapped_program(&self) -> Option<u32> {
        const MOST_CPU_NS: u64 = 50_000_000;

        let children = self.folder.join(format!("task/{}/children", self.pid));
        let is_idle = self.threads.count() == 1 && self.cpu_ns? < MOST_CPU_NS;
        is_idle.then(|| fs::read_to_string(children).ok()?.trim().parse().ok())?
    }

    /// The name changes with `exec`. The kernel cuts it short, and the command line may have the rest.
    fn rename(&mut self, stat: &Stat) {
        if !self.source.name.is_empty() && stat.name == self.first.name {
            return;
        }
        self.first.name = Arc::clone(&stat.name);
        let command = fs::read(self.folder.join("cmdline")).unwrap_or_default();
        let command = String::from_utf8_lossy(&command);
        let mut files = command.split('\0').take(2).filter_map(|word| word.rsplit('/').next());
        let whole = files.find(|file| stat.name.len() == 15 && file.starts_with(&*stat.name));
        Arc::make_mut(&mut self.source).name = whole.unwrap_or(&stat.name).to_owned();
    }
}

/// Threads that end take their switches with them, but a parent is told the sum.
fn switches_at_exit(pid: u32) -> impl Iterator<Item = (Counter, u64)> {
    let counters = [Counter::OsSwitchesVoluntary, Counter::OsSwitchesForced];
    counters
        .into_iter()
        .zip(crate::sys::processes::switches_of_ended_child(pid).into_iter().flatten())
}

fn refusal(pid: u32, error: io::Error) -> OsError {
    let probe = i32::try_from(pid).ok().and_then(Pid::from_raw).map(test_kill_process);
    match probe {
        None | Some(Err(Errno::SRCH)) => OsError::Missing(pid),
        Some(_) if stat::is_gone(&error) => OsError::Hidden(pid),
        Some(_) => OsError::Unreadable(pid, error),
    }
}
