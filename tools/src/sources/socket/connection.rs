//! One connection to a publisher. No call waits longer than it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use sparktop::internal::{Peer, socket_file};
use sparktop_model::frame::Frame;
use sparktop_model::limits::MAX_FRAME_BYTES;
use sparktop_model::parse::{FrameError, parse_frame};

/// Why no more frames will come.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    /// The publisher has gone, perhaps in the middle of a frame.
    #[error("it closed the connection")]
    Closed,
    /// It sent something else than a frame that we can read.
    #[error("it sent what cannot be read: {0}")]
    Frame(#[from] FrameError),
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A stream of one cluster's frames.
#[derive(Debug)]
pub struct Connection {
    reader: BufReader<UnixStream>,
    /// The part of a frame that has come so far.
    line: Vec<u8>,
}

impl Connection {
    /// Connects, even to a stopped program. A dead program's socket is removed.
    pub fn open(socket: &Path) -> io::Result<Self> {
        let stream = connect(socket)?;
        // Where others can rename the folder, one of them could stand in for the program.
        let (listener, owner) = (Peer::of(&stream)?, socket.symlink_metadata().map(|it| it.uid()));
        let is_welcome = listener.is_trusted() || rustix::process::geteuid().is_root();
        if !is_welcome || owner.is_ok_and(|owner| owner != listener.uid) {
            let message =
                format!("user {} listens there, whose socket it should not be", listener.uid);
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        Self::over(stream)
    }

    /// A second handle, for making requests while the first waits for a frame.
    pub fn try_clone(&self) -> io::Result<Self> {
        Self::over(self.reader.get_ref().try_clone()?)
    }

    /// Makes the stream end after what the publisher has sent so far.
    pub fn stop_receiving(&self) {
        let _ = self.reader.get_ref().shutdown(std::net::Shutdown::Read);
    }

    pub(super) fn over(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_write_timeout(Some(Duration::from_millis(1)))?;
        Ok(Self { reader: BufReader::with_capacity(1 << 16, stream), line: Vec::new() })
    }

    /// The publisher's pid as this process sees it. One in a container knows itself by another.
    pub fn pid(&self) -> Option<u32> {
        Peer::of(self.reader.get_ref()).ok()?.pid
    }

    /// Asks for another time between frames. A publisher that is not reading misses the request.
    pub fn ask_for(&self, interval: Duration) {
        let request = format!("{{\"interval_ms\":{}}}\n", interval.as_millis());
        let _ = self.reader.get_ref().write_all(request.as_bytes());
    }

    /// The next frame, or `None` if it is not whole within `patience`.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<Frame>, ConnectionError> {
        let deadline = Instant::now() + patience;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if let Some(frame) = self.read(Some(left.max(Duration::from_millis(1))))? {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// The next frame, however long it takes.
    pub(crate) fn wait(&mut self) -> Result<Frame, ConnectionError> {
        loop {
            if let Some(frame) = self.read(None)? {
                return Ok(frame);
            }
        }
    }

    /// Reads once, and gives the frame if that made it whole.
    fn read(&mut self, timeout: Option<Duration>) -> Result<Option<Frame>, ConnectionError> {
        use io::ErrorKind::{ConnectionReset, Interrupted, TimedOut, WouldBlock};

        self.reader.get_ref().set_read_timeout(timeout)?;
        let arrived = match self.reader.fill_buf().map(<[u8]>::len) {
            Ok(0) => return Err(ConnectionError::Closed),
            Ok(arrived) => arrived as u64,
            Err(error) if error.kind() == ConnectionReset => return Err(ConnectionError::Closed),
            Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        self.reader.by_ref().take(arrived).read_until(b'\n', &mut self.line)?;
        // The parser refuses a line that is too long, and says so.
        if self.line.ends_with(b"\n") || self.line.len() > MAX_FRAME_BYTES {
            return Ok(Some(parse_frame(&std::mem::take(&mut self.line))?));
        }
        Ok(None)
    }
}

/// The folder may be another user's, who could put a link to any other socket in this one's place.
/// Going by a descriptor rules that out, and also serves a path that is too long for an address.
#[cfg(target_os = "linux")]
fn connect(socket: &Path) -> io::Result<UnixStream> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

    let flags = libc::O_PATH | libc::O_NOFOLLOW;
    let file = std::fs::File::options().read(true).custom_flags(flags).open(socket)?;
    if !file.metadata()?.file_type().is_socket() {
        return Err(io::Error::other("it is not a socket"));
    }
    let connected = socket_file::dial(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref());
    match connected.as_ref().map_err(io::Error::kind) {
        // Without `/proc` only the path is left.
        Err(io::ErrorKind::NotFound) => socket_file::connect(socket),
        Err(io::ErrorKind::ConnectionRefused) => {
            socket_file::remove_if_dead(socket);
            connected
        }
        _ => connected,
    }
}

#[cfg(not(target_os = "linux"))]
use socket_file::connect;
