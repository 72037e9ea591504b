//! The daemon's history: a folder of segments, each with a few minutes of one source's frames.
//! `docs/history.md` has the format.

mod clock;
mod contents;
mod disk_usage;
mod error;
mod folder;
mod history;
mod index;
mod record;
mod search;
mod segment;
mod stream;
#[cfg(test)]
mod tests;
mod thinning;
mod writer;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use sparktop_model::frame::Frame;

use self::clock::now_ms;
pub use self::error::StoreError;
pub use self::folder::default_dir;
pub use self::history::{History, HistoryError, StoredRun};
pub use self::search::StoredFinding;
pub use self::writer::Limits;
use self::writer::StoreWriter;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// Between two segments that are indexed or thinned, frames get their turn.
const THINNING_PAUSE: Duration = Duration::from_millis(20);

/// The one writer of a store. It expires old frames by itself, also while no new ones come.
pub struct Store {
    writer: Arc<Mutex<StoreWriter>>,
    /// The thread that indexes, thins and expires, which ends when the sender is dropped.
    sweeper: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Store {
    /// Creates the folder if it is missing, and locks it until this is dropped.
    pub fn open(dir: impl AsRef<Path>, limits: Limits) -> Result<Self, StoreError> {
        let mut writer = StoreWriter::open(dir.as_ref(), limits)?;
        writer.expire(now_ms());
        let (writer, (running, stopped)) = (Arc::new(Mutex::new(writer)), bounded(0));
        let swept = Arc::clone(&writer);
        let sweeper = thread::Builder::new().name("store".to_owned()).spawn(move || {
            let mut pause = EXPIRY_INTERVAL;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let mut writer = swept.lock();
                writer.expire(now_ms());
                pause = if writer.index_next() || writer.thin_next(now_ms()) {
                    THINNING_PAUSE
                } else {
                    EXPIRY_INTERVAL
                };
            }
        });
        let sweeper = sweeper.map_err(StoreError::unusable(dir.as_ref()))?;
        Ok(Self { writer, sweeper: Some((running, sweeper)) })
    }

    /// Adds a frame that has just been made. A failure loses only this frame: once its cause has
    /// gone, such as a full disk, the next call works.
    pub fn append(&mut self, frame: &Frame) -> io::Result<()> {
        self.writer.lock().append(frame, now_ms())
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
