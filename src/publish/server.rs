//! The publisher's loop.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sparktop_model::frame::Frame;
use sparktop_model::units::nanoseconds;

use super::socket_file::SocketFile;
use super::viewer::Viewer;
use crate::cpu_time;

/// Each takes one of the program's descriptors.
const MOST_VIEWERS: usize = 128;
/// After making frames the thread rests this many times as long, so no viewer can make it use more
/// than about 5% of a core for them.
const REST_FACTOR: u32 = 20;
/// The pause after a failed `accept` or a full house, which would otherwise make the loop spin.
const BETWEEN_REFUSALS: Duration = Duration::from_millis(50);
/// So that a program full of hogs does not flood the history of a slow viewer.
const BETWEEN_EXTRA_FRAMES: Duration = Duration::from_millis(250);
/// How long the program's end waits for viewers that are behind.
const CLOSING_TIME: Duration = Duration::from_millis(100);

pub(super) struct Server {
    socket: Option<SocketFile>,
    orders: UnixStream,
    default_interval: Duration,
    viewers: Vec<Viewer>,
    started: Instant,
    next_frame: Instant,
    next_accept: Instant,
    extra_frame_due: Option<Instant>,
    next_extra_frame: Instant,
}

impl Server {
    pub(super) fn new(
        socket: Option<SocketFile>,
        launcher: Option<Viewer>,
        orders: UnixStream,
        default_interval: Duration,
    ) -> Self {
        let now = Instant::now();
        let viewers = Vec::from_iter(launcher);
        Self {
            socket,
            orders,
            default_interval,
            viewers,
            started: now,
            next_frame: now,
            next_accept: now,
            extra_frame_due: None,
            next_extra_frame: now,
        }
    }

    pub(super) fn run(mut self, snapshot: impl Fn() -> Frame) {
        while self.wait() {
            self.accept();
            let now = Instant::now();
            if self.extra_frame_due.take_if(|due| *due <= now).is_some() {
                self.viewers.iter_mut().for_each(Viewer::hasten);
                self.next_extra_frame = now + BETWEEN_EXTRA_FRAMES;
            }
            if self.frame_due().is_some_and(|due| due <= now) {
                let cpu_before = cpu_time::of_thread();
                let frame = snapshot();
                if frame.last {
                    break;
                }
                let started = self.started;
                self.serve(frame, |viewer| viewer.due(started).is_some_and(|due| due <= now));
                self.next_frame =
                    now + cpu_time::of_thread().saturating_sub(cpu_before) * REST_FACTOR;
            }
        }
        self.accept();
        if !self.viewers.is_empty() {
            self.drain();
            self.serve(snapshot(), |viewer| !viewer.is_sending());
            self.drain();
        }
    }

    fn frame_due(&self) -> Option<Instant> {
        let first = self.viewers.iter().filter_map(|viewer| viewer.due(self.started)).min();
        first.map(|due| due.max(self.next_frame))
    }

    /// Sleeps until there is something to do. Returns false once we are told to stop.
    fn wait(&mut self) -> bool {
        let now = Instant::now();
        let accepts = self.next_accept <= now;
        let pauses = self.viewers.iter().filter_map(|viewer| viewer.muted_until(now));
        let until = pauses
            .chain(self.frame_due())
            .chain(self.extra_frame_due)
            .chain((!accepts).then_some(self.next_accept))
            .min();
        let mut others = vec![PollFd::new(&self.orders, PollFlags::IN)];
        let listener = self.socket.as_ref().filter(|_| accepts).map(|socket| &socket.listener);
        others.extend(listener.map(|listener| PollFd::new(listener, PollFlags::IN)));
        attend(&mut self.viewers, others, until)[0].is_empty() || self.take_orders()
    }

    /// A byte asks for a frame at once, and the stream's end for the last.
    fn take_orders(&mut self) -> bool {
        match (&self.orders).read(&mut [0; 256]) {
            Ok(0) => return false,
            Ok(_) => self.extra_frame_due = Some(self.next_extra_frame),
            Err(error) => return error.kind() == io::ErrorKind::Interrupted,
        }
        true
    }

    fn accept(&mut self) {
        let Some(socket) = self.socket.as_ref().filter(|_| self.next_accept <= Instant::now())
        else {
            return;
        };
        // Bounded, so that a storm of connections cannot keep frames from the others.
        for _ in 0..MOST_VIEWERS {
            match socket.listener.accept() {
                Ok((stream, _)) if self.viewers.len() < MOST_VIEWERS => {
                    self.viewers.extend(Viewer::admit(stream, Some(socket), self.default_interval));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Ok(_) | Err(_) => break,
            }
        }
        self.next_accept = Instant::now() + BETWEEN_REFUSALS;
    }

    /// Encodes the frame once per interval that its viewers have asked for.
    fn serve(&mut self, mut frame: Frame, wants: impl Fn(&Viewer) -> bool) {
        let now = Instant::now();
        let mut lines: HashMap<Duration, Arc<[u8]>> = HashMap::new();
        self.viewers.retain_mut(|viewer| {
            !wants(viewer) || {
                let line = lines.entry(viewer.interval).or_insert_with(|| {
                    frame.interval_ns = nanoseconds(viewer.interval);
                    let mut line = serde_json::to_vec(&frame).unwrap_or_default();
                    line.push(b'\n');
                    line.into()
                });
                viewer.send(Arc::clone(line), now).is_ok()
            }
        });
    }

    /// Gives viewers a moment to take what has been sent to them.
    fn drain(&mut self) {
        let deadline = Instant::now() + CLOSING_TIME / 2;
        while self.viewers.iter().any(Viewer::is_sending) && Instant::now() < deadline {
            attend(&mut self.viewers, Vec::new(), Some(deadline));
        }
    }
}

/// Waits for any viewer or any of `others`, at most `until` then. It serves the viewers that are
/// ready, drops those that are gone, and returns the events of the others.
fn attend(
    viewers: &mut Vec<Viewer>,
    others: Vec<PollFd<'_>>,
    until: Option<Instant>,
) -> Vec<PollFlags> {
    let now = Instant::now();
    let mut polled =
        Vec::from_iter(viewers.iter().map(|it| PollFd::new(&it.stream, it.interest(now))));
    polled.extend(others);
    let timeout =
        until.and_then(|until| Timespec::try_from(until.saturating_duration_since(now)).ok());
    if poll(&mut polled, timeout.as_ref()).is_err_and(|error| error != rustix::io::Errno::INTR) {
        std::thread::sleep(BETWEEN_REFUSALS);
    }
    let mut events = Vec::from_iter(polled.iter().map(PollFd::revents)).into_iter();
    viewers.retain_mut(|viewer| {
        events.next().is_none_or(|it| it.is_empty() || viewer.on_ready(it).is_ok())
    });
    events.collect()
}
