//! Opening the files that the user names, with errors that name them too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use sparktop::tools::recording::Reader;
use sparktop::tools::units::printable;

use crate::cli::Recording;
use crate::error::Error;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn create(path: &Path, overwrite: bool) -> Result<File, Error> {
    let file = if overwrite { File::create(path) } else { File::create_new(path) };
    file.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            Error::Failed(format!("{} exists; add --overwrite to replace it", path.display()))
        }
        _ => cannot_write(path, &error),
    })
}

pub fn cannot_write(path: &Path, why: &dyn Display) -> Error {
    Error::Failed(format!("cannot write {}: {why}", path.display()))
}

impl Recording {
    /// This waits for the first bytes of a pipe.
    pub fn open(&self) -> Result<Reader, Error> {
        let source = self.source.clone();
        let reader = if is_standard_stream(&self.file) {
            Reader::new(io::stdin(), source)
        } else {
            File::open(&self.file).map_err(Into::into).and_then(|file| Reader::new(file, source))
        };
        reader.map_err(|error| self.failure(error))
    }

    pub fn failure(&self, why: impl Display) -> Error {
        Error::Failed(self.about(why))
    }

    /// A line for stderr.
    pub fn warning(&self, note: impl Display) -> String {
        format!("sparktop: {}", printable(&self.about(note)))
    }

    fn about(&self, text: impl Display) -> String {
        let name = if is_standard_stream(&self.file) { Path::new("stdin") } else { &self.file };
        format!("{}: {text}", name.display())
    }
}
