//! Finding publishers' sockets, without disturbing the publishers.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustix::io::Errno;
use sparktop::internal::{folder, socket_file};

use super::listeners;

/// What one search found.
#[derive(Debug, Default)]
pub(crate) struct SearchResult {
    pub(crate) sockets: BTreeSet<PathBuf>,
    /// The places that could not be looked into, and why.
    pub(crate) failures: Vec<(PathBuf, io::Error)>,
}

/// Searches, and remembers what makes the next search cheap.
#[derive(Debug)]
pub(crate) struct Finder {
    folders: Vec<PathBuf>,
    asks_proc: bool,
    /// By the socket's inode.
    located: HashMap<u64, Result<PathBuf, Errno>>,
}

impl Finder {
    /// Looks where a program with our own environment could publish.
    pub(crate) fn of_folders() -> Self {
        Self { folders: folder::candidates(), asks_proc: false, located: HashMap::new() }
    }

    /// Looks everywhere, unless `SPARKTOP_DIR` names the one place to look.
    pub(crate) fn of_machine() -> Self {
        let is_confined = env::var_os("SPARKTOP_DIR").is_some_and(|it| !it.is_empty());
        Self { asks_proc: cfg!(target_os = "linux") && !is_confined, ..Self::of_folders() }
    }

    /// Where it looks, for people.
    pub(crate) fn places(&self) -> Vec<PathBuf> {
        let tables = self.asks_proc.then(|| "/proc/*/net/unix".into());
        self.folders.iter().cloned().chain(tables).collect()
    }

    pub(crate) fn search(&mut self) -> SearchResult {
        let mut found = SearchResult::default();
        // The tables are read first, so that a socket that is new in them is in its folder too.
        let namespaces = if self.asks_proc { listeners::everywhere() } else { Ok(Vec::new()) };
        let namespaces = namespaces.unwrap_or_else(|error| {
            found.failures.push(("/proc".into(), error));
            Vec::new()
        });
        for folder in &self.folders {
            match open_to_us(folder).and_then(|real| socket_file::sockets_in(&real)) {
                Ok(sockets) => found.sockets.extend(sockets),
                Err(error) => found.failures.push((folder.clone(), error)),
            }
        }
        // A name is random, and a listener's address need not be the path that we know it by.
        let in_folders = BTreeSet::from_iter(
            found.sockets.iter().filter_map(|it| Some(it.file_name()?.to_owned())),
        );
        let mut earlier = std::mem::take(&mut self.located);
        for (listeners, pids) in namespaces {
            for listener in listeners {
                if in_folders.contains(listener.path.file_name().unwrap_or_default()) {
                    continue;
                }
                let path =
                    earlier.remove(&listener.inode).unwrap_or_else(|| listener.locate(&pids));
                match path.clone() {
                    Ok(path) => _ = found.sockets.insert(path),
                    Err(errno) => found.failures.push((listener.path, errno.into())),
                }
                self.located.insert(listener.inode, path);
            }
        }
        found
    }

    /// Has the next search find the way to this socket anew. The old one may have led through a
    /// process that has ended.
    pub(crate) fn forget(&mut self, socket: &Path) {
        self.located.retain(|_, path| path.as_deref() != Ok(socket));
    }
}

/// Publishers let root in, so root may also look into a folder that another user keeps private.
fn open_to_us(folder: &Path) -> io::Result<PathBuf> {
    let is_private = |entry: fs::Metadata| entry.uid() != 0 && entry.mode() & 0o022 == 0;
    if rustix::process::geteuid().is_root() && folder.metadata().is_ok_and(is_private) {
        return folder.canonicalize();
    }
    folder::check(folder)
}

/// Why a place cannot be used. A missing folder and a dead program are nothing to complain of.
pub(crate) fn complaint(error: &io::Error) -> Option<String> {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => None,
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_some() => {
            Some(format!("{error}; only its own user and root get in"))
        }
        _ => Some(error.to_string()),
    }
}
