//! The process's ties to the outside: signals, stdout, stderr and the terminal.
//!
//! Whatever can block does so on a thread of its own, and reports on one channel of [`ConsoleEvent`]s.

mod events;
mod interruptible;
mod modes;
pub mod progress;
mod screen;
mod signals;
mod spool;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select, unbounded};
pub use events::{ConsoleEvent, TerminalEvent};
pub use interruptible::unless_stopped;
use rustix::io::Errno;
use rustix::stdio;
pub use screen::Screen;
use signals::Signals;
pub use signals::{Diversion, Signalled, ignores, stop_until_continued};
use spool::Spool;

use crate::error::Error;
use crate::look::Look;

/// How long a reader may keep a user waiting who has asked to leave.
const GRACE: Duration = Duration::from_secs(2);

pub struct Console {
    pub look: Look,
    sender: Sender<ConsoleEvent>,
    events: Receiver<ConsoleEvent>,
    stdout: Spool,
    stderr: Spool,
    signals: Signals,
    /// Whether stdout belongs to a program that we started.
    stdout_given_up: Arc<AtomicBool>,
    is_impatient: Cell<bool>,
}

impl Console {
    /// From here on, signals arrive as events.
    pub fn open(look: Look) -> Result<Self, Error> {
        let (sender, events) = unbounded();
        let signals = Signals::forward_to(sender.clone())?;
        let stdout_given_up = Arc::<AtomicBool>::default();
        events::watch_for_hangup(stdio::stdout(), {
            let (sender, given_up) = (sender.clone(), Arc::clone(&stdout_given_up));
            move || {
                if !given_up.load(SeqCst) {
                    let _ = sender.send(ConsoleEvent::Quit);
                }
            }
        })?;
        let stdout = Spool::start("stdout", modes::write_unless_panicked, {
            let sender = sender.clone();
            move |errno| {
                let _ = sender.send(match errno {
                    // The reader or the terminal has gone, which is a way of saying "enough".
                    Errno::PIPE | Errno::CONNRESET => ConsoleEvent::Quit,
                    Errno::IO if modes::is_terminal_gone() => ConsoleEvent::Quit,
                    _ => ConsoleEvent::Failed(Error::cannot("write to stdout")(errno.into())),
                });
            }
        })?;
        let stderr =
            Spool::start("stderr", |bytes| spool::write_all(stdio::stderr(), bytes), drop)?;
        Ok(Self {
            look,
            sender,
            events,
            stdout,
            stderr,
            signals,
            stdout_given_up,
            is_impatient: Cell::new(false),
        })
    }

    pub fn events(&self) -> &Receiver<ConsoleEvent> {
        &self.events
    }

    /// Sends the signals that would end us to `recipient`, for as long as the result is kept.
    pub fn divert_signals(
        &self,
        recipient: impl Fn(Signalled) + Send + 'static,
    ) -> Result<Diversion, Error> {
        self.signals.divert(Box::new(recipient))
    }

    /// From here on, what is meant for stdout goes to stderr.
    pub fn give_up_stdout(&self) {
        self.stdout_given_up.store(true, SeqCst);
    }

    fn data(&self) -> &Spool {
        if self.stdout_given_up.load(SeqCst) { &self.stderr } else { &self.stdout }
    }

    /// Queues a line for stdout.
    pub fn print(&self, line: String) {
        self.data().send(line + "\n");
    }

    /// Waits until this is on stdout, even after a signal to end, unless the reader stalls altogether.
    pub fn print_whole(&self, bytes: &[u8]) {
        let mut is_moving = true;
        for chunk in bytes.chunks(4096) {
            self.stdout.send(chunk);
            is_moving = is_moving
                && self.stdout.drained().recv_timeout(5 * GRACE) != Err(RecvTimeoutError::Timeout);
        }
    }

    /// Whether the reader of stdout is so far behind that it should be spared what can be left out.
    pub fn is_backed_up(&self) -> bool {
        self.data().is_backed_up()
    }

    /// Queues text for stderr.
    pub fn report(&self, text: String) {
        self.stderr.send(self.look.text(text + "\n"));
    }

    /// Like [`Self::report`], for what a signal can ask for without limit.
    pub fn dump(&self, text: String) {
        self.log(text + "\n");
    }

    /// Like [`Self::report`], but dropped if the reader is behind.
    pub fn log(&self, text: String) {
        if !self.stderr.is_backed_up() {
            self.report(text);
        }
    }

    /// Gives stdout a moment to catch up, so that what follows on stderr comes after it.
    pub fn settle(&self) {
        let _ = self.stdout.drained().recv_timeout(GRACE);
    }

    /// The user wants to leave, so [`Self::close`] does not wait for slow readers.
    pub fn stop_waiting_for_readers(&self) {
        self.is_impatient.set(true);
    }

    /// Writes out what is queued, reports a failure, and gives the exit status.
    pub fn close(self, outcome: Result<(), Error>) -> ExitCode {
        let late_failure = self.wait_for(&self.stdout);
        let failure = outcome.err().or(late_failure);
        if let Some(error) = &failure {
            self.report(error.line());
        }
        self.wait_for(&self.stderr);
        let _ = self.stderr.drained().recv_timeout(GRACE);
        // A shell stops its loop only for a command that Ctrl-C has killed.
        if let Some(Error::Program { by_ctrl_c: true, .. }) = failure {
            let _ = signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGINT);
        }
        failure.map_or(ExitCode::SUCCESS, |error| error.status())
    }

    /// Waits for as long as the reader takes, unless a signal asks us to end.
    fn wait_for(&self, spool: &Spool) -> Option<Error> {
        let drained = spool.drained();
        while !self.is_impatient.get() {
            // A spool reports its failure before it counts as drained.
            let event = select! {
                recv(self.events) -> event => event.ok(),
                recv(drained) -> _ => Some(self.events.try_recv().ok()?),
            };
            match event {
                Some(ConsoleEvent::Quit) | None => self.stop_waiting_for_readers(),
                Some(ConsoleEvent::Failed(error)) => return Some(error),
                Some(ConsoleEvent::Terminal(TerminalEvent::Suspend)) => stop_until_continued(),
                Some(_) => {}
            }
        }
        None
    }
}

/// What takes a terminal off the dashboard's screen, if stderr is one.
pub fn leave_sequence() -> &'static str {
    if std::io::IsTerminal::is_terminal(&std::io::stderr()) { modes::LEAVE } else { "" }
}

/// Starts a named thread. One that the system refuses is an error, not a panic.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    thread::Builder::new()
        .name(name.to_owned())
        .spawn(work)
        .map_err(Error::cannot("start a thread"))
}
