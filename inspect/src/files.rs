//! The files that a process names. It may have a root of its own, and may mean us harm.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::proc::{ProcDir, ProcFs};

const SOURCE_ENDINGS: [&str; 14] =
    ["rs", "go", "c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx", "C", "hs", "zig", "m"];
const LARGEST_SOURCE: u64 = 8 << 20;
const LONGEST_LINE: usize = 160;

/// The file system as one process sees it.
pub(crate) struct Files {
    root: PathBuf,
    /// Our own descriptors.
    descriptors: PathBuf,
    owner: Option<u32>,
}

impl Files {
    pub(crate) fn of(proc: &ProcFs, process: &ProcDir) -> Self {
        let owner = process.status().ok().map(|it| it.euid);
        Self { root: process.path("root"), descriptors: proc.own().path("fd"), owner }
    }

    /// Only a regular file is opened: a pipe would wait, and a device may act.
    pub(crate) fn open(&self, path: &Path) -> Option<File> {
        #[cfg(target_os = "linux")]
        const WITHOUT_OPENING: i32 = libc::O_PATH;
        #[cfg(not(target_os = "linux"))]
        const WITHOUT_OPENING: i32 = libc::O_NONBLOCK;

        let found = File::options().read(true).custom_flags(WITHOUT_OPENING).open(path).ok()?;
        found
            .metadata()
            .ok()?
            .is_file()
            .then(|| File::open(self.descriptors.join(found.as_raw_fd().to_string())).ok())?
    }

    pub(crate) fn in_its_root(&self, path: &Path) -> Option<File> {
        self.open(&self.root.join(path.strip_prefix("/").ok()?))
    }

    /// A program in a container may have its debug info and its source outside.
    pub(crate) fn in_either_root(&self, path: &Path) -> Vec<File> {
        self.in_its_root(path).into_iter().chain(self.open(path)).collect()
    }

    /// A line of a source file, unless that has changed since the program was `built`. Debug info can
    /// name any file, so it must look like source and be no secret from the program's user.
    pub(crate) fn source_line(&self, path: &Path, line: u32, built: SystemTime) -> Option<String> {
        SOURCE_ENDINGS.contains(&path.extension()?.to_str()?).then_some(())?;
        let fits = |file: &File| {
            file.metadata().is_ok_and(|it| {
                let is_theirs =
                    self.owner == Some(0) || Some(it.uid()) == self.owner || it.mode() & 0o004 != 0;
                is_theirs && it.modified().is_ok_and(|it| it <= built)
            })
        };
        let file = self.in_either_root(path).into_iter().find(fits)?;
        let bytes = BufReader::new(file.take(LARGEST_SOURCE))
            .split(b'\n')
            .nth(line.checked_sub(1)? as usize)?
            .ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(text.trim_start_matches('\u{feff}').trim().chars().take(LONGEST_LINE).collect())
    }
}
