//! Keeping an eventlog in a file, without ever making the program wait for the disk.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use sparktop_tools::sources::eventlog::copy_without_secrets;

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
    /// The user's own log is as GHC would have written it, and replaces an older one. Ours lacks the
    /// arguments and the environment, and leaves a file that is in its way.
    pub fn start(path: PathBuf, is_users_own: bool) -> Self {
        let ((unwritten, chunks), (done, outcome)) = (bounded::<Vec<u8>>(BACKLOG), bounded(1));
        let target = path.clone();
        let write = move || {
            let (mut file, mut log) =
                (create(&target, is_users_own)?, Chunks(chunks, Cursor::default()));
            if is_users_own {
                io::copy(&mut log, &mut file).map(drop)
            } else {
                copy_without_secrets(log, file)
            }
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

struct Chunks(Receiver<Vec<u8>>, Cursor<Vec<u8>>);

impl Read for Chunks {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.1.position() == self.1.get_ref().len() as u64 {
            let Ok(chunk) = self.0.recv() else { break };
            self.1 = Cursor::new(chunk);
        }
        self.1.read(bytes)
    }
}

fn create(path: &Path, replaces: bool) -> io::Result<File> {
    let is_device = path.metadata().is_ok_and(|it| !it.is_file());
    let mut options = File::options();
    options.write(true).mode(0o600).create(true).truncate(true);
    options.create_new(!replaces && !is_device).open(path)
}
