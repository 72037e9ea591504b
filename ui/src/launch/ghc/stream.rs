//! One program's pipe in the drain: read to its end whatever it holds, and made into frames.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, read};
use sparktop::Frame;
use sparktop::internal::trace_path;
use sparktop_model::frame::{Runtime, Source};
use sparktop_tools::sources::eventlog::Parser;
use sparktop_tools::sources::ghc::LiveLog;
use sparktop_tools::sources::os::ProcessSampler;

use super::copy::Copy;
use super::inlet::PipePath;
use super::pipe::Pipe;

/// How long the end of a run waits for a slow disk.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// Frames past this backlog are left out, except for last ones.
const BACKLOG: usize = 256;
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub struct StreamSettings {
    /// For a program that ends before it can be looked up.
    pub name: String,
    /// The least time between frames.
    pub interval: Duration,
    /// Whether to write `NAME.eventlog`, as GHC would have.
    pub is_users_own: bool,
    pub trace: Option<PathBuf>,
}

impl StreamSettings {
    pub fn to_arguments(&self) -> Vec<OsString> {
        let words = [
            self.name.clone(),
            self.interval.as_millis().to_string(),
            self.is_users_own.to_string(),
        ];
        words.map(OsString::from).into_iter().chain(self.trace.clone().map(Into::into)).collect()
    }

    pub fn from_arguments(mut words: impl Iterator<Item = OsString>) -> Option<Self> {
        let mut word = || words.next()?.into_string().ok();
        Some(Self {
            name: word()?,
            interval: Duration::from_millis(word()?.parse().ok()?),
            is_users_own: word()?.parse().ok()?,
            trace: words.next().map(PathBuf::from),
        })
    }
}

pub struct Stream<'a> {
    pipe: Pipe,
    /// The run ends only when this is dropped.
    lines: Option<Sender<String>>,
    is_over: &'a AtomicBool,
    copies: Vec<Copy>,
    /// The first byte, which was read to see whether there is a log at all.
    first: Option<u8>,
}

/// A reader that also does something whenever it has to wait.
struct Ticking<'s, 'a, F>(&'s mut Stream<'a>, F);

impl<'a> Stream<'a> {
    pub fn new(pipe: Pipe, lines: Sender<String>, is_over: &'a AtomicBool) -> Self {
        Self { pipe, lines: Some(lines), is_over, copies: Vec::new(), first: None }
    }

    pub fn read(mut self, settings: &StreamSettings, inlet: &PipePath) {
        let (writers, mut first) = (inlet.writers_of(&self.pipe), [0]);
        let sources = Vec::from_iter(writers.iter().map(|&pid| identify(Some(pid), settings)));
        let samplers = Vec::from_iter(
            writers.iter().filter(|_| writers.len() > 1).flat_map(|&pid| ProcessSampler::open(pid)),
        );
        self.pipe.release();
        if sources.len() > 1 {
            let names = Vec::from_iter(sources.iter().map(|it| format!("`{}`", it.name)));
            self.tell(format!(
                "{} started at the same instant, so their eventlogs are mixed, and each has only the kernel's view",
                names.join(" and ")
            ));
            self.sample(samplers, settings.interval);
        } else if Ticking(&mut self, |_: &Stream| ()).read_exact(&mut first).is_ok() {
            // We may have looked while it was still in `open`.
            let look_again = || identify(inlet.writers_of(&self.pipe).first().copied(), settings);
            let source = sources.into_iter().next().unwrap_or_else(look_again);
            let own = settings.is_users_own.then(|| format!("{}.eventlog", source.name).into());
            let pid = source.pid.unwrap_or(0);
            let traced = settings.trace.iter().map(|it| (trace_path(it, pid, &source.name), false));
            let paths = traced.chain(own.map(|it| (it, true)));
            self.copies =
                paths.map(|(path, is_users_own)| Copy::start(path, is_users_own)).collect();
            self.first = Some(first[0]);
            // Not even a fault of ours may stop the draining.
            let parse = std::panic::AssertUnwindSafe(|| self.parse(source, settings.interval));
            if !std::panic::catch_unwind(parse).unwrap_or(false) {
                self.discard();
            }
            for copy in std::mem::take(&mut self.copies) {
                copy.finish(PATIENCE).into_iter().for_each(|warning| self.tell(warning));
            }
        }
        self.lines = None;
        self.discard();
    }

    /// Tells whether the log came to its end marker.
    fn parse(&mut self, source: Source, interval: Duration) -> bool {
        let name = source.name.clone();
        let (log, mut due) = (RefCell::new(LiveLog::new(source, interval)), Instant::now());
        let input = Ticking(self, |stream: &Stream| {
            let has_room = stream.lines.as_ref().is_some_and(|it| it.len() < BACKLOG);
            if has_room && due <= Instant::now() && log.borrow().has_news() {
                due = Instant::now() + interval;
                stream.send(&log.borrow_mut().frame());
            }
        });
        let parsed = Parser::new(input).map_err(|it| it.to_string()).and_then(|mut parser| {
            while let Some(event) = parser.next().map_err(|it| it.to_string())? {
                log.borrow_mut().take(&event);
            }
            Ok(parser.latest_ns())
        });
        log.into_inner().finish(parsed.clone().ok()).iter().for_each(|last| self.send(last));
        if let Err(why) = &parsed {
            self.tell(format!("no whole log came from `{name}`: {why}"));
        }
        parsed.is_ok()
    }

    /// Empties the pipe, and meanwhile sends what the kernel knows of its writers.
    fn sample(&mut self, mut samplers: Vec<ProcessSampler>, interval: Duration) {
        samplers.iter_mut().for_each(|it| it.set_interval(interval));
        let mut send_due = |stream: &Stream, is_last: bool| {
            samplers.retain_mut(|sampler| {
                let frame = (is_last || sampler.due() <= Instant::now()).then(|| sampler.sample());
                frame.is_none_or(|mut frame| {
                    frame.last |= is_last;
                    stream.send(&frame);
                    !frame.last
                })
            });
        };
        let _ = io::copy(
            &mut Ticking(self, |stream: &Stream| send_due(stream, false)),
            &mut io::sink(),
        );
        send_due(self, true);
    }

    fn discard(&mut self) {
        let _ = io::copy(&mut Ticking(self, |_: &Stream| ()), &mut io::sink());
    }

    fn send(&self, frame: &Frame) {
        self.tell(serde_json::to_string(frame).expect("a frame always has a JSON form"));
    }

    fn tell(&self, line: String) {
        self.lines.iter().for_each(|lines| _ = lines.send(line.replace('\n', " ")));
    }
}

impl<F: FnMut(&Stream)> Read for Ticking<'_, '_, F> {
    /// For as long as the run waits for it, its end is also where the pipe is empty after the run.
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Self(stream, tick) = self;
        loop {
            let stops = stream.lines.is_some() && stream.is_over.load(Relaxed);
            let outcome = match bytes.first_mut().and_then(|it| Some((it, stream.first.take()?))) {
                Some((place, first)) => {
                    *place = first;
                    Ok(1)
                }
                None => read(&stream.pipe, &mut *bytes),
            };
            tick(stream);
            match outcome {
                Ok(length) => {
                    stream.copies.iter_mut().for_each(|copy| copy.add(&bytes[..length]));
                    return Ok(length);
                }
                Err(Errno::AGAIN) if stops => return Ok(0),
                Err(Errno::AGAIN | Errno::INTR) => {
                    let timeout = stream.lines.as_ref().map(|_| &TICK);
                    let _ = poll(&mut [PollFd::new(&stream.pipe, PollFlags::IN)], timeout);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// The log itself says whose it is only at its end.
fn identify(pid: Option<u32>, settings: &StreamSettings) -> Source {
    let program = pid
        .and_then(|pid| sparktop_inspect::proc::ProcFs::default().process(pid).executable().ok());
    let name = program.as_ref().and_then(|it| it.file_name()?.to_str());
    Source { pid, ..Source::starting_here(Runtime::Ghc, name.unwrap_or(&settings.name).to_owned()) }
}
