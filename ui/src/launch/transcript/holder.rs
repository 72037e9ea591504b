//! The process that holds the child's terminal, which is its stdin. It empties that while we are
//! stopped, after we are killed, and for a program that outlives us.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::{env, thread};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, read};
use rustix::stdio::{dup2_stderr, stdin};
use serde::{Deserialize, Serialize};
use sparktop_model::units::printable;

use super::super::helper::detach;
use super::spool::Spool;

/// The first argument that makes this binary the holder.
pub const ARGUMENT: &str = "--internal-output-holder";
/// Up to this much is kept in memory and printed afterwards.
pub const MOST_KEPT: usize = 1 << 20;

/// One byte from sparktop.
#[derive(Clone, Copy)]
pub enum Question {
    News,
    /// The same, with all that has been written so far.
    Rest,
    /// These two end the talk, and say what is to become of the spool.
    Keep,
    Discard,
}

/// A line of JSON.
#[derive(Default, Deserialize, Serialize)]
pub struct Answer {
    /// So many bytes come after it: those since the answer before, or the last [`MOST_KEPT`].
    pub follow: u64,
    pub total: u64,
    /// Whether any process still has the terminal.
    pub is_open: bool,
    /// Such as "all of it is in FILE".
    pub whereabouts: String,
}

struct Output {
    unsent: VecDeque<u8>,
    total: u64,
    is_open: bool,
    spool: Spool,
}

impl Output {
    /// Takes what the terminal has, but not for ever from a program that never stops.
    fn take_in(&mut self) {
        let (mut chunk, end) = ([0; 1 << 14], self.total + MOST_KEPT as u64);
        while self.is_open && self.total < end {
            // Linux looks for data first and for a close second, so the last write can fall between.
            let outcome = read(stdin(), &mut chunk).or_else(|error| {
                if error == Errno::IO { read(stdin(), &mut chunk) } else { Err(error) }
            });
            match outcome {
                Ok(length @ 1..) => {
                    self.spool.add(&chunk[..length]);
                    self.unsent.extend(&chunk[..length]);
                    self.total += length as u64;
                }
                Err(Errno::AGAIN | Errno::INTR) => break,
                Ok(0) | Err(_) => self.is_open = false,
            }
        }
        self.unsent.drain(..self.unsent.len().saturating_sub(MOST_KEPT));
    }
}

pub fn run() -> io::Result<()> {
    let socket = detach("output-holder")?;
    ioctl_fionbio(stdin(), true)?;
    let spool = Spool::new(env::temp_dir());
    let output = Mutex::new(Output { unsent: VecDeque::new(), total: 0, is_open: true, spool });
    thread::scope(|scope| {
        scope.spawn(|| {
            if answer(&socket, &output).is_err() {
                let whereabouts = output.lock().spool.whereabouts_from_now_on();
                let line = printable(&format!(
                    "sparktop has gone, and the program runs on; of its output {whereabouts}"
                ));
                // The terminal may still be in the dashboard's modes.
                let _ = write!(io::stderr(), "{}\r\n{line}\r\n", crate::console::leave_sequence());
            }
            // Whoever reads sparktop's stderr must not wait for us.
            let _ = File::options().write(true).open("/dev/null").map(dup2_stderr);
        });
        while output.lock().is_open {
            let _ = poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None);
            output.lock().take_in();
        }
    });
    Ok(())
}

/// It fails if sparktop goes without a last question.
fn answer(mut socket: &UnixStream, shared: &Mutex<Output>) -> io::Result<()> {
    for question in BufReader::new(socket).bytes() {
        let (question, mut output) = (question?, shared.lock());
        let is = |it: Question| question == it as u8;
        if is(Question::Rest) {
            output.take_in();
        } else if is(Question::Discard) {
            output.spool.discard();
        }
        let whereabouts = match is(Question::Rest) && output.is_open {
            true => output.spool.whereabouts_from_now_on(),
            false => output.spool.whereabouts(),
        };
        let unsent = Vec::from(std::mem::take(&mut output.unsent));
        let answer = Answer {
            follow: unsent.len() as u64,
            total: output.total,
            is_open: output.is_open,
            whereabouts,
        };
        // A stopped sparktop blocks this thread alone.
        drop(output);
        socket.write_all(&[serde_json::to_vec(&answer)?, vec![b'\n'], unsent].concat())?;
        if is(Question::Keep) || is(Question::Discard) {
            return Ok(());
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
