//! Creating the files that the user names, with errors that name them too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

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

/// A file for its owner only. Until it is [kept](Self::keep), whatever was at its path is untouched,
/// and dropping this leaves no trace.
pub struct NewFile {
    /// Where it is meanwhile. `None` for a device or a pipe, which is written to as it is.
    draft: Option<TempPath>,
    /// The file that it is to replace.
    replaces: Option<PathBuf>,
}

impl NewFile {
    pub fn create(path: &Path, overwrite: bool) -> Result<(Self, File), Error> {
        let create = || match path.metadata() {
            Ok(old) if overwrite && old.is_file() => {
                // One that may not be written to may not be replaced.
                File::options().write(true).open(path)?;
                let real = path.canonicalize()?;
                let beside = real.parent().unwrap_or(&real);
                let (file, draft) =
                    NamedTempFile::with_prefix_in(".sparktop-", beside)?.into_parts();
                Ok((Self { draft: Some(draft), replaces: Some(real) }, file))
            }
            Ok(_) if overwrite => {
                Ok((Self { draft: None, replaces: None }, File::options().write(true).open(path)?))
            }
            _ => {
                let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
                io::Result::Ok((
                    Self { draft: Some(TempPath::try_from_path(path)?), replaces: None },
                    file,
                ))
            }
        };
        create().map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if !overwrite => {
                Error::Failed(format!("{} exists; add --overwrite to replace it", path.display()))
            }
            _ => cannot_write(path, &error),
        })
    }

    /// Where to write to it, if that is not its path.
    pub fn draft(&self) -> Option<&Path> {
        self.draft.as_deref()
    }

    /// For once there is something in it. It may still be written to.
    pub fn keep(self) -> io::Result<()> {
        match (self.draft, self.replaces) {
            (Some(draft), Some(old)) => Ok(draft.persist(old)?),
            (Some(draft), None) => Ok(draft.keep().map(drop)?),
            (None, _) => Ok(()),
        }
    }
}

/// The file of `--trace`. Whoever traces creates it, perhaps in another working folder.
pub struct TraceFile {
    /// Absolute, with nothing there yet.
    pub path: PathBuf,
    /// If it is to replace another.
    draft: Option<NewFile>,
}

impl TraceFile {
    pub fn of(options: &Options) -> Result<Option<Self>, Error> {
        let Some(named) = &options.trace else { return Ok(None) };
        if is_standard_stream(named) {
            return Err(Error::Usage("--trace needs a file".to_owned()));
        }
        // A pipe or a device is written to as it is, and a pattern names no file yet.
        let is_file = !named.to_string_lossy().contains('%')
            && !named.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let new = is_file.then(|| NewFile::create(named, options.overwrite)).transpose()?;
        let draft = new.map(|(new, _)| new).filter(|it| it.replaces.is_some());
        let path = match draft.as_ref().and_then(NewFile::draft) {
            Some(draft) => std::fs::remove_file(draft).map(|()| draft.to_owned()),
            None => std::path::absolute(named),
        };
        Ok(Some(Self { path: path.map_err(|error| cannot_write(named, &error))?, draft }))
    }

    /// Puts it in its place, or says what is wrong.
    pub fn finish(self) -> Option<String> {
        let is_empty = |it: std::fs::Metadata| it.is_file() && it.len() == 0;
        if self.path.metadata().map_or(!self.path.to_string_lossy().contains('%'), is_empty) {
            return Some("the program wrote no trace; its runtime has no events".to_owned());
        }
        self.draft?.keep().err().map(|error| format!("cannot put the trace in place: {error}"))
    }
}

pub fn cannot_write(path: &Path, why: &dyn Display) -> Error {
    Error::Failed(format!("cannot write {}: {why}", path.display()))
}
