//! The process that reads a Go program's stderr. It passes the program's own bytes on to its
//! stderr, and sends frames of the trace to the socket that is its stdout.
//!
//! A Go program freezes if nobody empties that pipe, and dies at its next log line if the reader
//! has gone. So this is no thread of ours: it works on while we are stopped, after we are killed,
//! and for a program that outlives us. It ends when the last writer closes the pipe.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::{self, ExitCode};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crossbeam_channel::{Receiver, Sender, bounded};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionread, read, retry_on_intr, write};
use rustix::stdio::{stderr, stdin, stdout};
use sparktop::Frame;
use sparktop::tools::go::Filter;

use super::super::helper::detach;

/// The first argument that makes this binary the sieve, and the two that can follow.
pub const ARGUMENT: &str = "--internal-go-sieve";
pub const KEEP: &str = "keep-trace";
pub const DROP: &str = "drop-trace";
/// How long the end of a run waits for a reader of stderr that is slow.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// How long what may be the start of a line of the trace waits for its end.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// With so much of its own output unread the program has to wait, as it would without us.
const MOST_UNWRITTEN: usize = 4 << 20;
/// Frames past this backlog are left out.
const BACKLOG: usize = 256;
/// No less than a pipe holds.
const CHUNK: usize = 1 << 20;

/// Does the sieve's work if that is what this process was started for.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == ARGUMENT)?;
    let keeps_trace = arguments.next()? == KEEP;
    Some(run(keeps_trace).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

struct Sieve {
    filter: Filter,
    keeps_trace: bool,
    chunk: Vec<u8>,
    held_since: Instant,
    /// The program's bytes that the writer has yet to take.
    own: Vec<u8>,
    writer: Sender<Vec<u8>>,
    /// `None` once the run is over.
    frames: Option<Sender<Frame>>,
}

fn run(keeps_trace: bool) -> io::Result<()> {
    let mut socket = detach("go-sieve")?;
    socket.write_all(b"\n")?;
    let ((writer, unwritten), (frames, unsent)) = (bounded(1), bounded(BACKLOG));
    let writing = thread::Builder::new().spawn(move || write_own(&unwritten))?;
    let sending = thread::Builder::new().spawn(move || send_frames(&unsent, socket))?;
    let mut sieve = Sieve {
        filter: Filter::default(),
        keeps_trace,
        chunk: vec![0; CHUNK],
        held_since: Instant::now(),
        own: Vec::new(),
        writer,
        frames: Some(frames),
    };
    while sieve.step() {}
    sieve.sift(Filter::finish);
    sieve.end_run();
    let Sieve { own, writer, .. } = sieve;
    let _ = writer.send(own);
    drop(writer);
    let _ = (writing.join(), sending.join());
    Ok(())
}

impl Sieve {
    /// Waits for one thing to do, and tells whether the pipe is still open.
    fn step(&mut self) -> bool {
        let is_waiting = self.filter.is_holding() || !self.own.is_empty();
        let timeout = is_waiting.then_some(Timespec { tv_sec: 0, tv_nsec: 5_000_000 });
        let wanted =
            [(stdin(), self.own.len() < MOST_UNWRITTEN), (stdout(), self.frames.is_some())];
        let watched = wanted.iter().filter(|it| it.1).map(|it| PollFd::new(&it.0, PollFlags::IN));
        let mut watched = Vec::from_iter(watched);
        let _ = poll(&mut watched, timeout.as_ref());
        let mut events = watched.iter().map(|it| !it.revents().is_empty());
        let [has_bytes, is_over] = wanted.map(|it| it.1 && events.next() == Some(true));
        if (has_bytes || is_over && ioctl_fionread(stdin()).is_ok_and(|it| it > 0)) && !self.read()
        {
            return false;
        }
        if is_over || self.held_since.elapsed() > LONGEST_HOLD {
            self.sift(if is_over { Filter::finish } else { Filter::release });
        }
        if is_over {
            self.end_run();
        }
        if !self.own.is_empty() && !self.writer.is_full() {
            let _ = self.writer.send(std::mem::take(&mut self.own));
        }
        true
    }

    fn read(&mut self) -> bool {
        let mut chunk = std::mem::take(&mut self.chunk);
        let length = retry_on_intr(|| read(stdin(), &mut chunk[..])).unwrap_or(0);
        let bytes = &chunk[..length];
        if !self.filter.is_holding() || bytes.contains(&b'\n') {
            self.held_since = Instant::now();
        }
        if self.keeps_trace {
            self.own.extend(bytes);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.sift(|filter, own| filter.take(bytes, now.as_millis() as u64, own));
        self.chunk = chunk;
        length > 0
    }

    fn sift(&mut self, act: impl FnOnce(&mut Filter, &mut Vec<u8>)) {
        match self.keeps_trace {
            true => act(&mut self.filter, &mut Vec::new()),
            false => act(&mut self.filter, &mut self.own),
        }
        while let Some(frame) = self.filter.next_frame() {
            if let Some(frames) = &self.frames {
                let _ = frames.try_send(frame);
            }
        }
    }

    /// The frames end once the program's bytes are out, so that the summary comes after them.
    fn end_run(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        // There is room for the third only when the writer is done with the first.
        for _ in 0..3 {
            if let Err(unsent) = self.writer.send_deadline(std::mem::take(&mut self.own), deadline)
            {
                self.own = unsent.into_inner();
            }
        }
        self.frames = None;
    }
}

fn write_own(unwritten: &Receiver<Vec<u8>>) {
    for bytes in unwritten {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match write(stderr(), rest) {
                Ok(length) => rest = &rest[length..],
                Err(Errno::INTR | Errno::AGAIN) => {
                    let _ = poll(&mut [PollFd::new(&stderr(), PollFlags::OUT)], None);
                }
                // The program then learns that its reader has left, as it would without us.
                Err(Errno::PIPE) => process::exit(0),
                Err(_) => break,
            }
        }
    }
}

fn send_frames(unsent: &Receiver<Frame>, mut socket: UnixStream) -> io::Result<()> {
    for frame in unsent {
        let mut line = serde_json::to_vec(&frame)?;
        line.push(b'\n');
        socket.write_all(&line)?;
    }
    socket.shutdown(Shutdown::Write)
}
