//! The words of a command that is yet to start.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The file that starting `program` would run.
pub fn find(program: &Path) -> Option<PathBuf> {
    if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Some(program.to_owned());
    }
    let can_run = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    env::split_paths(&folders).map(|folder| folder.join(program)).find(can_run)
}

/// Adds arguments before the one at `place`. All but the words of `command` is forgotten.
pub fn insert(command: &mut Command, place: usize, more: impl IntoIterator<Item = OsString>) {
    let mut words = Vec::from_iter(command.get_args().map(OsStr::to_owned));
    words.splice(place..place, more);
    *command = Command::new(command.get_program());
    command.args(words);
}
