//! The socket's entry in the file system: its name, its permissions, and its removal.

use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;
use std::{fs, io};

use rustix::fs::{AtFlags, Mode, chmodat, fchmod, statat, unlinkat};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{Pid, test_kill_process};

use super::folder::PrivateFolder;

/// A socket refuses connections between its `bind` and its `listen`, which takes far less than this.
const BIRTH: Duration = Duration::from_secs(5);

const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);

/// Listens until it is dropped, which removes the file.
pub(super) struct SocketFile {
    pub(super) listener: UnixListener,
    folder: PrivateFolder,
    name: String,
}

impl SocketFile {
    pub(super) fn bind_in(folder: PrivateFolder) -> io::Result<Self> {
        // A process may hold several clusters, and containers that share a folder repeat pids.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()) as u32;
        let name = format!("{}-{random:08x}.sock", std::process::id());
        let unbound = unconnected()?;
        // Linux makes the file with this mode, less the umask. Nobody can connect before `listen`.
        let _ = fchmod(&unbound, PRIVATE);
        net::bind(&unbound, &SocketAddrUnix::new(folder.path.join(&name))?)?;
        let socket = Self { listener: OwnedFd::from(unbound).into(), folder, name };
        if !socket.is_private() {
            chmodat(&socket.folder.descriptor, &socket.name, PRIVATE, AtFlags::empty())?;
        }
        net::listen(&socket.listener, libc::SOMAXCONN)?;

        static SWEPT: Once = Once::new();
        // Probing a live publisher would make it encode a frame, so only suspects are probed.
        SWEPT.call_once(|| {
            let suspects = sockets_in(&socket.folder.path).unwrap_or_default();
            suspects.iter().filter(|it| !maker_exists(it)).for_each(|it| drop(connect(it)));
        });
        Ok(socket)
    }

    /// Whether the kernel lets only our own user and root connect.
    pub(super) fn is_private(&self) -> bool {
        let entry = statat(&self.folder.descriptor, &self.name, AtFlags::SYMLINK_NOFOLLOW);
        entry.is_ok_and(|entry| Mode::from_raw_mode(entry.st_mode) == PRIVATE)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = unlinkat(&self.folder.descriptor, &self.name, AtFlags::empty());
    }
}

/// The pid in the name of one of our sockets, as its maker knew it. `None` for other names.
pub fn pid_in_name(path: &Path) -> Option<u32> {
    let (pid, random) = path.file_name()?.to_str()?.strip_suffix(".sock")?.split_once('-')?;
    let is_ours = random.len() == 8 && random.bytes().all(|digit| digit.is_ascii_hexdigit());
    pid.parse().ok().filter(|_| is_ours)
}

/// Our sockets in a folder that may hold other things too.
pub fn sockets_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let sockets =
        fs::read_dir(folder)?.flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_socket()));
    Ok(sockets.map(|entry| entry.path()).filter(|path| pid_in_name(path).is_some()).collect())
}

/// Like [`dial`], but the socket of a dead program is removed.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    dial(path).inspect_err(|error| {
        if error.kind() == io::ErrorKind::ConnectionRefused {
            remove_if_dead(path);
        }
    })
}

/// Connects without waiting, as a stopped program's backlog may be full, and leaves the stream
/// non-blocking.
pub fn dial(path: &Path) -> io::Result<UnixStream> {
    let stream = unconnected()?;
    net::connect(&stream, &SocketAddrUnix::new(path)?)?;
    Ok(stream)
}

fn unconnected() -> io::Result<UnixStream> {
    #[cfg(target_os = "linux")]
    let flags = net::SocketFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = net::SocketFlags::empty();
    let stream =
        UnixStream::from(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?);
    fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
    stream.set_nonblocking(true)?;
    Ok(stream)
}

/// For a socket that has refused a connection.
pub fn remove_if_dead(path: &Path) {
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
