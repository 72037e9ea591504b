//! The processes that empty a program's pipes and terminal on our behalf, so that it does not depend on us.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Arc;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use sparktop_tools::sources::descendants::spawn_helper;

/// Starts this binary as the helper that `role` names, and gives the socket that is its stdout.
pub fn start(
    role: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    stdin: Stdio,
    stderr: Stdio,
) -> io::Result<UnixStream> {
    let (socket, far_end) = UnixStream::pair()?;
    let mut command = Command::new(std::env::current_exe()?);
    // It is reaped with the orphans, if it ends before the program.
    command.arg(role).args(arguments).stdin(stdin).stdout(OwnedFd::from(far_end)).stderr(stderr);
    spawn_helper(&mut command)?;
    Ok(socket)
}

/// Makes sure that what is meant for the program or for sparktop does not end this process before
/// them. Under its own `name`, `pkill -9 sparktop` misses it too. Gives the socket to sparktop.
pub fn detach(name: &str) -> io::Result<UnixStream> {
    let _ = std::fs::write("/proc/self/comm", name);
    let _ = rustix::process::setsid();
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(rustix::stdio::stdout().try_clone_to_owned()?.into())
}
