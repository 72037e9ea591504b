//! What the child writes while the dashboard has the terminal: the latest lines for the pane, and
//! every byte for afterwards.
//!
//! The child gets a pseudo-terminal, since on a pipe most programs would hold their lines back. The
//! [`holder`] has its other end and keeps the [`spool`], so the child does not depend on us.

pub mod holder;
mod lines;
mod spool;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{self, OptionalActions, OutputModes};
use rustix::{pty, stdio};
use sparktop_model::units::bytes;

use self::holder::{Answer, MOST_KEPT, Question};
use super::helper;
use crate::error::Error;

/// How long the holder has to answer.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Transcript {
    /// `None` once it has failed to answer.
    holder: Option<BufReader<UnixStream>>,
    /// The last [`MOST_KEPT`] bytes that have not been printed.
    tail: VecDeque<u8>,
    /// The holder's latest.
    answer: Answer,
    printed: u64,
}

impl Transcript {
    /// Also gives the terminal for the child.
    pub fn open() -> Result<(Self, OwnedFd), Error> {
        let open = || {
            let (master, terminal) = open_terminal()?;
            let socket = helper::start(holder::ARGUMENT, [""; 0], master.into(), Stdio::inherit())?;
            socket.set_read_timeout(Some(PATIENCE))?;
            let (tail, answer) = Default::default();
            let mut this = Self { holder: Some(BufReader::new(socket)), tail, answer, printed: 0 };
            // It answers only once it has left our process group.
            this.ask(Question::News).map(|_| (this, terminal))
        };
        open().map_err(Error::cannot("open a terminal for the program's output"))
    }

    /// Whether there was more.
    pub fn catch_up(&mut self) -> bool {
        self.ask(Question::News).unwrap_or(false)
    }

    fn ask(&mut self, question: Question) -> io::Result<bool> {
        let (mut holder, mut line) =
            (self.holder.take().ok_or(io::ErrorKind::BrokenPipe)?, String::new());
        holder.get_mut().write_all(&[question as u8])?;
        holder.read_line(&mut line)?;
        self.answer = serde_json::from_str(&line)?;
        io::copy(&mut holder.by_ref().take(self.answer.follow), &mut self.tail)?;
        self.tail.drain(..self.tail.len().saturating_sub(MOST_KEPT));
        self.holder = Some(holder);
        Ok(self.answer.follow > 0)
    }

    pub fn lines(&mut self) -> Vec<String> {
        lines::last_lines(self.tail.make_contiguous())
    }

    /// What has yet to be printed, or its end.
    pub fn take_unprinted(&mut self) -> Vec<u8> {
        self.printed += self.tail.len() as u64;
        std::mem::take(&mut self.tail).into()
    }

    /// The same for the last time, and a warning if that is not all.
    pub fn finish(mut self) -> (Vec<u8>, Option<String>) {
        let answered = self.ask(Question::Rest);
        let unprinted = self.take_unprinted();
        let Answer { total, is_open, whereabouts, .. } = std::mem::take(&mut self.answer);
        let warning = match answered {
            Err(error) => Some(format!("the end of the program's output may be missing: {error}")),
            Ok(_) if is_open => Some(format!(
                "some of the program's processes run on, and of their output {whereabouts}"
            )),
            Ok(_) if self.printed < total => Some(format!(
                "the program wrote {}, of which the end is above; {whereabouts}",
                bytes(total)
            )),
            Ok(_) => None,
        };
        let _ = self.ask(if warning.is_some() { Question::Keep } else { Question::Discard });
        (unprinted, warning)
    }
}

impl Drop for Transcript {
    /// The holder is not to take a failed start for our death.
    fn drop(&mut self) {
        if self.answer.total == 0 {
            let _ = self.ask(Question::Keep);
        }
    }
}

fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    // The bytes are to stay as the program wrote them.
    let mut modes = termios::tcgetattr(&terminal)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&terminal, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&terminal, termios::tcgetwinsize(stdio::stdout())?)?;
    Ok((master, terminal))
}
