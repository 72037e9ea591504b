//! The child process: starting it, passing signals on to it, ending it, and its exit status.

use std::process::{self, Command};
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};
use signal_hook::low_level::signal_name;
use sparktop::tools::Descendants;

use crate::console::{Signalled, spawn};
use crate::error::Error;

/// The signals with which we end a program, each with the time that it gets before the next.
const ENDING: [(Signal, Duration); 3] = [
    (Signal::INT, Duration::from_secs(5)),
    (Signal::TERM, Duration::from_secs(10)),
    (Signal::KILL, Duration::from_secs(1)),
];
/// How long the programs behind a wrapper are waited for, once a signal has killed the wrapper.
const ORPHANS_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Killed(i32),
}

impl Exit {
    /// As a shell gives it.
    fn status(self) -> u8 {
        match self {
            Self::Status(status) => status as u8,
            Self::Killed(signal) => 128_u8.wrapping_add(signal as u8),
        }
    }

    /// Shells and the JVM exit with the status that stands for the signal.
    fn is_due_to(self, signal: Signal) -> bool {
        self.status() == Self::Killed(signal.as_raw()).status()
    }

    fn describe(self) -> String {
        match self {
            Self::Status(status) => format!("exited with status {status}"),
            Self::Killed(signal) => format!("was killed by {}", name(signal)),
        }
    }
}

fn name(signal: i32) -> String {
    signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}

pub struct Child {
    /// It is reaped only when this is dropped, so its pid cannot come to mean another process.
    process: process::Child,
    exit: Option<Exit>,
    /// Its descendants at the times of signals.
    behind: Descendants,
    /// The latest signal that was passed on.
    passed: Option<Signal>,
    /// How many of [`ENDING`] have been sent.
    asked: usize,
    /// Until when the latest of those, or the orphans, are waited for.
    deadline: Option<Instant>,
}

impl Child {
    pub fn start(
        mut command: Command,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self, Error> {
        let process = command.spawn().map_err(|error| {
            Error::Failed(format!("cannot start `{}`: {error}", command.get_program().display()))
        })?;
        let pid = Pid::from_child(&process);
        let behind = Descendants::default();
        let child = Self { process, exit: None, behind, passed: None, asked: 0, deadline: None };
        spawn("child", move || on_exit(wait_for(pid)))?;
        Ok(child)
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// A signal goes to the child alone, which may have its own way of telling its children.
    pub fn pass(&mut self, Signalled { signal, from_keyboard }: Signalled) {
        // The terminal has sent that to the whole job.
        if !(from_keyboard && getpgid(Some(self.pid())) == Ok(getpgrp())) {
            self.behind.extend(Descendants::of(self.process.id()));
            self.passed = Some(signal);
            let _ = kill_process(self.pid(), signal);
        }
    }

    /// Sends the next of [`ENDING`] to the child and all behind it, as Ctrl-C reaches a whole job.
    pub fn ask_to_end(&mut self) {
        let Some(&(signal, time)) = ENDING.get(self.asked) else { return };
        self.behind.extend(Descendants::of(self.process.id()));
        // A stopped process would not act on it.
        for signal in [signal, Signal::CONT] {
            let _ = kill_process(self.pid(), signal);
            self.signal_those_behind(signal);
        }
        (self.asked, self.deadline) = (self.asked + 1, Some(Instant::now() + time));
    }

    fn signal_those_behind(&self, signal: Signal) {
        let pids = self.behind.alive().into_iter().filter_map(|pid| Pid::from_raw(pid as i32));
        pids.for_each(|pid| _ = kill_process(pid, signal));
    }

    /// Whether a signal that we passed on has killed it.
    pub fn has_exited(&mut self, exit: Exit) -> bool {
        self.exit = Some(exit);
        // Then it was no more than a wrapper, which told its children nothing.
        let fatal = self.passed.filter(|signal| exit == Exit::Killed(signal.as_raw()));
        if let Some(signal) = fatal {
            self.signal_those_behind(signal);
            self.deadline.get_or_insert(Instant::now() + ORPHANS_TIME);
        }
        fatal.is_some()
    }

    /// Whether there is nothing more to wait for. If its time to end has run out, it is asked again.
    pub fn is_over(&mut self) -> bool {
        let Some(deadline) = self.deadline else { return self.exit.is_some() };
        if self.exit.is_some() && self.behind.alive().is_empty() {
            true
        } else if Instant::now() < deadline {
            false
        } else if (1..ENDING.len()).contains(&self.asked) {
            self.ask_to_end();
            false
        } else {
            true
        }
    }

    pub fn describe(&self) -> String {
        match (self.exit, ENDING[..self.asked].last()) {
            (Some(exit), _) => exit.describe(),
            (None, Some((signal, _))) => {
                format!("sent {}, waiting for it to end; q insists", name(signal.as_raw()))
            }
            (None, None) => format!("running as pid {}", self.process.id()),
        }
    }

    /// An end that we asked for is no failure.
    pub fn failure(&self) -> Option<Error> {
        let Some(exit) = self.exit else {
            return Some(Error::Failed(format!("cannot end process {}", self.process.id())));
        };
        let was_asked = ENDING[..self.asked].iter().any(|&(signal, _)| exit.is_due_to(signal));
        (exit != Exit::Status(0) && !was_asked)
            .then(|| Error::Program { status: exit.status(), ending: exit.describe() })
    }
}

impl Drop for Child {
    /// It still runs only if we could not go on, and then nobody would know of it.
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(self.pid(), Signal::TERM);
        }
    }
}

fn wait_for(pid: Pid) -> Exit {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok().flatten();
    let killed = status.as_ref().and_then(|it| it.terminating_signal()).map(Exit::Killed);
    killed.unwrap_or(Exit::Status(status.and_then(|it| it.exit_status()).unwrap_or(1)))
}
