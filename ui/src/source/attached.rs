//! Another program's cluster, through its socket.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded, unbounded};
use sparktop::Frame;
use sparktop::tools::{Connection, ConnectionError, ProcessProbe, Program, units};

use super::{Cause, Ending, Lapse, Source, Update};
use crate::console::spawn;
use crate::error::Error;

/// How often a silence is looked into, and its age brought up to date.
const PULSE: Duration = Duration::from_millis(100);
/// How much later than due a frame may be before the numbers stop passing as live.
const LATE: Duration = Duration::from_secs(1);
/// How long a dump or the summary waits for a fresh frame.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Attached {
    socket: PathBuf,
    known: Arc<Mutex<Known>>,
    updates: Receiver<Update>,
    lapses: Receiver<Option<Lapse>>,
    intervals: Sender<Duration>,
}

/// What has been heard of the program.
struct Known {
    latest: Arc<Frame>,
    heard: Instant,
    probe: Option<ProcessProbe>,
    /// Why the connection broke, if that was before the last frame.
    broken: Option<ConnectionError>,
}

fn lock(known: &Mutex<Known>) -> MutexGuard<'_, Known> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Known {
    fn hear(&mut self, mut frame: Frame) -> Update {
        // A program that has just ended can no longer be asked what it used.
        frame.process = self.probe.as_mut().and_then(ProcessProbe::read);
        (self.latest, self.heard) = (Arc::new(frame), Instant::now());
        Update { frame: Arc::clone(&self.latest), caption: None }
    }

    fn is_over(&self) -> bool {
        self.latest.last || self.broken.is_some()
    }

    fn lapse(&mut self, interval: Duration) -> Option<Lapse> {
        let age = self.heard.elapsed();
        let cause = match self.broken {
            Some(_) => Cause::Gone,
            None if self.latest.last => Cause::Ended,
            None if age > PULSE && self.probe.as_mut().is_some_and(ProcessProbe::is_stopped) => {
                Cause::Stopped
            }
            None if age > interval + LATE => Cause::Silent,
            None => return None,
        };
        Some(Lapse { cause, age })
    }
}

impl Attached {
    /// If it `stays`, the source is not over when the program is, so that the screen can say so.
    pub fn start(program: Program, interval: Duration, stays: bool) -> Result<Self, Error> {
        let Program { socket, pid, frame } = program;
        let mut probe = pid.map(ProcessProbe::new);
        let Some(frame) = frame else {
            let is_stopped = probe.as_mut().is_some_and(ProcessProbe::is_stopped);
            let why = if is_stopped {
                "is stopped; `kill -CONT` lets it go on"
            } else {
                "does not answer"
            };
            return Err(Error::Failed(format!("process {} {why}", pid.unwrap_or_default())));
        };
        let connection =
            Connection::open(&socket).map_err(Error::cannot("connect to the program"))?;
        let known = Known { latest: Arc::new(frame), heard: Instant::now(), probe, broken: None };
        let known = Arc::new(Mutex::new(known));
        let ((update, updates), (lapse, lapses), (intervals, asked)) =
            (bounded(16), bounded(16), unbounded());
        let listener =
            Listener { connection, known: Arc::clone(&known), update, lapse, asked, stays };
        spawn("listener", move || listener.run(interval))?;
        Ok(Self { socket, known, updates, lapses, intervals })
    }

    /// A new connection gets a frame at once, whatever the interval.
    fn fresh_frame(&self) -> Option<Frame> {
        let mut frame = Connection::open(&self.socket).ok()?.receive(PATIENCE).ok()??;
        frame.process = lock(&self.known).probe.as_mut().and_then(ProcessProbe::read);
        Some(frame)
    }
}

impl Source for Attached {
    fn updates(&self) -> &Receiver<Update> {
        &self.updates
    }

    fn lapses(&self) -> Receiver<Option<Lapse>> {
        self.lapses.clone()
    }

    fn snapshot(&self) -> Arc<Frame> {
        self.fresh_frame().map_or_else(|| Arc::clone(&lock(&self.known).latest), Arc::new)
    }

    fn set_interval(&self, interval: Duration) {
        let _ = self.intervals.send(interval);
    }

    fn finish(self: Box<Self>) -> Ending {
        let fresh = self.fresh_frame();
        let known = lock(&self.known);
        let warning = (fresh.is_none() && !known.latest.last).then(|| {
            let why =
                known.broken.as_ref().map_or("it does not answer".to_owned(), ToString::to_string);
            let age = units::time(units::nanoseconds(known.heard.elapsed()));
            format!("the program sent no last frame ({why}), so this is its latest, from {age} ago")
        });
        let mut last = fresh.unwrap_or_else(|| Frame::clone(&known.latest));
        last.last = true;
        Ending { last: Update { frame: Arc::new(last), caption: None }, warning, outcome: Ok(()) }
    }
}

/// The thread that reads the socket. It ends when [`Attached`] is dropped.
struct Listener {
    connection: Connection,
    known: Arc<Mutex<Known>>,
    update: Sender<Update>,
    lapse: Sender<Option<Lapse>>,
    asked: Receiver<Duration>,
    stays: bool,
}

impl Listener {
    fn run(mut self, mut interval: Duration) -> Option<()> {
        self.connection.ask_for(interval);
        let mut told = None;
        while !lock(&self.known).is_over() {
            match self.asked.try_recv() {
                Ok(asked) => {
                    interval = asked;
                    self.connection.ask_for(asked);
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return None,
            }
            self.listen()?;
            self.tell(interval, &mut told)?;
        }
        while self.stays && self.asked.recv_timeout(PULSE) != Err(RecvTimeoutError::Disconnected) {
            self.tell(interval, &mut told)?;
        }
        None
    }

    fn listen(&mut self) -> Option<()> {
        match self.connection.receive(PULSE) {
            Ok(Some(frame)) => {
                let update = lock(&self.known).hear(frame);
                // Otherwise the last frame goes out with the ending, and must not come twice.
                if self.stays || !update.frame.last {
                    self.update.send(update).ok()?;
                }
            }
            Ok(None) => {}
            Err(error) => lock(&self.known).broken = Some(error),
        }
        Some(())
    }

    /// Each change is a redraw, so an age counts as changed only by whole seconds.
    fn tell(&self, interval: Duration, told: &mut Option<(Cause, u64)>) -> Option<()> {
        let lapse = lock(&self.known).lapse(interval);
        let news = lapse.map(|lapse| (lapse.cause, lapse.age.as_secs()));
        if std::mem::replace(told, news) != news {
            self.lapse.send(lapse).ok()?;
        }
        Some(())
    }
}
