//! The socket's entry in the file system: its name, its permissions, and its removal.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{Pid, test_kill_process};

/// A socket refuses connections between its `bind` and its `listen`, which takes far less than this.
const BIRTH: Duration = Duration::from_secs(5);

/// Listens until it is dropped, which removes the file.
pub(super) struct SocketFile {
    pub(super) listener: UnixListener,
    path: PathBuf,
}

impl SocketFile {
    pub(super) fn bind_in(folder: &Path) -> io::Result<Self> {
        // A process may hold several clusters, and containers that share a folder repeat pids.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) as u32;
        let path = folder.join(format!("{}-{random:08x}.sock", std::process::id()));
        let socket = Self { listener: UnixListener::bind(&path)?, path };
        fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
        socket.listener.set_nonblocking(true)?;

        static SWEPT: Once = Once::new();
        // Probing a live publisher would make it encode a frame, so only suspects are probed.
        SWEPT.call_once(|| {
            let suspects = sockets_in(folder).unwrap_or_default();
            suspects.iter().filter(|it| !maker_exists(it)).for_each(|it| drop(connect(it)));
        });
        Ok(socket)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The pid in the name of one of our sockets, as its maker knew it. `None` for other names.
pub(crate) fn pid_in_name(path: &Path) -> Option<u32> {
    let (pid, random) = path.file_name()?.to_str()?.strip_suffix(".sock")?.split_once('-')?;
    let is_ours = random.len() == 8 && random.bytes().all(|digit| digit.is_ascii_hexdigit());
    pid.parse().ok().filter(|_| is_ours)
}

/// Our sockets in a folder that may hold other things too.
pub(crate) fn sockets_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let sockets =
        fs::read_dir(folder)?.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_socket()));
    Ok(sockets.map(|entry| entry.path()).filter(|path| pid_in_name(path).is_some()).collect())
}

/// Like [`dial`], but the socket of a dead program is removed.
pub(crate) fn connect(path: &Path) -> io::Result<UnixStream> {
    dial(path).inspect_err(|error| {
        if error.kind() == io::ErrorKind::ConnectionRefused {
            remove_if_dead(path);
        }
    })
}

/// Connects without waiting, as a stopped program's backlog may be full, and leaves the stream
/// non-blocking.
pub(crate) fn dial(path: &Path) -> io::Result<UnixStream> {
    #[cfg(target_os = "linux")]
    let flags = net::SocketFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = net::SocketFlags::empty();
    let stream =
        UnixStream::from(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?);
    fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
    stream.set_nonblocking(true)?;
    net::connect(&stream, &SocketAddrUnix::new(path)?)?;
    Ok(stream)
}

/// For a socket that has refused a connection.
pub(crate) fn remove_if_dead(path: &Path) {
    if !maker_exists(path) || is_older_than(path, BIRTH) {
        let _ = fs::remove_file(path);
    }
}

fn maker_exists(path: &Path) -> bool {
    let pid = pid_in_name(path).and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
    pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

fn is_older_than(path: &Path, age: Duration) -> bool {
    let made = path.symlink_metadata().and_then(|entry| entry.modified());
    made.is_ok_and(|made| made.elapsed().is_ok_and(|elapsed| elapsed > age))
}
