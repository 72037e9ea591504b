//! Creating the files that the user names, with errors that name them too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::cli::Options;
use crate::error::Error;

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn wants_compression(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("zst"))
}

pub fn is_stdout_a_file() -> bool {
    use rustix::fs::{FileType, fstat};

    fstat(io::stdout()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file())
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

/// The file of `--trace`, once nothing is in its way. Whoever traces creates it, perhaps in another
/// working folder.
pub fn clear_for_trace(options: &Options) -> Result<Option<PathBuf>, Error> {
    let Some(path) = &options.trace else { return Ok(None) };
    if is_standard_stream(path) {
        return Err(Error::Usage("--trace needs a file".to_owned()));
    }
    // A pipe or a device is written to as it is, and a pattern names no file yet.
    if !path.to_string_lossy().contains('%')
        && !path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    {
        create(path, options.overwrite)?;
        std::fs::remove_file(path).map_err(|error| cannot_write(path, &error))?;
    }
    std::path::absolute(path).map(Some).map_err(|error| cannot_write(path, &error))
}

pub fn cannot_write(path: &Path, why: &dyn Display) -> Error {
    Error::Failed(format!("cannot write {}: {why}", path.display()))
}
