//! The folders of runs that were killed, which the next run removes.
//!
//! A run keeps a file in its folder locked, and the kernel lets go of that however the run ends.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::geteuid;
use sparktop_tools::sources::socket::Rendezvous;

const LOCK: &str = "lock";

/// Marks the folder of `socket` as in use until the file is closed, and removes those beside it that
/// no longer are. A folder that could not be marked is never removed.
pub fn claim_and_sweep(socket: &Path) -> Option<File> {
    let (folder, name) = (socket.parent()?, socket.file_name()?);
    for entry in fs::read_dir(folder.parent()?).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(Rendezvous::FOLDER_PREFIX) {
            let _ = remove_if_dead(&entry, name);
        }
    }
    let mut lock = File::create_new(folder.join(LOCK)).ok()?;
    lock.try_lock().ok()?;
    writeln!(lock, "{}", std::process::id()).ok().map(|()| lock)
}

/// Follows no link, and removes only what a run has made.
fn remove_if_dead(entry: &DirEntry, socket: &OsStr) -> io::Result<()> {
    let (facts, folder) = (entry.metadata()?, entry.path());
    let (lock, is_ours) = (folder.join(LOCK), facts.is_dir() && facts.uid() == geteuid().as_raw());
    // An empty one has yet to be locked.
    if is_ours && lock.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
        File::options().write(true).open(&lock)?.try_lock()?;
        let _ = fs::remove_file(folder.join(socket));
        fs::remove_file(lock)?;
        fs::remove_dir(folder)?;
    }
    Ok(())
}
