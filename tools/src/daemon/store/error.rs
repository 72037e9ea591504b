//! What can be wrong with a store as a whole.

use std::io;
use std::path::{Path, PathBuf};

/// Why a store cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another daemon writes to it.
    #[error(
        "the store {} is in use by another sparktop daemon{}",
        .dir.display(),
        .pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default(),
    )]
    InUse {
        /// The store.
        dir: PathBuf,
        /// That daemon, if it could say so.
        pid: Option<u32>,
    },
    /// A later release has written to it.
    #[error("the store {} is of version {version}, newer than this sparktop; upgrade it", .dir.display())]
    NewerVersion {
        /// The store.
        dir: PathBuf,
        /// The version of its format.
        version: u32,
    },
    /// The system refused.
    #[error("cannot use the store {}: {why}", .dir.display())]
    Unusable {
        /// The store.
        dir: PathBuf,
        /// The system's reason.
        why: io::Error,
    },
}

impl StoreError {
    pub(super) fn unusable(dir: &Path) -> impl Fn(io::Error) -> Self {
        move |why| Self::Unusable { dir: dir.to_owned(), why }
    }
}
