//! The child process: starting it, passing signals on to it, ending it, and its exit status.

use std::process::{self, Command};
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};
use signal_hook::low_level::signal_name;
use sparktop::tools::{job_members, next_to_end};

use super::witness::Witness;
use crate::console::{Signalled, ignores, spawn};
use crate::error::Error;

/// The signals with which we end a program, each with the time that it gets before the next.
const ENDING: [(Signal, Duration); 3] = [
    (Signal::INT, Duration::from_secs(5)),
    (Signal::TERM, Duration::from_secs(10)),
    (Signal::KILL, Duration::from_secs(1)),
];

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
    /// The process group of its job.
    group: Pid,
    exit: Option<Exit>,
    /// The latest signal that it got by us or with us.
    signalled: Option<Signalled>,
    /// Whether that one went to the whole job without us.
    has_reached_job: bool,
    witness: Option<Witness>,
    /// How many of [`ENDING`] have been sent, and when the next is due.
    asked: Option<(usize, Instant)>,
}

impl Child {
    pub fn start(
        mut command: Command,
        on_exit: impl FnOnce(Exit) + Send + 'static,
    ) -> Result<Self, Error> {
        // The program behind a wrapper stays our descendant when the wrapper dies.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let process = command.spawn().map_err(|error| {
            Error::Failed(format!("cannot start `{}`: {error}", command.get_program().display()))
        })?;
        let pid = Pid::from_child(&process);
        let child = Self {
            process,
            group: getpgrp(),
            exit: None,
            signalled: None,
            has_reached_job: false,
            witness: Witness::start(),
            asked: None,
        };
        spawn("child", move || on_exit(wait_for(pid)))?;
        Ok(child)
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// A signal goes to the child alone, which may have its own way of telling its children.
    pub fn pass(&mut self, mut signalled: Signalled) {
        self.group = getpgid(Some(self.pid())).unwrap_or(self.group);
        let is_seen = self.witness.as_mut().is_some_and(|it| it.has_seen(signalled.signal));
        let is_with_us = self.group == getpgrp();
        signalled.from_keyboard &= is_with_us;
        self.has_reached_job = signalled.from_keyboard || is_seen && is_with_us;
        match (self.exit, self.has_reached_job) {
            (_, true) => {}
            (Some(_), false) => self.signal_the_job(signalled.signal),
            (None, false) => _ = kill_process(self.pid(), signalled.signal),
        }
        self.signalled = Some(signalled);
    }

    /// Sends the next of [`ENDING`] to the whole job, as Ctrl-C would.
    pub fn ask_to_end(&mut self) {
        let sent = self.sent().len();
        let Some(&(signal, time)) = ENDING.get(sent) else { return };
        self.group = getpgid(Some(self.pid())).unwrap_or(self.group);
        self.signal_the_job(signal);
        // A stopped process would not act on it.
        self.signal_the_job(Signal::CONT);
        self.asked = Some((sent + 1, Instant::now() + time));
    }

    fn sent(&self) -> &'static [(Signal, Duration)] {
        &ENDING[..self.asked.map_or(0, |(sent, _)| sent)]
    }

    fn job(&self) -> Vec<Pid> {
        let witness = self.witness.as_ref().map(|it| it.pid);
        job_members(self.group).into_iter().filter(|&pid| Some(pid) != witness).collect()
    }

    fn signal_the_job(&self, signal: Signal) {
        let others = self.job().into_iter().filter(|&pid| pid != self.pid());
        [self.pid()].into_iter().chain(others).for_each(|pid| _ = kill_process(pid, signal));
    }

    pub fn has_exited(&mut self, exit: Exit) {
        self.exit = Some(exit);
        // Then it was no more than a wrapper, which told its children nothing.
        if let Some(fatal) = self.fatal_signal().filter(|_| !self.has_reached_job) {
            self.signal_the_job(fatal.signal);
        }
    }

    /// The signal for us that has killed it, if one has.
    pub fn fatal_signal(&self) -> Option<Signalled> {
        self.signalled.filter(|it| self.exit == Some(Exit::Killed(it.signal.as_raw())))
    }

    pub fn has_job(&self) -> bool {
        self.exit.is_none() || !self.job().is_empty()
    }

    /// Whether there is nothing more to wait for. If its time to end has run out, it is asked again.
    pub fn is_over(&mut self) -> bool {
        match (self.asked, self.fatal_signal()) {
            (Some((sent, due)), _) if Instant::now() >= due && self.has_job() => {
                self.ask_to_end();
                sent == ENDING.len()
            }
            (Some(_), _) => !self.has_job(),
            (None, Some(Signalled { signal, .. })) => {
                self.job().into_iter().all(|pid| ignores(pid, signal.as_raw()))
            }
            (None, None) => self.exit.is_some(),
        }
    }

    pub fn describe(&self) -> String {
        match (self.sent().last(), self.exit) {
            (Some((signal, _)), _) => {
                format!("sent {}, waiting for it to end; q insists", name(signal.as_raw()))
            }
            (None, Some(exit)) => exit.describe(),
            (None, None) => format!("running as pid {}", self.process.id()),
        }
    }

    /// An end that we asked for is no failure.
    pub fn failure(&self) -> Option<Error> {
        let Some(exit) = self.exit else {
            return Some(Error::Failed(format!("cannot end process {}", self.process.id())));
        };
        let was_asked = self.sent().iter().any(|&(signal, _)| exit.is_due_to(signal));
        (exit != Exit::Status(0) && !was_asked).then(|| Error::Program {
            status: exit.status(),
            ending: exit.describe(),
            by_ctrl_c: self
                .fatal_signal()
                .is_some_and(|it| it.from_keyboard && it.signal == Signal::INT),
        })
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

/// Orphans that we have adopted are reaped on the way.
fn wait_for(child: Pid) -> Exit {
    while let Some(ended) = next_to_end().filter(|&ended| ended != child) {
        let _ = waitid(WaitId::Pid(ended), WaitIdOptions::EXITED);
    }
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = retry_on_intr(|| waitid(WaitId::Pid(child), options)).ok().flatten();
    let killed = status.as_ref().and_then(|it| it.terminating_signal()).map(Exit::Killed);
    killed.unwrap_or(Exit::Status(status.and_then(|it| it.exit_status()).unwrap_or(1)))
}
