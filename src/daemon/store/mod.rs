//! The daemon's history: a folder of segments, each with a few minutes of one source's frames.
//! `docs/history.md` has the format.

mod contents;
mod feed;
mod folder;
mod history;
mod ledger;
mod record;
mod segment;
#[cfg(test)]
mod tests;
mod thinning;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, io};

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};

pub use self::history::{History, HistoryError, Run};
use self::writer::Writer;
use crate::lock::Unpoisoned;
use crate::stats::frame::Frame;

/// Where a system service keeps its history.
const SYSTEM_DIR: &str = "/var/lib/sparktop";
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// Between two segments that are thinned, frames get their turn.
const THINNING_PAUSE: Duration = Duration::from_millis(20);

/// How much history is kept. The oldest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For how long a frame is kept.
    pub max_age: Duration,
    /// The most disk space that all segments take together.
    pub max_bytes: u64,
}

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
    fn unusable(dir: &Path) -> impl Fn(io::Error) -> Self {
        move |why| Self::Unusable { dir: dir.to_owned(), why }
    }
}

/// The one writer of a store. It expires old frames by itself, also while no new ones come.
pub struct Store {
    writer: Arc<Mutex<Writer>>,
    /// The thread that thins and expires, which ends when the sender is dropped.
    sweeper: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Store {
    /// Creates the folder if it is missing, and locks it until this is dropped.
    pub fn open(dir: impl AsRef<Path>, limits: Limits) -> Result<Self, StoreError> {
        let mut writer = Writer::open(dir.as_ref(), limits)?;
        writer.expire(now_ms());
        let (writer, (running, stopped)) = (Arc::new(Mutex::new(writer)), bounded(0));
        let swept = Arc::clone(&writer);
        let sweeper = thread::Builder::new().name("store".to_owned()).spawn(move || {
            let mut pause = EXPIRY_INTERVAL;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let mut writer = swept.lock().unpoisoned();
                writer.expire(now_ms());
                pause = if writer.thin_next(now_ms()) { THINNING_PAUSE } else { EXPIRY_INTERVAL };
            }
        });
        let sweeper = sweeper.map_err(StoreError::unusable(dir.as_ref()))?;
        Ok(Self { writer, sweeper: Some((running, sweeper)) })
    }

    /// Adds a frame that has just been made. A failure loses only this frame: once its cause has
    /// gone, such as a full disk, the next call works.
    pub fn append(&mut self, frame: &Frame) -> io::Result<()> {
        self.writer.lock().unpoisoned().append(frame, now_ms())
    }

    /// The store of a user who names none.
    pub fn default_dir() -> PathBuf {
        let variable = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let state =
            variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        state.map_or_else(|| SYSTEM_DIR.into(), |state| state.join("sparktop"))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some((running, sweeper)) = self.sweeper.take() {
            drop(running);
            let _ = sweeper.join();
        }
    }
}

fn now_ms() -> u64 {
    unix_ms(SystemTime::now())
}

fn unix_ms(time: SystemTime) -> u64 {
    milliseconds(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn milliseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
