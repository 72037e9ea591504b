//! The one reader of Linux's `/proc`. Elsewhere the files are missing, and every read fails.
//!
//! The parsers are those of `procfs-core`. The `procfs` crate around it would not build on other
//! systems, and keeps a descriptor open for each process.

mod counters;
mod maps;
mod stat;
#[cfg(test)]
mod tests;
mod thread;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use procfs_core::FromRead;
use procfs_core::process::StatM;
pub use procfs_core::process::Status;
use rustix::io::Errno;

pub(crate) use self::maps::Mapping;
pub use self::stat::Stat;
pub(crate) use self::thread::{Blocked, RunTimes};

/// A mount of `/proc`, or a test's copy of one.
#[derive(Clone, Debug)]
pub struct ProcFs {
    root: PathBuf,
}

impl Default for ProcFs {
    fn default() -> Self {
        Self::at("/proc")
    }
}

impl ProcFs {
    /// The one in this folder.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The folder of a process, whether or not there is one. A thread's id works too.
    pub fn process(&self, pid: u32) -> ProcDir {
        ProcDir(self.root.join(pid.to_string()))
    }

    /// Our own, also where this `/proc` belongs to another pid namespace.
    pub fn own(&self) -> ProcDir {
        ProcDir(self.root.join("self"))
    }

    /// A number under `sys`, such as `kernel/perf_event_paranoid`.
    pub fn setting(&self, name: &str) -> Option<i32> {
        fs::read_to_string(self.root.join("sys").join(name)).ok()?.trim().parse().ok()
    }

    /// The children of a process's threads, theirs, and so on.
    pub fn descendants(&self, pid: u32) -> Vec<u32> {
        let (mut found, mut next) = (vec![pid], 0);
        while let Some(process) = found.get(next).map(|&pid| self.process(pid)) {
            for child in process.children_of_threads() {
                found.extend((!found.contains(&child)).then_some(child));
            }
            next += 1;
        }
        found.split_off(1)
    }

    /// The share of the last ten seconds in which some task stalled for `cpu`, `memory` or `io`.
    pub fn pressure(&self, resource: &str) -> Option<f64> {
        let text = fs::read_to_string(self.root.join("pressure").join(resource)).ok()?;
        let percent: f64 = text.strip_prefix("some avg10=")?.split(' ').next()?.parse().ok()?;
        Some(percent / 100.0)
    }

    /// The processes that it shows.
    pub fn pids(&self) -> io::Result<Vec<u32>> {
        numbers_in(&self.root)
    }
}

/// Bytes of resident memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resident {
    /// Of files and shared memory.
    pub shared: u64,
    /// All else.
    pub private: u64,
}

/// The folder of one process or thread.
#[derive(Clone, Debug)]
pub struct ProcDir(PathBuf);

impl ProcDir {
    /// Where one of its entries is, such as `exe` or `root`.
    pub fn path(&self, entry: &str) -> PathBuf {
        self.0.join(entry)
    }

    /// Its name, state, parent and start.
    pub fn stat(&self) -> io::Result<Stat> {
        self.parse("stat").map(Stat::of)
    }

    /// Its ids, owners and signal masks.
    pub fn status(&self) -> io::Result<Status> {
        self.parse("status")
    }

    /// The memory that it has in RAM.
    pub fn resident(&self) -> io::Result<Resident> {
        let (pages, size) = (self.parse::<StatM>("statm")?, rustix::param::page_size() as u64);
        Ok(Resident {
            shared: pages.shared * size,
            private: pages.resident.saturating_sub(pages.shared) * size,
        })
    }

    /// Whether it ignores the signal with this number, as far as can be read.
    pub fn ignores(&self, signal: i32) -> bool {
        self.status().is_ok_and(|status| status.sigign >> (signal - 1) & 1 == 1)
    }

    /// Its program's name and arguments.
    pub fn command_line(&self) -> io::Result<Vec<OsString>> {
        self.strings("cmdline")
    }

    /// The `NAME=value` entries that it was started with.
    pub fn environment(&self) -> io::Result<Vec<OsString>> {
        self.strings("environ")
    }

    /// The path from which its program was started.
    pub fn executable(&self) -> io::Result<PathBuf> {
        fs::read_link(self.path("exe"))
    }

    /// Where its program's entry point is in its memory.
    pub fn entry_point(&self) -> io::Result<u64> {
        const AT_ENTRY: u64 = 9;

        let words = Vec::from_iter(crate::memory::words_of(&fs::read(self.path("auxv"))?));
        let entry = words.as_chunks().0.iter().find(|[key, _]| *key == AT_ENTRY);
        entry.map(|[_, address]| *address).ok_or_else(|| Errno::SRCH.into())
    }

    /// What its open descriptors lead to.
    pub fn open_files(&self) -> io::Result<Vec<PathBuf>> {
        let descriptors = fs::read_dir(self.path("fd"))?;
        Ok(descriptors.filter_map(|it| fs::read_link(it.ok()?.path()).ok()).collect())
    }

    /// A listing can skip a thread while others end.
    pub fn thread_ids(&self) -> io::Result<Vec<u32>> {
        numbers_in(&self.path("task"))
    }

    /// The folder of one of its threads.
    pub fn thread(&self, tid: u32) -> Self {
        Self(self.0.join(format!("task/{tid}")))
    }

    /// The processes that this thread has started.
    pub fn children(&self) -> io::Result<Vec<u32>> {
        Ok(self.text("children")?.split_whitespace().filter_map(|it| it.parse().ok()).collect())
    }

    /// Those that any thread of this process has started, as far as can be read.
    pub fn children_of_threads(&self) -> impl Iterator<Item = u32> {
        let threads = self.thread_ids().into_iter().flatten();
        threads.flat_map(|tid| self.thread(tid).children().unwrap_or_default())
    }

    /// One of its files. A name in it may be any bytes, which the parsers would refuse.
    pub fn text(&self, file: &str) -> io::Result<String> {
        // Unlike `fs::read`, this does not ask for a size that `/proc` never has.
        let mut bytes = Vec::with_capacity(4096);
        File::open(self.path(file))?.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn parse<T: FromRead>(&self, file: &str) -> io::Result<T> {
        T::from_read(self.text(file)?.as_bytes())
            .map_err(|_| io::Error::other(format!("its {file} file has an unknown form")))
    }

    fn strings(&self, file: &str) -> io::Result<Vec<OsString>> {
        let bytes = fs::read(self.path(file))?;
        let strings = bytes.split_inclusive(|&byte| byte == 0);
        Ok(strings
            .map(|it| OsString::from_vec(it.strip_suffix(b"\0").unwrap_or(it).into()))
            .collect())
    }
}

/// Whether a read failed because the process or thread has ended. A file that was opened before
/// the end gives another error than one that is opened after it.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::SRCH))
}

fn numbers_in(folder: &Path) -> io::Result<Vec<u32>> {
    Ok(fs::read_dir(folder)?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok()).collect())
}
