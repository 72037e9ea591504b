//! Taking connections, for both kinds of listener.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::SocketAddrAny;

use crate::runtime::{Direction, Done, Registration};
use crate::time::sleep;

/// The kernel lowers it to its own limit. With std's 128, a burst of clients has to try again a second later.
const BACKLOG: i32 = 4096;
const SHORTAGE_PAUSE: Duration = Duration::from_millis(20);

pub(super) fn lengthen_backlog(listener: impl AsFd) -> io::Result<()> {
    Ok(rustix::net::listen(listener, BACKLOG)?)
}

/// A connection that does not block, and its peer.
pub(super) type Accepted = (OwnedFd, Option<SocketAddrAny>);

pub(super) fn accept(listener: BorrowedFd<'_>) -> io::Result<Done<Accepted>> {
    #[cfg(target_os = "linux")]
    let accepted = {
        use rustix::net::SocketFlags;
        rustix::net::acceptfrom_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?
    };
    #[cfg(not(target_os = "linux"))]
    let accepted = {
        let accepted = rustix::net::acceptfrom(listener)?;
        rustix::io::fcntl_setfd(&accepted.0, rustix::io::FdFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&accepted.0, true)?;
        accepted
    };
    Ok(Done::without_bytes(accepted))
}

/// Whether a listener's last `accept` lacked a descriptor or memory. The connection still waits then, so a
/// loop that just tries again would spin.
#[derive(Default)]
pub(super) struct Shortage(AtomicBool);

impl Shortage {
    pub(super) async fn accept(
        &self,
        registration: &Registration,
        listener: BorrowedFd<'_>,
    ) -> io::Result<Accepted> {
        if self.0.load(Relaxed) && crate::runtime::is_in_a_cluster() {
            sleep(SHORTAGE_PAUSE).await;
        }
        let accepted = registration.run(Direction::Read, || accept(listener)).await;
        let error = accepted.as_ref().err().and_then(Errno::from_io_error);
        self.0.store(
            matches!(error, Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM)),
            Relaxed,
        );
        accepted
    }
}
