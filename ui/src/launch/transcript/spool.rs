//! A program's output on disk. All of it stays until free space falls to a margin, and from then on
//! the oldest goes. So that this is quick, long output is in parts: `NAME`, `NAME.000001` and so on.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use sparktop_model::units::bytes;
use tempfile::NamedTempFile;

/// The margin is a tenth of the disk, and at most this.
const WIDEST_MARGIN: u64 = 1 << 30;
/// Free space is looked at whenever this share of the margin has been written.
const LOOKS_PER_MARGIN: u64 = 64;

pub(super) struct Spool {
    folder: PathBuf,
    /// The path of the first part, once there is one.
    name: Option<PathBuf>,
    /// The number and the length of each that is left, oldest first.
    parts: VecDeque<(u64, u64)>,
    /// The last of them.
    file: Option<File>,
    margin: u64,
    until_look: u64,
    dropped: u64,
    failure: Option<io::Error>,
}

impl Spool {
    pub(super) fn new(folder: PathBuf) -> Self {
        let size = rustix::fs::statvfs(&folder).map(|it| it.f_blocks.saturating_mul(it.f_frsize));
        let margin = size
            .ok()
            .filter(|&size| size > 0)
            .map_or(WIDEST_MARGIN, |size| (size / 10).min(WIDEST_MARGIN));
        let (name, parts, file, failure) = Default::default();
        Self { folder, name, parts, file, margin, until_look: 0, dropped: 0, failure }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.write(bytes).err();
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.until_look = self.until_look.saturating_sub(bytes.len() as u64);
        if self.until_look == 0 {
            self.until_look = self.margin / LOOKS_PER_MARGIN;
            self.make_room()?;
        }
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(bytes)?;
        self.parts.back_mut().into_iter().for_each(|(_, length)| *length += bytes.len() as u64);
        Ok(())
    }

    fn make_room(&mut self) -> io::Result<()> {
        let (folder, margin) = (self.folder.clone(), self.margin);
        let is_tight = || {
            rustix::fs::statvfs(&folder)
                .is_ok_and(|it| it.f_blocks > 0 && it.f_bavail.saturating_mul(it.f_frsize) < margin)
        };
        // On a disk that others have filled, the latest two small parts stay.
        let longest = margin / if is_tight() { LOOKS_PER_MARGIN } else { 2 };
        match self.parts.back() {
            None => {
                let (file, name) =
                    NamedTempFile::with_prefix_in("sparktop-output-", &self.folder)?.keep()?;
                (self.file, self.name) = (Some(file), Some(name));
                self.parts.push_back((0, 0));
            }
            Some(&(number, length)) if length >= longest => {
                let path = self.path(number + 1);
                self.file =
                    Some(File::options().write(true).create_new(true).mode(0o600).open(path)?);
                self.parts.push_back((number + 1, 0));
            }
            Some(_) => {}
        }
        while self.parts.len() > 2
            && is_tight()
            && let Some((number, length)) = self.parts.pop_front()
        {
            fs::remove_file(self.path(number))?;
            self.dropped += length;
        }
        Ok(())
    }

    fn path(&self, number: u64) -> PathBuf {
        let name = self.name.clone().unwrap_or_default();
        if number == 0 { name } else { name.with_added_extension(format!("{number:06}")) }
    }

    pub(super) fn discard(&mut self) {
        std::mem::take(&mut self.parts)
            .into_iter()
            .for_each(|(number, _)| _ = fs::remove_file(self.path(number)));
    }

    /// The same as [`Self::whereabouts`], for output that is still to come.
    pub(super) fn whereabouts_from_now_on(&mut self) -> String {
        self.add(&[]);
        let whereabouts = self.whereabouts();
        format!("{whereabouts} (the oldest goes if free space falls to {})", bytes(self.margin))
    }

    pub(super) fn whereabouts(&self) -> String {
        let files =
            format!("{}{}", self.path(0).display(), if self.parts.len() > 1 { "*" } else { "" });
        match (&self.failure, self.dropped) {
            (Some(error), _) if self.parts.is_empty() => {
                format!("none could be saved in {}: {error}", self.folder.display())
            }
            (Some(error), _) => format!("only a part is in {files}: {error}"),
            (None, 0) => format!("all of it is in {files}"),
            (None, dropped) => format!(
                "the oldest {} were dropped to leave {} of the disk free, and the rest is in {files}",
                bytes(dropped),
                bytes(self.margin)
            ),
        }
    }
}
