//! What the processes have in common that empty a program's pipes on our behalf.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

use super::links::Links;
use crate::source::known::PULSE;

/// Makes sure that what is meant for the program or for sparktop does not end this process before
/// them. Under its own `name`, `pkill -9 sparktop` misses it too. Gives the socket to sparktop,
/// which is stdout.
pub fn detach(name: &str) -> io::Result<UnixStream> {
    let _ = std::fs::write("/proc/self/comm", name);
    let _ = rustix::process::setsid();
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(rustix::stdio::stdout().try_clone_to_owned()?.into())
}

/// Dropping it asks the helper for all that the program has written so far.
struct Listening {
    socket: UnixStream,
    ended: Arc<OnceLock<Instant>>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.ended.get_or_init(Instant::now);
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}

/// Has a thread `hear` a helper's lines, and `None` at each pulse of silence. After `links` are
/// closed the helper has its `patience` and a little more to finish, and then `hear` is dropped.
pub fn listen(
    socket: UnixStream,
    patience: Duration,
    links: &mut Links,
    mut hear: impl FnMut(Option<&[u8]>) + Send + 'static,
) -> io::Result<()> {
    let ended = Arc::<OnceLock<Instant>>::default();
    socket.set_read_timeout(Some(PULSE))?;
    links.hold(Listening { socket: socket.try_clone()?, ended: Arc::clone(&ended) });
    let (mut socket, mut line) = (BufReader::new(socket), Vec::new());
    let patience = patience + Duration::from_secs(1);
    let read = move || {
        while ended.get().is_none_or(|ended| ended.elapsed() < patience) {
            match socket.read_until(b'\n', &mut line) {
                Ok(1..) => hear(Some(&std::mem::take(&mut line))),
                Err(error) if error.kind() == ErrorKind::WouldBlock => hear(None),
                Ok(0) | Err(_) => break,
            }
        }
    };
    thread::Builder::new().name("helper".into()).spawn(read).map(drop)
}
