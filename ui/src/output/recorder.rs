//! `--record`: frames go to a file on another thread, so that the disk holds up nothing else.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use sparktop::Frame;
use sparktop::tools::recording::Writer;

use crate::console::spawn;
use crate::error::Error;
use crate::files;

/// How many frames may wait for the disk. They are cumulative, so to skip more loses only detail.
const BACKLOG: usize = 256;
/// How long the disk has for them at the end.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Recorder {
    path: PathBuf,
    frames: Sender<Arc<Frame>>,
    outcome: Receiver<io::Result<()>>,
    skipped: u64,
}

impl Recorder {
    pub fn start(path: &Path, overwrite: bool) -> Result<Self, Error> {
        if files::is_standard_stream(path) {
            return Err(Error::Usage("--record needs a file; for stdout use --format json".into()));
        }
        let file = files::create(path, overwrite)?;
        let compressed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("zst"));
        let ((frames, waiting), (done, outcome)) = (unbounded::<Arc<Frame>>(), bounded(1));
        spawn("recorder", move || {
            let _ = done.send(Writer::new(file, compressed).and_then(|mut writer| {
                waiting.into_iter().try_for_each(|frame| writer.write(&frame))?;
                writer.finish().map(drop)
            }));
        })?;
        Ok(Self { path: path.to_owned(), frames, outcome, skipped: 0 })
    }

    pub fn record(&mut self, frame: &Arc<Frame>) {
        if self.frames.len() < BACKLOG || frame.last {
            // A writer that has failed tells so at the end.
            let _ = self.frames.send(Arc::clone(frame));
        } else {
            self.skipped += 1;
        }
    }

    /// Waits for the file to be whole, and gives a warning if frames were left out.
    pub fn finish(self) -> Result<Option<String>, Error> {
        let Self { path, frames, outcome, skipped } = self;
        drop(frames);
        let outcome = outcome.recv_timeout(PATIENCE).unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        outcome.map_err(|error| files::cannot_write(&path, &error))?;
        Ok((skipped > 0)
            .then(|| format!("the disk was slow, so the recording lacks {skipped} frames")))
    }
}
