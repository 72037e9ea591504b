//! Keeping an eventlog in a file, without ever making the program wait for the disk.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};

/// In reads from a pipe, which are of 64 KiB at most.
const BACKLOG: usize = 1024;

pub struct Copy {
    path: PathBuf,
    /// `None` once something is missing, since what follows a gap could not be read.
    unwritten: Option<Sender<Vec<u8>>>,
    outcome: Receiver<io::Result<()>>,
    has_fallen_behind: bool,
}

impl Copy {
    /// A file that is in the way stays, unless it `replaces` that.
    pub fn start(path: PathBuf, replaces: bool) -> Self {
        let ((unwritten, chunks), (done, outcome)) = (bounded::<Vec<u8>>(BACKLOG), bounded(1));
        let target = path.clone();
        let write = move || {
            let mut file = create(&target, replaces)?;
            chunks.iter().try_for_each(|chunk| file.write_all(&chunk))
        };
        let _ = thread::Builder::new().spawn(move || done.send(write()));
        Self { path, unwritten: Some(unwritten), outcome, has_fallen_behind: false }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        if let Some(Err(error)) = self.unwritten.as_ref().map(|it| it.try_send(bytes.to_vec())) {
            self.has_fallen_behind = matches!(error, TrySendError::Full(_));
            self.unwritten = None;
        }
    }

    /// Waits for the file to be written, and says what is wrong with it.
    pub fn finish(mut self, patience: Duration) -> Option<String> {
        self.unwritten = None;
        let why = match self.outcome.recv_timeout(patience) {
            Ok(Ok(())) if !self.has_fallen_behind => return None,
            Ok(Err(error)) if error.kind() == ErrorKind::AlreadyExists => {
                "it holds that of an earlier process; %p in its name gives each its own".to_owned()
            }
            Ok(Err(error)) => error.to_string(),
            _ => "writing was too slow, so its end is missing".to_owned(),
        };
        Some(format!("cannot keep the eventlog in {}: {why}", self.path.display()))
    }
}

/// Only for its owner, since some versions of GHC put the environment in the log.
fn create(path: &Path, replaces: bool) -> io::Result<File> {
    let is_device = path.metadata().is_ok_and(|it| !it.is_file());
    let mut options = File::options();
    options.write(true).mode(0o600).create(true).truncate(true);
    options.create_new(!replaces && !is_device).open(path)
}
