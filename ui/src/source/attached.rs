//! Another program's cluster, through its socket.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded, unbounded};
use parking_lot::Mutex;
use sparktop::Frame;
use sparktop_tools::sources::process::ProcessProbe;
use sparktop_tools::sources::socket::{Connection, Program};

use super::latest::{LatestFrame, PATIENCE, PULSE, ReportedLapse};
use super::{Ending, FrameSource, SourceEvent, Update};
use crate::console::spawn;
use crate::error::Error;

pub struct Attached {
    socket: PathBuf,
    known: Arc<Mutex<LatestFrame>>,
    news: Receiver<SourceEvent>,
    intervals: Sender<Duration>,
}

impl Attached {
    /// If it `stays`, the source is not over when the program is, so that the screen can say so.
    pub fn start(program: Program, interval: Duration, stays: bool) -> Result<Self, Error> {
        let Program { socket, pid, frame } = program;
        let Some(frame) = frame else {
            let why = if pid.is_some_and(|pid| ProcessProbe::new(pid).is_stopped()) {
                "is stopped; `kill -CONT` lets it go on"
            } else {
                "does not answer"
            };
            return Err(Error::Failed(format!("process {} {why}", pid.unwrap_or_default())));
        };
        // The search has hung up, since every viewer costs its program a frame per interval.
        let connection = Connection::open(&socket).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                Error::Failed(format!("`{}` has ended since it was found", frame.source.name))
            }
            _ => Error::cannot("connect to the program")(error),
        })?;
        let known = Arc::new(Mutex::new(LatestFrame::new(frame, pid)));
        let ((tell, news), (intervals, asked)) = (bounded(16), unbounded());
        let listener = SocketReader {
            connection,
            known: Arc::clone(&known),
            tell,
            asked,
            stays,
            has_frames: false,
        };
        spawn("listener", move || listener.run(interval))?;
        Ok(Self { socket, known, news, intervals })
    }

    /// A new connection gets a frame at once, whatever the interval.
    fn fresh_frame(&self) -> Option<Arc<Frame>> {
        let frame = Connection::open(&self.socket).ok()?.receive(PATIENCE).ok()??;
        Some(self.known.lock().complete(frame))
    }
}

impl FrameSource for Attached {
    fn news(&self) -> &Receiver<SourceEvent> {
        &self.news
    }

    fn snapshots(&self) -> Vec<Arc<Frame>> {
        vec![self.fresh_frame().unwrap_or_else(|| Arc::clone(&self.known.lock().latest))]
    }

    fn set_interval(&self, interval: Duration) {
        let _ = self.intervals.send(interval);
    }

    fn finish(self: Box<Self>) -> Ending {
        let fresh = self.fresh_frame();
        let known = self.known.lock();
        let warning = known.warning("the program").filter(|_| fresh.is_none());
        let last = Update::last(fresh.unwrap_or_else(|| Arc::clone(&known.latest)));
        Ending { last: vec![last], warnings: Vec::from_iter(warning), ..Ending::default() }
    }
}

/// The thread that reads the socket. It ends when [`Attached`] is dropped.
struct SocketReader {
    connection: Connection,
    known: Arc<Mutex<LatestFrame>>,
    tell: Sender<SourceEvent>,
    asked: Receiver<Duration>,
    stays: bool,
    has_frames: bool,
}

impl SocketReader {
    fn run(mut self, mut interval: Duration) -> Option<()> {
        self.connection.ask_for(interval);
        let mut told = ReportedLapse::default();
        while !self.known.lock().is_over() {
            match self.asked.try_recv() {
                Ok(asked) => {
                    interval = asked;
                    self.connection.ask_for(asked);
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => return None,
            }
            self.listen()?;
            self.tell_lapse(interval, &mut told)?;
        }
        while self.stays && self.asked.recv_timeout(PULSE) != Err(RecvTimeoutError::Disconnected) {
            self.tell_lapse(interval, &mut told)?;
        }
        None
    }

    fn listen(&mut self) -> Option<()> {
        match self.connection.receive(PULSE) {
            Ok(Some(frame)) => {
                let frame = self.known.lock().hear(frame);
                self.has_frames = true;
                self.tell.send(SourceEvent::Frame(Update { frame, caption: None })).ok()?;
            }
            Ok(None) => {}
            Err(error) => self.known.lock().broken = Some(error),
        }
        Some(())
    }

    fn tell_lapse(&mut self, interval: Duration, told: &mut ReportedLapse) -> Option<()> {
        let lapse = self.known.lock().lapse(interval);
        if told.is_news(lapse) {
            // The frame by which the program was found may be the only one.
            if !std::mem::replace(&mut self.has_frames, true) {
                let frame = Arc::clone(&self.known.lock().latest);
                self.tell.send(SourceEvent::Turn(Update { frame, caption: None })).ok()?;
            }
            self.tell.send(SourceEvent::Lapse(lapse)).ok()?;
        }
        Some(())
    }
}
