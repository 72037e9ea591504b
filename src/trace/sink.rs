//! The file. It takes bytes in whole pieces, up to its limit.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

pub(super) struct Sink {
    target: SinkTarget,
    /// The bytes of all whole pieces.
    length: u64,
    limit: u64,
}

enum SinkTarget {
    File(File),
    /// A named pipe or a device, whose opening can block. So that is left to the first write.
    Unopened(PathBuf),
    Stream(File),
}

impl Sink {
    /// A file that exists is refused.
    pub(super) fn create(path: &Path, limit: u64) -> io::Result<Self> {
        let kind = fs::metadata(path).map(|it| it.file_type());
        if kind.is_ok_and(|kind| kind.is_fifo() || kind.is_char_device()) {
            return Ok(Self { target: SinkTarget::Unopened(path.to_owned()), length: 0, limit });
        }
        // To write past the process's own limit would kill it.
        let limit = getrlimit(Resource::Fsize).current.map_or(limit, |own| own.min(limit));
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        Ok(Self { target: SinkTarget::File(file), length: 0, limit })
    }

    pub(super) fn room(&self) -> u64 {
        self.limit - self.length
    }

    /// Whether an ending can be written, and later be replaced.
    pub(super) fn can_rewrite(&self) -> bool {
        matches!(self.target, SinkTarget::File(_))
    }

    /// After a failure a file is as it was before.
    pub(super) fn append(&mut self, piece: &[u8]) -> io::Result<()> {
        self.put_at_end(piece)?;
        self.length += piece.len() as u64;
        Ok(())
    }

    /// In a file, the next piece goes in the same place.
    pub(super) fn put_at_end(&mut self, piece: &[u8]) -> io::Result<()> {
        if piece.len() as u64 > self.room() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        match &mut self.target {
            SinkTarget::File(file) => {
                file.write_all_at(piece, self.length).inspect_err(|_| _ = file.set_len(self.length))
            }
            SinkTarget::Stream(stream) => stream.write_all(piece),
            SinkTarget::Unopened(path) => {
                let stream = File::options().write(true).open(path)?;
                if let Err(TryLockError::WouldBlock) = stream.try_lock() {
                    return Err(io::Error::other("another cluster writes to the same pipe"));
                }
                self.target = SinkTarget::Stream(stream);
                self.put_at_end(piece)
            }
        }
    }
}
