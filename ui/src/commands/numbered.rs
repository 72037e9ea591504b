//! A file for each processor, of which only one is open at a time.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::files;

pub struct NumberedFiles(Vec<PathBuf>);

impl NumberedFiles {
    /// `run.gr` stands for `run.000.gr`, `run.001.gr` and so on. So does `run`.
    pub fn named(path: &Path, count: u16) -> Result<Self, Error> {
        let is_folder = path.file_name().is_none() || path.to_string_lossy().ends_with('/');
        if is_folder || files::is_standard_stream(path) {
            let why = "--per-processor needs a name for its files, such as -o run.gr";
            return Err(Error::Usage(why.to_owned()));
        }
        let has_ending = path.extension().is_some_and(|it| it == "gr");
        let stem = if has_ending { &path.with_extension("") } else { path };
        let numbered = |number| stem.with_added_extension(format!("{number:03}.gr"));
        Ok(Self((0..count).map(numbered).collect()))
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.0
    }

    /// Makes none if one is in the way.
    pub fn create(&self, overwrite: bool) -> Result<(), Error> {
        let existing = self.0.iter().find(|path| path.symlink_metadata().is_ok());
        existing
            .into_iter()
            .chain(&self.0)
            .try_for_each(|it| files::create(it, overwrite).map(drop))
    }

    /// An error names the file.
    pub fn append(&self, number: u16, bytes: &[u8]) -> io::Result<()> {
        let path = &self.0[usize::from(number)];
        let file = File::options().append(true).open(path);
        file.and_then(|mut file| file.write_all(bytes))
            .map_err(|error| io::Error::other(files::cannot_write(path, &error)))
    }
}
