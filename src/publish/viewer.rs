//! One connection. It holds at most one frame and one short request, whatever the other end does.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{self, SendFlags};
use serde::Deserialize;

use super::peer::Peer;
use super::socket_file::SocketFile;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// Longer lines are junk.
const REQUEST_BYTES: usize = 256;
/// A viewer is read no more often than this, so a flood blocks only its sender.
const BETWEEN_READS: Duration = Duration::from_millis(20);

#[cfg(target_os = "linux")]
pub(super) const NO_SIGPIPE: SendFlags = SendFlags::NOSIGNAL;
#[cfg(not(target_os = "linux"))]
pub(super) const NO_SIGPIPE: SendFlags = SendFlags::empty();

#[derive(Deserialize)]
struct IntervalRequest {
    interval_ms: f64,
}

pub(super) struct Viewer {
    pub(super) stream: UnixStream,
    pub(super) interval: Duration,
    /// When it last got a frame.
    served: Option<Instant>,
    /// A line, and how much of it has gone out.
    sending: Option<(Arc<[u8]>, usize)>,
    request: Vec<u8>,
    /// `None` once it has closed its sending side, which a plain `nc` does at once.
    next_read: Option<Instant>,
}

impl Viewer {
    /// Refuses all but our own user and root. In a user namespace the host's root looks like any
    /// stranger, and is known only by having come `through` a socket that keeps strangers out.
    pub(super) fn admit(
        stream: UnixStream,
        through: Option<&SocketFile>,
        interval: Duration,
    ) -> io::Result<Self> {
        let peer = Peer::of(&stream)?;
        let may_be_host_s_root =
            || peer.may_be_unmapped() && through.is_some_and(SocketFile::is_private);
        if !peer.is_trusted() && !may_be_host_s_root() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        #[cfg(target_vendor = "apple")]
        net::sockopt::set_socket_nosigpipe(&stream, true)?;
        stream.set_nonblocking(true)?;
        let (interval, next_read) = (interval.max(SHORTEST_INTERVAL), Some(Instant::now()));
        Ok(Self { stream, interval, served: None, sending: None, request: Vec::new(), next_read })
    }

    /// When it wants its next frame; never while it has not taken the last. Beats are counted from
    /// `origin`, so that viewers with one interval share their frames.
    pub(super) fn due(&self, origin: Instant) -> Option<Instant> {
        let next_beat = |served: Instant| {
            let beats = (served - origin).as_nanos() / self.interval.as_nanos() + 1;
            origin + Duration::from_nanos_u128(beats * self.interval.as_nanos())
        };
        (!self.is_sending()).then(|| self.served.map_or(origin, next_beat))
    }

    /// Makes it due as soon as it can take a frame.
    pub(super) fn hasten(&mut self) {
        self.served = None;
    }

    pub(super) fn is_sending(&self) -> bool {
        self.sending.is_some()
    }

    /// When a pause in reading ends, if there is one.
    pub(super) fn muted_until(&self, now: Instant) -> Option<Instant> {
        self.next_read.filter(|&next_read| next_read > now)
    }

    pub(super) fn interest(&self, now: Instant) -> PollFlags {
        let mut interest = PollFlags::empty();
        interest.set(PollFlags::IN, self.next_read.is_some_and(|next_read| next_read <= now));
        interest.set(PollFlags::OUT, self.is_sending());
        interest
    }

    /// An error means that the viewer is gone, here and below.
    pub(super) fn on_ready(&mut self, events: PollFlags) -> io::Result<()> {
        if events.intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if events.contains(PollFlags::IN) {
            self.read_requests()?;
        }
        self.flush()
    }

    pub(super) fn send(&mut self, line: Arc<[u8]>, now: Instant) -> io::Result<()> {
        (self.sending, self.served) = (Some((line, 0)), Some(now));
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some((line, sent)) = &mut self.sending {
            match net::send(&self.stream, &line[*sent..], NO_SIGPIPE) {
                Ok(more) if *sent + more == line.len() => self.sending = None,
                Ok(more) => *sent += more,
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn read_requests(&mut self) -> io::Result<()> {
        let mut bytes = [0; 4096];
        let length = match self.stream.read(&mut bytes) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) =>
            {
                return Ok(());
            }
            read => read?,
        };
        self.next_read = (length > 0).then(|| Instant::now() + BETWEEN_READS);
        for &byte in &bytes[..length] {
            if byte == b'\n' {
                self.interval = requested_interval(&self.request).unwrap_or(self.interval);
                self.request.clear();
            } else if self.request.len() <= REQUEST_BYTES {
                self.request.push(byte);
            }
        }
        Ok(())
    }
}

fn requested_interval(line: &[u8]) -> Option<Duration> {
    let is_plausible = line.len() <= REQUEST_BYTES && line.trim_ascii_start().starts_with(b"{");
    let request: IntervalRequest = is_plausible.then(|| serde_json::from_slice(line).ok())??;
    let seconds = (request.interval_ms / 1e3)
        .clamp(SHORTEST_INTERVAL.as_secs_f64(), LONGEST_INTERVAL.as_secs_f64());
    Some(Duration::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absurd_rates_are_clamped_and_junk_is_no_request() {
        let asked = |line: &str| requested_interval(line.as_bytes()).map(|it| it.as_millis());
        assert_eq!(asked("{\"interval_ms\": 50, \"later\": 1}\r"), Some(50));
        assert_eq!(asked(r#"{"interval_ms":0}"#), Some(10));
        assert_eq!(asked(r#"{"interval_ms":-5}"#), Some(10));
        assert_eq!(asked(r#"{"interval_ms":1e300}"#), Some(86_400_000));
        for junk in ["", "[50]", "{}", r#"{"interval_ms":"fast"}"#, "GET / HTTP/1.1"] {
            assert_eq!(asked(junk), None, "{junk}");
        }
    }
}
