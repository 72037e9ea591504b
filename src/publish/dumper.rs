//! The thread that prints dumps. It is not the timer, because a full stderr pipe can block it.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::SIGUSR1;
use rustix::event::{PollFd, PollFlags, poll};

use crate::sys::{self, Disposition};
use crate::wait::wait_until;

/// Carries SIGUSR1 from its handler to a dumper. The handler is never removed, so this is never
/// closed, and between dumpers the signal does nothing.
pub(super) struct SignalPipe {
    reader: UnixStream,
    writer: UnixStream,
}

impl SignalPipe {
    /// `None` if the program handles or ignores the signal.
    pub(super) fn install() -> io::Result<Option<&'static Self>> {
        if sys::disposition(SIGUSR1 as _) == Disposition::Other {
            return Ok(None);
        }
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        let pipe: &'static Self = Box::leak(Box::new(Self { reader, writer }));
        sys::forward_signal(SIGUSR1, &pipe.writer)?;
        Ok(Some(pipe))
    }

    /// Whether anything had come.
    fn drain(&self) -> bool {
        let reads = std::iter::repeat_with(|| (&self.reader).read(&mut [0; 256]));
        reads.take_while(|read| matches!(read, Ok(1..))).count() > 0
    }
}

pub(super) struct Dumper {
    stop: UnixStream,
    is_stopped: Arc<AtomicBool>,
    thread: thread::JoinHandle<()>,
}

impl Dumper {
    pub(super) fn start(pipe: &'static SignalPipe, dump: fn()) -> io::Result<Self> {
        pipe.drain();
        let ((stop, woken), is_stopped) = (UnixStream::pair()?, Arc::<AtomicBool>::default());
        let must_stop = Arc::clone(&is_stopped);
        let thread = thread::Builder::new().name("sparktop-dump".into()).spawn(move || {
            crate::sigpipe::block();
            while !must_stop.load(Acquire) {
                // A later handler may call ours, as signal-hook's and Tokio's do.
                if pipe.drain() && sys::disposition(SIGUSR1 as _) == Disposition::Ours {
                    dump();
                }
                let _ = poll(
                    &mut [&pipe.reader, &woken].map(|it| PollFd::new(it, PollFlags::IN)),
                    None,
                );
            }
        })?;
        Ok(Self { stop, is_stopped, thread })
    }

    pub(super) fn stop(self) {
        self.is_stopped.store(true, Release);
        let _ = self.stop.shutdown(std::net::Shutdown::Both);
        if wait_until(Duration::from_secs(1), || self.thread.is_finished()) {
            let _ = self.thread.join();
        }
    }
}
