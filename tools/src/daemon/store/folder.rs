//! The files of a store: its lock, and the names of its segments.

use std::fmt;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sparktop_model::frame::Source;

use super::error::StoreError;

/// Where a system service keeps its history.
pub(super) const SYSTEM_DIR: &str = "/var/lib/sparktop";

pub(super) const LOCK_FILE: &str = "sparktop.lock";
const VERSION: u32 = 1;

/// No frame is this much later than the time in its segment's name. Readers rely on it.
pub(super) const LONGEST_SPAN_MS: u64 = 600_000;

/// A segment that has reached this size takes no more frames.
pub(super) const FULL_BYTES: u64 = 4 << 20;

/// Stands for a source in file names, which must hold none of another program's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct SourceKey(u64);

impl SourceKey {
    /// This is FNV-1a, since the hashers of `std` may change from one release to the next.
    pub(super) fn of(source: &Source) -> Self {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(source.id.bytes().fold(0xcbf2_9ce4_8422_2325, step))
    }
}

/// The name of a segment. The oldest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SegmentName {
    pub(super) start_ms: u64,
    pub(super) key: SourceKey,
}

impl SegmentName {
    pub(super) fn path(self, dir: &Path) -> PathBuf {
        dir.join(format!("{self}.v{VERSION}"))
    }

    pub(super) fn of_stem(stem: &str) -> Option<Self> {
        let (start, key) = stem.split_once('-')?;
        Some(Self {
            start_ms: start.parse().ok()?,
            key: SourceKey(u64::from_str_radix(key, 16).ok()?),
        })
    }

    /// With the version of the format.
    fn parse(file_name: &str) -> Option<(Self, u32)> {
        let (stem, version) = file_name.split_once(".v")?;
        let (name, version) = (Self::of_stem(stem)?, version.parse().ok()?);
        (version > 0 && file_name == format!("{name}.v{version}")).then_some((name, version))
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:013}-{:016x}", self.start_ms, self.key.0)
    }
}

/// The segments, oldest first. Any other file is none of our business.
pub(super) fn segments(dir: &Path) -> Result<Vec<SegmentName>, StoreError> {
    let mut names = Vec::new();
    for entry in fs::read_dir(dir).map_err(StoreError::unusable(dir))? {
        let entry = entry.map_err(StoreError::unusable(dir))?;
        match entry.file_name().to_str().and_then(SegmentName::parse) {
            Some((_, version)) if version > VERSION => {
                return Err(StoreError::NewerVersion { dir: dir.to_owned(), version });
            }
            Some((name, _)) if entry.file_type().is_ok_and(|it| it.is_file()) => names.push(name),
            _ => {}
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// Creates the folder if need be. The kernel releases the lock however the process ends.
pub(super) fn lock(dir: &Path) -> Result<File, StoreError> {
    let unusable = StoreError::unusable(dir);
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(|why| match why.kind() {
        io::ErrorKind::AlreadyExists => unusable(io::ErrorKind::NotADirectory.into()),
        _ => unusable(why),
    })?;
    let file = appending().read(true).create(true).open(dir.join(LOCK_FILE));
    let mut file = file.map_err(&unusable)?;
    match file.try_lock() {
        Ok(()) => {
            // The pid is a courtesy, which a full disk may refuse.
            let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
            Ok(file)
        }
        Err(TryLockError::WouldBlock) => {
            let pid = io::read_to_string(file.take(16)).ok().and_then(|it| it.trim().parse().ok());
            Err(StoreError::InUse { dir: dir.to_owned(), pid })
        }
        Err(TryLockError::Error(why)) => Err(unusable(why)),
    }
}

pub(super) fn appending() -> OpenOptions {
    let mut options = File::options();
    options.append(true).mode(0o640).custom_flags(libc::O_NOFOLLOW);
    options
}

/// The store of a user who names none.
pub fn default_dir() -> std::path::PathBuf {
    let variable =
        |name| std::env::var_os(name).map(std::path::PathBuf::from).filter(|it| it.is_absolute());
    let state = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    state.map_or_else(|| SYSTEM_DIR.into(), |state| state.join("sparktop"))
}
