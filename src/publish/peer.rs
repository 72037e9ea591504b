//! Who is at the other end of a socket.

use std::io;
use std::os::unix::net::UnixStream;

/// The process at the other end of a Unix socket, as the kernel tells it.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// Its effective user when it connected or listened.
    pub uid: u32,
    /// `None` if it is outside our pid namespace, or the system does not tell.
    pub pid: Option<u32>,
}

impl Peer {
    /// Whether it is our own user or root.
    pub fn is_trusted(self) -> bool {
        [0, rustix::process::geteuid().as_raw()].contains(&self.uid)
    }

    /// Whether it has the id that Linux gives every user whom our user namespace does not map.
    pub(super) fn may_be_unmapped(self) -> bool {
        let overflow = std::fs::read_to_string("/proc/sys/kernel/overflowuid");
        self.uid == overflow.ok().and_then(|it| it.trim().parse().ok()).unwrap_or(65_534)
    }

    /// Asks the kernel.
    #[cfg(target_os = "linux")]
    pub fn of(socket: &UnixStream) -> io::Result<Self> {
        use nix::sys::socket::{getsockopt, sockopt};

        // rustix has this call, but its pid cannot be the 0 that a peer outside a container has.
        let peer = getsockopt(socket, sockopt::PeerCredentials)?;
        Ok(Self { uid: peer.uid(), pid: u32::try_from(peer.pid()).ok().filter(|&pid| pid > 0) })
    }

    /// Asks the kernel.
    #[cfg(not(target_os = "linux"))]
    pub fn of(socket: &UnixStream) -> io::Result<Self> {
        Ok(Self { uid: nix::unistd::getpeereid(socket)?.0.as_raw(), pid: None })
    }
}
