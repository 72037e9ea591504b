//! Where sockets live, and whether a folder is safe to put one in.

use std::fs::{self, DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use rustix::process::{getegid, geteuid};

const STICKY: u32 = 0o1000;
const GROUP_WRITE: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

/// The folders in which a program with this environment may publish, the likeliest first. Without
/// `SPARKTOP_DIR` there are several, because a service or a cron job lacks a login's variables.
pub(crate) fn candidates() -> Vec<PathBuf> {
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

/// Creates the folder if it is missing, and returns its real path if it is safe.
pub(crate) fn prepare(folder: &Path) -> io::Result<PathBuf> {
    let folder = path::absolute(folder)?;
    // Nothing is created inside a folder that would be refused.
    check(folder.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(&folder))?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    check(&folder)
}

/// Returns the folder's real path, unless another user could put something else in its place.
pub(crate) fn check(folder: &Path) -> io::Result<PathBuf> {
    let (given, real) = (path::absolute(folder)?, fs::canonicalize(folder)?);
    for step in given.ancestors().chain(real.ancestors()) {
        if let Some(fault) = fault(&step.symlink_metadata()?) {
            let message = format!("{} {fault}", step.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
    }
    Ok(real)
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
