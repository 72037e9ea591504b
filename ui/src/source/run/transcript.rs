//! What the child writes while the dashboard has the terminal: the latest lines for the pane, and
//! every byte for afterwards.
//!
//! The child gets a pseudo-terminal. On a pipe most programs would hold their lines back.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::termios::{self, OptionalActions, OutputModes};
use rustix::{pty, stdio};
use sparktop::tools::units::{bytes, printable};
use tempfile::NamedTempFile;

use crate::console::spawn;
use crate::error::Error;
use crate::source::lock;

const MOST_LINES: usize = 1000;
const LONGEST_LINE: usize = 1000;
/// Up to this much is kept in memory and printed afterwards. More than that goes to a file.
const MOST_PRINTED: usize = 1 << 20;

pub struct Transcript {
    kept: Arc<Mutex<Kept>>,
    /// Dropping it tells the reader to take what is there, and end.
    open: PipeWriter,
    reader: JoinHandle<()>,
}

#[derive(Default)]
struct Kept {
    /// The last [`MOST_PRINTED`] bytes.
    tail: VecDeque<u8>,
    total: u64,
    /// All of it, once that is more than the tail holds.
    file: Option<io::Result<NamedTempFile>>,
    has_grown: bool,
}

impl Transcript {
    /// Also gives the terminal for the child.
    pub fn open() -> Result<(Self, OwnedFd), Error> {
        let ((master, terminal), (closing, open)) = open_terminal()
            .and_then(|ends| Ok((ends, io::pipe()?)))
            .map_err(Error::cannot("open a terminal for the program's output"))?;
        let kept = Arc::<Mutex<Kept>>::default();
        let reader = spawn("transcript", {
            let kept = Arc::clone(&kept);
            move || read(master, &closing, &kept)
        })?;
        Ok((Self { kept, open, reader }, terminal))
    }

    /// Since this was last asked.
    pub fn has_grown(&self) -> bool {
        std::mem::take(&mut lock(&self.kept).has_grown)
    }

    pub fn lines(&self) -> Vec<String> {
        let tail = Vec::from(lock(&self.kept).tail.clone());
        last_lines(&tail)
    }

    /// What to print, and a warning if that is not all.
    pub fn finish(self) -> (Vec<u8>, Option<String>) {
        drop(self.open);
        let _ = self.reader.join();
        let Kept { tail, total, file, .. } = std::mem::take(&mut *lock(&self.kept));
        let warning = file.map(|file| {
            let rest = match file.and_then(|file| Ok(file.keep()?.1)) {
                Ok(path) => format!("all of it is in {}", path.display()),
                Err(error) => format!("the rest could not be saved: {error}"),
            };
            format!("the program wrote {}, of which the end is above; {rest}", bytes(total))
        });
        (tail.into(), warning)
    }
}

impl Kept {
    fn add(&mut self, bytes: &[u8]) {
        self.has_grown = true;
        self.total += bytes.len() as u64;
        self.tail.extend(bytes);
        let excess = self.tail.len().saturating_sub(MOST_PRINTED);
        self.file = match self.file.take() {
            Some(file) => Some(file.and_then(|file| append(file, bytes))),
            None if excess > 0 => {
                let file = NamedTempFile::with_prefix("sparktop-output-");
                Some(file.and_then(|file| append(file, self.tail.make_contiguous())))
            }
            None => None,
        };
        self.tail.drain(..excess);
    }
}

fn append(mut file: NamedTempFile, bytes: &[u8]) -> io::Result<NamedTempFile> {
    file.write_all(bytes).map(|()| file)
}

fn open_terminal() -> io::Result<(File, OwnedFd)> {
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
    Ok((master.into(), terminal))
}

fn read(mut master: File, closing: &PipeReader, kept: &Mutex<Kept>) {
    let mut chunk = vec![0; 1 << 16];
    // A terminal holds less than this, and a program that outlives the child may never stop.
    let mut left_after_closing = MOST_PRINTED;
    while left_after_closing > 0 {
        let mut watched =
            [PollFd::new(&master, PollFlags::IN), PollFd::new(closing, PollFlags::IN)];
        let _ = retry_on_intr(|| poll(&mut watched, None));
        let [has_bytes, is_closing] = watched.map(|it| !it.revents().is_empty());
        match has_bytes.then(|| master.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => {
                lock(kept).add(&chunk[..length]);
                left_after_closing -= if is_closing { length.min(left_after_closing) } else { 0 };
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

/// As plain text. Of a line that was written over, as by a progress bar, the last state is kept.
fn last_lines(output: &[u8]) -> Vec<String> {
    let plain = |line: &[u8]| {
        let states = line.rsplit(|&byte| byte == b'\r').map(|state| {
            let text = String::from_utf8_lossy(&state[..state.len().min(LONGEST_LINE)]);
            printable(&anstream::adapter::strip_str(&text).to_string().replace('\t', "    "))
        });
        states.into_iter().find(|state| !state.is_empty()).unwrap_or_default()
    };
    if output.is_empty() {
        return Vec::new();
    }
    let lines = output.strip_suffix(b"\n").unwrap_or(output).rsplit(|&byte| byte == b'\n');
    let mut lines = Vec::from_iter(lines.take(MOST_LINES).map(plain));
    lines.reverse();
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pane_gets_plain_text() {
        let output = b"\x1b[1;32mok\x1b[0m\r\n\n10%\r20%\r\x1b[K\n\x1b]0;title\x07a\tb \xff";
        assert_eq!(last_lines(output), ["ok", "", "20%", "a    b \u{fffd}"]);
    }
}
