//! Signals, which arrive as events unless they are meant for a program that we started.

use std::sync::Arc;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, getpid};
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};
use sparktop_inspect::proc::ProcFs;

use super::events::{ConsoleEvent, TerminalEvent};
use super::spawn;
use crate::error::Error;

/// Linux's `si_code` for a signal that no process sent.
const SI_KERNEL: i32 = 0x80;

#[derive(Clone, Copy, Debug)]
pub struct Signalled {
    pub signal: Signal,
    /// By Ctrl-C or Ctrl-\, which the terminal sends to every process of the job.
    pub from_keyboard: bool,
}

type Recipient = Arc<Mutex<Option<Box<dyn Fn(Signalled) + Send>>>>;

pub(super) struct Signals {
    handle: Handle,
    recipient: Recipient,
}

/// While this lives, the signals that would end us go to somebody else.
pub struct Diversion(Recipient);

impl Drop for Diversion {
    fn drop(&mut self) {
        *self.0.lock() = None;
    }
}

impl Signals {
    pub(super) fn forward_to(events: Sender<ConsoleEvent>) -> Result<Self, Error> {
        let handled = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP, SIGCONT, SIGWINCH];
        // Under `nohup` the run is meant to outlive its terminal.
        let handled =
            handled.into_iter().filter(|&signal| signal != SIGHUP || !ignores(getpid(), SIGHUP));
        let mut signals =
            SignalsInfo::<WithRawSiginfo>::new(handled).map_err(Error::cannot("handle signals"))?;
        let this = Self { handle: signals.handle(), recipient: Recipient::default() };
        let recipient = Arc::clone(&this.recipient);
        spawn("signals", move || {
            for info in &mut signals {
                let _ = events.send(match info.si_signo {
                    SIGUSR1 => ConsoleEvent::Dump,
                    SIGTSTP => ConsoleEvent::Terminal(TerminalEvent::Suspend),
                    SIGCONT => ConsoleEvent::Terminal(TerminalEvent::Continued),
                    SIGWINCH => ConsoleEvent::Terminal(TerminalEvent::Resized),
                    number if divert(&recipient, number, info.si_code) => continue,
                    _ => ConsoleEvent::Quit,
                });
            }
        })?;
        Ok(this)
    }

    pub(super) fn divert(&self, to: Box<dyn Fn(Signalled) + Send>) -> Result<Diversion, Error> {
        *self.recipient.lock() = Some(to);
        let diversion = Diversion(Arc::clone(&self.recipient));
        self.handle.add_signal(SIGUSR2).map_err(Error::cannot("handle signals"))?;
        // Where SIGCHLD is inherited as ignored, the kernel would discard the exit status.
        signal_hook::flag::register(signal_hook::consts::SIGCHLD, Arc::default())
            .map_err(Error::cannot("handle signals"))?;
        Ok(diversion)
    }
}

fn divert(recipient: &Recipient, number: i32, code: i32) -> bool {
    let from_keyboard = code == SI_KERNEL && [SIGINT, SIGQUIT].contains(&number);
    let recipient = recipient.lock();
    let both = recipient.as_ref().zip(Signal::from_named_raw(number));
    both.map(|(recipient, signal)| recipient(Signalled { signal, from_keyboard })).is_some()
}

/// Only Linux tells this without `sigaction`. Elsewhere the answer is no.
pub fn ignores(process: Pid, signal: i32) -> bool {
    let proc = ProcFs::default();
    if process == getpid() { proc.own() } else { proc.process(process.as_raw_pid().unsigned_abs()) }
        .ignores(signal)
}

/// Does what SIGTSTP would have done had it not been caught.
pub fn stop_until_continued() {
    let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
}
