//! `--record`: frames go to a file on another thread, so that the disk holds up nothing else.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use sparktop::Frame;
use sparktop_model::units::printable;
use sparktop_tools::sources::recording::Writer;

use crate::console::spawn;
use crate::error::Error;
use crate::files::{self, NewFile};

/// How many frames may wait for the disk. They are cumulative, so to skip more loses only detail.
const BACKLOG: usize = 256;
/// How long the disk has for them at the end.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Recorder {
    path: PathBuf,
    frames: Sender<Arc<Frame>>,
    outcome: Receiver<io::Result<()>>,
    stoppage: Receiver<String>,
    skipped: u64,
}

impl Recorder {
    pub fn start(path: &Path, overwrite: bool) -> Result<Self, Error> {
        if files::is_standard_stream(path) {
            return Err(Error::Usage("--record needs a file; for stdout use --format json".into()));
        }
        let (new, file) = NewFile::create(path, overwrite)?;
        let compressed = files::wants_compression(path);
        let ((frames, waiting), (done, outcome)) = (unbounded::<Arc<Frame>>(), bounded(1));
        let ((stopped, stoppage), name) = (bounded(1), printable(&path.display().to_string()));
        spawn("recorder", move || {
            let _ = done.send(Writer::new(file, compressed).and_then(|mut writer| {
                let Ok(first) = waiting.recv() else { return Ok(()) };
                let begun = writer.write(&first).and_then(|()| new.keep());
                let written = begun
                    .and_then(|()| waiting.into_iter().try_for_each(|frame| writer.write(&frame)));
                if let Err(error) = &written {
                    let _ = stopped.send(format!("sparktop: {name} is cut off from here: {error}"));
                }
                written.and_then(|()| writer.finish().map(drop))
            }));
        })?;
        Ok(Self { path: path.to_owned(), frames, outcome, stoppage, skipped: 0 })
    }

    /// Gives a warning as soon as a write fails, since the run goes on.
    pub fn stoppage(&self) -> Receiver<String> {
        self.stoppage.clone()
    }

    pub fn record(&mut self, frame: &Arc<Frame>) {
        if self.frames.len() < BACKLOG || frame.last {
            let _ = self.frames.send(Arc::clone(frame));
        } else {
            self.skipped += 1;
        }
    }

    /// Waits for the file to be whole, and gives a warning if frames were left out.
    pub fn finish(self) -> Result<Option<String>, Error> {
        let Self { path, frames, outcome, skipped, .. } = self;
        drop(frames);
        let outcome = outcome.recv_timeout(PATIENCE).unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        outcome.map_err(|error| files::cannot_write(&path, &error))?;
        Ok((skipped > 0)
            .then(|| format!("the disk was slow, so the recording lacks {skipped} frames")))
    }
}
