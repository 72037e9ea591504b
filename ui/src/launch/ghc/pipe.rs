//! A named pipe that starts out full, so that its writer waits until we let it go (Note "Pipe path").

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::OFlags;

/// The reading end. It does not block.
#[derive(Clone)]
pub struct Pipe {
    reader: Arc<File>,
    filling: u64,
}

impl Pipe {
    pub fn make(path: &Path) -> io::Result<Self> {
        make_pipe(path)?;
        let nonblocking = OFlags::NONBLOCK.bits() as i32;
        let reader = File::options().read(true).custom_flags(nonblocking).open(path)?;
        let mut writer = File::options().write(true).custom_flags(nonblocking).open(path)?;
        let mut filling = 0;
        loop {
            match writer.write(&[0; 4096]) {
                Ok(length) => filling += length as u64,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Self { reader: Arc::new(reader), filling })
    }

    /// To open a pipe for reading is to wait until it has a writer.
    pub fn wait_for_writer(&self) -> io::Result<()> {
        File::open(format!("/proc/self/fd/{}", self.reader.as_raw_fd())).map(drop)
    }

    pub fn is_open_in(&self, pid: u32) -> bool {
        let identity = |facts: fs::Metadata| (facts.dev(), facts.ino());
        let Ok(pipe) = self.reader.metadata().map(identity) else { return false };
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.filter_map(|it| fs::metadata(it.path()).ok()).any(|it| identity(it) == pipe)
    }

    /// Lets the writer go on. What is read from now on is its own.
    pub fn release(&self) {
        let _ = io::copy(&mut (&*self.reader).take(self.filling), &mut io::sink());
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

#[cfg(target_os = "linux")]
fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::from_raw_mode(0o600))?)
}

#[cfg(not(target_os = "linux"))]
fn make_pipe(_: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
