//! Any Linux process as a source: its threads and those of its descendants, as `/proc` shows them, or a Go
//! program's scheduler. It is only read, and never signalled. `docs/watching.md` has what the numbers mean.

mod pace;
mod threads;

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use sparktop_inspect::executable::Executable;
use sparktop_inspect::go::{GoError, GoRuntime, is_go};
use sparktop_inspect::proc::{ProcDir, ProcFs, Stat, is_gone};
use sparktop_model::catalogue::Counter;
use sparktop_model::frame::{Frame, FrameData, Process, Runtime, Source};
use sparktop_model::process_name::ProcessName;
use sparktop_model::units::nanoseconds;

use self::pace::Pace;
use self::threads::OsThreads;
use super::descendants::{Member, RestOfTree};
use super::go::LiveGo;
use super::process::ProcessProbe;

/// So many take about as long to read as one thread.
const GOROUTINES_PER_THREAD: u64 = 50;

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
pub struct ProcessSampler {
    pid: u32,
    folder: ProcDir,
    /// What the process was when it was opened. Its start time tells it from a later one of its pid.
    first: Stat,
    started: Instant,
    source: Arc<Source>,
    probe: ProcessProbe,
    threads: OsThreads,
    pace: Pace,
    next_seq: u64,
    /// The process's CPU time at the latest frame.
    cpu_ns: Option<u64>,
    go: Option<LiveGo>,
    /// Why there is no better view than the kernel's.
    lack: Option<String>,
}

impl ProcessSampler {
    /// The id of a thread stands for its process.
    pub fn open(pid: u32) -> Result<Self, OsError> {
        let status = ProcFs::default().process(pid).status();
        let sampler = Self::open_any(status.map_or(pid, |it| it.tgid.unsigned_abs()), None)?;
        if sampler.first.has_ended()
            && !OsThreads::default().read(sampler.name(), std::iter::empty())
        {
            return Err(OsError::Zombie(sampler.pid));
        }
        Ok(sampler)
    }

    /// For a child that we `started`, which the kernel tells only to a tick. It may have ended.
    pub fn of_child(pid: u32, started: Instant) -> Result<Self, OsError> {
        Self::open_any(pid, Some(started))
    }

    fn open_any(pid: u32, started: Option<Instant>) -> Result<Self, OsError> {
        let folder = ProcFs::default().process(pid);
        let first = folder.stat().map_err(|error| refusal(pid, error))?;
        let age = started.map_or_else(|| first.age(), |started| started.elapsed());
        let mut source = Source::starting_here(Runtime::Os, String::new());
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
            threads: OsThreads::default(),
            pace: Pace::default(),
            next_seq: 0,
            cpu_ns: None,
            go: None,
            lack: None,
        })
    }

    /// Shows its scheduler in place of its threads, if it has one that can be read. It is for before
    /// the first frame, and false if a runtime has yet to start.
    pub fn look_for_scheduler(&mut self) -> bool {
        let executable = Executable::open(&self.folder.path("exe"));
        let may_be_go = executable
            .map_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied, |it| is_go(&it));
        let lack = match may_be_go.then(|| ProcFs::default().denial_of_memory(self.pid)) {
            None => return true,
            Some(Some(denial)) => format!("its memory may not be read, as {denial}"),
            Some(None) => match GoRuntime::open(self.pid) {
                Ok(runtime) => {
                    Arc::make_mut(&mut self.source).runtime = Runtime::Go;
                    self.go = Some(LiveGo::new(runtime));
                    return true;
                }
                Err(GoError::NotRunning) => return false,
                Err(error) => error.to_string(),
            },
        };
        self.lack = Some(format!("This is only the kernel's view: {lack}."));
        true
    }

    /// Leaves its descendants out.
    pub fn alone(mut self) -> Self {
        self.probe.descendants = None;
        self
    }

    fn name(&self) -> ProcessName {
        ProcessName { pid: self.pid, name: Arc::clone(&self.first.name) }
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
        let mut process = self.probe.read();
        // A scheduler's rows and figures are its own.
        let tree = self.probe.descendants.as_ref().filter(|_| self.go.is_none());
        if let Some((process, tree)) = process.as_mut().zip(tree) {
            process.cpu_ns =
                process.cpu_ns.map(|ns| ns + process.children_cpu_ns.take().unwrap_or(0));
            if !tree.all().is_empty() {
                process.rss_bytes = tree.rss_bytes();
            }
        }
        let mut threads = self.threads.clone();
        let is_alive =
            threads.read(self.name(), tree.iter().flat_map(|it| it.all()).map(Member::name));
        let scheduler = self.go.as_ref().and_then(LiveGo::read);
        // All of that is of our process only if the pid is still its own afterwards.
        let stat = match self.folder.stat() {
            Ok(stat) => Some(stat).filter(|it| it.started_ticks == self.first.started_ticks),
            Err(error) => (!is_gone(&error)).then(|| self.first.clone()),
        };
        let process = process.filter(|_| stat.is_some());
        let scheduler = scheduler.filter(|_| stat.is_some());
        if let Some(stat) = &stat {
            self.threads = threads;
            self.rename(stat);
        }
        self.cpu_ns = self.cpu_ns.max(process.as_ref().and_then(|it| it.cpu_ns));

        let mut frame = FrameData::empty(Arc::clone(&self.source));
        frame.last = !is_alive || stat.is_none();
        let mut known = Vec::from_iter(self.cpu_ns.map(|ns| (Counter::OsCpu, ns)));
        if frame.last && stat.is_some_and(|it| self.go.is_none() || it.reaped_cpu_ns == 0) {
            known.extend(switches_at_exit(self.pid));
        }
        self.threads.fill(&mut frame, &known);
        frame.process = Some(Process { cpu_ns: self.cpu_ns, ..process.unwrap_or_default() });
        (frame.seq, frame.elapsed_ns) = (self.next_seq, nanoseconds(elapsed));
        self.next_seq += 1;
        let mut threads = frame.processors.len();
        if let Some(go) = &mut self.go {
            go.fill(&mut frame, scheduler);
            threads += (go.goroutines() / GOROUTINES_PER_THREAD) as usize;
        }
        frame.notes.extend(self.lack.clone());
        let (interval, note) = self.pace.end(measure, threads);
        frame.interval_ns = nanoseconds(interval);
        frame.notes.extend(note.map(str::to_owned));
        Frame::from(frame)
    }

    /// Its tree at the latest frame, less those processes and their descendants.
    pub fn rest_without(&self, subtrees: &HashSet<u32>) -> RestOfTree {
        self.probe.descendants.as_ref().map(|it| it.rest_without(subtrees)).unwrap_or_default()
    }

    /// What the process was only a wrapper of at the latest frame, as a shell script is.
    pub fn wrapped_program(&self) -> Option<ProcessName> {
        let wrapped = self.probe.descendants.as_ref()?.wrapped()?;
        Some(ProcessName {
            pid: wrapped.pid,
            name: whole_name(&ProcFs::default().process(wrapped.pid), &wrapped.stat).into(),
        })
    }

    /// The name changes with `exec`.
    fn rename(&mut self, stat: &Stat) {
        if self.source.name.is_empty() || stat.name != self.first.name {
            self.first.name = Arc::clone(&stat.name);
            Arc::make_mut(&mut self.source).name = whole_name(&self.folder, stat);
        }
    }
}

/// The kernel cuts a name short, and the command line may have the rest.
pub(crate) fn whole_name(process: &ProcDir, stat: &Stat) -> String {
    let command =
        (stat.name.len() == 15).then(|| process.command_line().ok()).flatten().unwrap_or_default();
    let mut files = command.iter().take(2).filter_map(|word| word.to_str()?.rsplit('/').next());
    files.find(|file| file.starts_with(&*stat.name)).unwrap_or(&stat.name).to_owned()
}

/// Threads that end take their switches with them, but a parent is told the sum.
fn switches_at_exit(pid: u32) -> impl Iterator<Item = (Counter, u64)> {
    let counters = [Counter::OsSwitchesVoluntary, Counter::OsSwitchesForced];
    counters.into_iter().zip(crate::sys::switches_of_ended_child(pid).into_iter().flatten())
}

fn refusal(pid: u32, error: io::Error) -> OsError {
    let probe = i32::try_from(pid).ok().and_then(Pid::from_raw).map(test_kill_process);
    match probe {
        None | Some(Err(Errno::SRCH)) => OsError::Missing(pid),
        Some(_) if is_gone(&error) => OsError::Hidden(pid),
        Some(_) => OsError::Unreadable(pid, error),
    }
}
