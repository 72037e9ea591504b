//! The store, or the promise of one on a disk that is too full even to make its folder.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use sparktop_model::frame::Frame;

use super::store::{Limits, Store, StoreError};

/// Where a daemon keeps frames.
pub struct LazyStore {
    dir: PathBuf,
    limits: Limits,
    store: Option<Store>,
}

impl LazyStore {
    /// Opens the store. If only room is lacking, each frame tries again.
    pub fn open(dir: PathBuf, limits: Limits) -> Result<Self, StoreError> {
        let store = match Store::open(&dir, limits) {
            Err(StoreError::Unusable { why, .. })
                if matches!(why.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                None
            }
            opened => Some(opened?),
        };
        Ok(Self { dir, limits, store })
    }

    pub(super) fn append(&mut self, frame: &Frame) -> io::Result<()> {
        let store = match self.store.take() {
            Some(store) => store,
            None => Store::open(&self.dir, self.limits).map_err(io::Error::other)?,
        };
        self.store.insert(store).append(frame)
    }
}
