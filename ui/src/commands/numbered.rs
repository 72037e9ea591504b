//! A file for each processor, of which only one is open at a time.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::files::{self, NewFile};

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
    pub fn create(self, overwrite: bool) -> Result<NumberedDrafts, Error> {
        let create = |path: PathBuf| Ok((NewFile::create(&path, overwrite)?.0, path));
        self.0.into_iter().map(create).collect::<Result<_, _>>().map(NumberedDrafts)
    }
}

pub struct NumberedDrafts(Vec<(NewFile, PathBuf)>);

impl NumberedDrafts {
    /// An error names the file.
    pub fn append(&self, number: u16, bytes: &[u8]) -> io::Result<()> {
        let (new, path) = &self.0[usize::from(number)];
        let file = File::options().append(true).open(new.draft().unwrap_or(path));
        file.and_then(|mut file| file.write_all(bytes))
            .map_err(|error| io::Error::other(files::cannot_write(path, &error)))
    }

    pub fn keep(self) -> Result<(), Error> {
        self.0.into_iter().try_for_each(|(new, path)| {
            new.keep().map_err(|error| files::cannot_write(&path, &error))
        })
    }
}
