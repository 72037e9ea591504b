//! Where sockets live, and whether a folder is safe to put one in.

use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::{env, io};

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, open, openat, statat};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

/// Where others could swap a socket's folder, its address goes through a descriptor in here.
pub const BY_DESCRIPTOR: &str = "/proc/self/fd";

#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
const STICKY: u32 = 0o1000;
const GROUP_WRITE: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

/// The folders in which a program with this environment may publish, the likeliest first. Without
/// `SPARKTOP_DIR` there are several, because a service or a cron job lacks a login's variables.
pub fn candidates() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(chosen) = variable("SPARKTOP_DIR") {
        return vec![chosen];
    }
    let private = format!("sparktop-{}", geteuid().as_raw());
    let runtime =
        variable("XDG_RUNTIME_DIR").filter(|it| it.is_absolute()).map(|it| it.join("sparktop"));
    let temporary = variable("TMPDIR").map(|it| it.join(&private));
    let mut folders = Vec::from_iter(runtime.into_iter().chain(temporary));
    folders.push(Path::new("/tmp").join(private));
    folders.dedup();
    folders
}

/// A folder in which only our own user and root can change what we put there.
pub(super) struct PrivateFolder {
    pub(super) descriptor: File,
    /// A path that leads to it whatever other users do.
    pub(super) path: PathBuf,
}

impl PrivateFolder {
    /// Creates it if it is missing. Others may be able to rename what lies above it, so each step
    /// goes from the descriptor of the one before.
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let folder = path::absolute(folder)?;
        let mut descriptor = File::from(open("/", SEARCH, Mode::empty())?);
        for name in folder.iter().skip(1) {
            let parent = descriptor.metadata()?;
            let is_ours = |uid| uid == 0 || uid == geteuid().as_raw();
            // After `su`, `XDG_RUNTIME_DIR` still names the first user's folder.
            let may_create =
                is_ours(parent.uid()) || parent.mode() & (GROUP_WRITE | OTHERS_WRITE) != 0;
            let entry = statat(&descriptor, name, AtFlags::SYMLINK_NOFOLLOW);
            if entry.is_err() && may_create {
                match mkdirat(&descriptor, name, Mode::RWXU) {
                    Ok(()) | Err(Errno::EXIST) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            let may_follow = fault(&parent).is_none() && entry.is_ok_and(|it| is_ours(it.st_uid));
            let flags = if may_follow { SEARCH } else { SEARCH | OFlags::NOFOLLOW };
            descriptor = openat(&descriptor, name, flags, Mode::empty())?.into();
        }
        refuse(&folder, &descriptor.metadata()?)?;
        let path = match check_all_above(&folder) {
            Err(_) if cfg!(target_os = "linux") => {
                format!("{BY_DESCRIPTOR}/{}", descriptor.as_raw_fd()).into()
            }
            real => real?,
        };
        Ok(Self { descriptor, path })
    }
}

/// Returns the folder's real path, unless another user could change what is in it.
pub fn check(folder: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(folder)?;
    refuse(&real, &real.metadata()?).map(|()| real)
}

/// The same, unless another user could put something else in its place.
fn check_all_above(folder: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(folder)?;
    for step in folder.ancestors().chain(real.ancestors()) {
        refuse(step, &step.symlink_metadata()?)?;
    }
    Ok(real)
}

fn refuse(path: &Path, entry: &Metadata) -> io::Result<()> {
    fault(entry).map_or(Ok(()), |fault| {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("{} {fault}", path.display())))
    })
}

fn fault(entry: &Metadata) -> Option<&'static str> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Many systems give each user a group of their own, with the same number, and let it write.
    let group_is_private = user != 0 && entry.gid() == group && group == user;
    let strangers = if group_is_private { OTHERS_WRITE } else { GROUP_WRITE | OTHERS_WRITE };
    if entry.uid() != user && entry.uid() != 0 {
        Some("belongs to another user")
    } else if entry.is_dir() && entry.mode() & strangers != 0 && entry.mode() & STICKY == 0 {
        Some("can be changed by other users")
    } else {
        None
    }
}
