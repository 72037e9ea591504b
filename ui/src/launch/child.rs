//! The child process: starting it, passing signals on to it, ending it, and its exit status.

use std::process::{self, Command};
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};
use signal_hook::low_level::signal_name;
use sparktop_tools::sources::job::job_members;
use sparktop_tools::sys::next_to_end;

use super::group_signal::GroupSignalProbe;
use crate::console::{Signalled, ignores, spawn};
use crate::error::Error;
use crate::source::Leaving;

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
    signal_probe: Option<GroupSignalProbe>,
    /// How many of [`ENDING`] have been sent, and when the next is due.
    asked: Option<(usize, Instant)>,
    /// Why the first of them was.
    reason: Option<Leaving>,
    /// Once its whole job is, there is no need to look again.
    is_gone: bool,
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
            signal_probe: GroupSignalProbe::start(),
            asked: None,
            reason: None,
            is_gone: false,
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
        let is_seen = self.signal_probe.as_mut().is_some_and(|it| it.has_seen(signalled.signal));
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

    pub fn end(&mut self, why: Leaving) {
        self.reason.get_or_insert(why);
        self.ask_to_end();
    }

    /// Whether any of its job runs, and has not been asked to end.
    pub fn is_at_work(&mut self) -> bool {
        self.is_gone = self.is_gone || !self.has_job();
        self.asked.is_none() && !self.is_gone
    }

    /// Sends the next of [`ENDING`] to the whole job, as Ctrl-C would.
    fn ask_to_end(&mut self) {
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
        let signal_probe = self.signal_probe.as_ref().map(|it| it.pid);
        job_members(self.group).into_iter().filter(|&pid| Some(pid) != signal_probe).collect()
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

    /// Says so if we have ended it without the user's asking just then.
    pub fn ending_by_us(&self) -> Option<String> {
        let reason = match self.reason? {
            Leaving::TimeIsUp => "--duration had passed",
            Leaving::Deadlocked => "the deadlock was proven",
            Leaving::Quit | Leaving::Unwatched => return None,
        };
        Some(format!(
            "{reason}, so sparktop ended the program with {}",
            name(self.sent().last()?.0.as_raw())
        ))
    }

    /// An end at the time that was set is no failure, and one that cuts the job short always is.
    pub fn failure(&self) -> Option<Error> {
        let Some(exit) = self.exit else {
            return Some(Error::Failed(format!("cannot end process {}", self.process.id())));
        };
        let cause = self.sent().iter().find(|&&(signal, _)| exit.is_due_to(signal));
        let was_asked = cause.is_some();
        let cause = cause.or(self.sent().last().filter(|_| exit == Exit::Status(0)));
        if let Some((signal, _)) = cause.filter(|_| self.reason == Some(Leaving::Quit)) {
            let ending = format!("was ended with {}, as you asked", name(signal.as_raw()));
            return Some(Error::Program {
                status: Exit::Killed(signal.as_raw()).status(),
                ending,
                by_ctrl_c: false,
            });
        }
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
