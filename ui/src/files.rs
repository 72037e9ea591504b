//! Opening the files that the user names, with errors that name them too.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sparktop::tools::eventlog::{EventLog, EventLogError};
use sparktop::tools::recording::{Period, Reader, RecordingError, Zone};
use sparktop::tools::store::{History, HistoryError};
use sparktop::tools::units::printable;

use crate::cli::{Options, Recording};
use crate::console::progress;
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

/// Where the frames of `replay`, `report`, `diff` and `export` come from.
#[derive(Clone)]
pub struct Input {
    /// A recording, `-`, or a store.
    pub path: PathBuf,
    is_store: bool,
    source: Option<String>,
    period: Period,
}

impl Input {
    /// A word is a file if there is one of that name, else a program in the store.
    pub fn named(Recording { file, source, store, when }: Recording) -> Result<Self, Error> {
        let input = |path, is_store, source| Self { path, is_store, source, period: when.period() };
        let program = |word: PathBuf| Some(word.to_string_lossy().into_owned());
        Ok(match (file, store) {
            (None, store) => input(store.unwrap_or_else(History::default_dir), true, source),
            (Some(word), Some(store)) if source.is_none() => input(store, true, program(word)),
            (Some(_), Some(_)) => {
                return Err(Error::Usage("with --store, name the program only once".to_owned()));
            }
            (Some(file), None) if is_standard_stream(&file) => input(file, false, source),
            // A program often has a file or a folder of its own name beside it.
            (Some(word), None) if source.is_none() && is_stored(&word) && !holds_frames(&word) => {
                input(History::default_dir(), true, program(word))
            }
            (Some(path), None) => input(path.clone(), path.is_dir(), source),
        })
    }

    pub fn file(path: PathBuf) -> Self {
        Self { path, is_store: false, source: None, period: Period::new(None, None) }
    }

    /// To write there would destroy what is being read.
    pub fn refuse_as_output(&self, output: &Path) -> Result<(), Error> {
        let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
        match identity(output).is_some_and(|output| identity(&self.path) == Some(output)) {
            true => Err(self.failure("it is the output too")),
            false => Ok(()),
        }
    }

    /// This waits for the first bytes of a pipe.
    pub fn open(&self) -> Result<Reader, Error> {
        let source = self.source.clone();
        self.announce(|| None);
        let reader = if self.is_store {
            return Ok(History::open(&self.path)?.read(source.as_deref(), &self.period)?);
        } else if is_standard_stream(&self.path) {
            Reader::new(io::stdin(), source)
        } else {
            match self.open_file() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let stored = why_not_stored(&self.path);
                    return Err(self.failure(format!("cannot read it: {error}{stored}")));
                }
                file => file.map_err(Into::into).and_then(|file| Reader::of_file(file, source)),
            }
        };
        let reader = reader.map_err(|error| self.refusal(error))?;
        reader.eventlog().inspect(|log| self.follow(log));
        Ok(reader.during(self.period.clone()))
    }

    /// A copy of the descriptor shares its position, which tells how much has been read.
    fn open_file(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        let length = file.metadata().ok().filter(|it| it.is_file()).map_or(0, |it| it.len());
        if let (1.., Ok(copy)) = (length, file.try_clone()) {
            self.announce(move || Some((&copy).stream_position().ok()? as f64 / length as f64));
        }
        Ok(file)
    }

    fn announce(&self, share_done: impl Fn() -> Option<f64> + Send + 'static) {
        progress::begin(&format!("reading {}", self.name()), share_done);
    }

    /// Opening a log has read it once, and its events take another pass.
    fn follow(&self, log: &EventLog) {
        let log = log.again();
        let doing = format!("going through the events of {}", self.name());
        progress::begin(&doing, move || Some(log.share_read()));
    }

    /// `None` for anything else. It uses up a pipe, so a command that wants the frames too asks
    /// its [`Reader`] instead.
    pub fn eventlog(&self) -> Result<Option<EventLog>, Error> {
        self.announce(|| None);
        let log = if self.is_store {
            return Ok(None);
        } else if is_standard_stream(&self.path) {
            EventLog::of_stream(io::stdin())
        } else {
            self.open_file().map_err(Into::into).and_then(EventLog::open)
        };
        match log {
            Err(EventLogError::Foreign) => Ok(None),
            log => {
                log.inspect(|log| self.follow(log)).map(Some).map_err(|error| self.failure(error))
            }
        }
    }

    /// The zone in which to give the time of day, if that is of interest.
    pub fn zone(&self) -> Option<&Zone> {
        (self.is_store || self.period.is_bounded()).then(|| self.period.zone())
    }

    pub fn refusal(&self, error: RecordingError) -> Error {
        match error {
            RecordingError::Backwards(_) => Error::Usage(error.to_string()),
            _ => self.failure(error),
        }
    }

    pub fn failure(&self, why: impl Display) -> Error {
        Error::Failed(self.about(why))
    }

    /// A line for stderr.
    pub fn warning(&self, note: impl Display) -> String {
        format!("sparktop: {}", printable(&self.about(note)))
    }

    fn about(&self, text: impl Display) -> String {
        format!("{}: {text}", self.name())
    }

    fn name(&self) -> impl Display {
        if is_standard_stream(&self.path) { Path::new("stdin") } else { &self.path }.display()
    }
}

/// A pipe or a device is taken at its word, since a look would use up its frames.
fn holds_frames(path: &Path) -> bool {
    match path.metadata() {
        Ok(facts) if facts.is_dir() => History::open(path).is_ok(),
        Ok(facts) if facts.is_file() => File::open(path).is_ok_and(|file| {
            Reader::of_file(file, None).and_then(|mut reader| reader.next_frame()).is_ok()
        }),
        other => other.is_ok(),
    }
}

fn is_stored(word: &Path) -> bool {
    let history = History::open(&History::default_dir());
    history.is_ok_and(|history| history.has(&word.to_string_lossy()))
}

/// The rest of an error about a missing file, for a user who has a store and may have meant that.
fn why_not_stored(word: &Path) -> String {
    let (dir, always) = (History::default_dir(), Period::new(None, None));
    let read = || History::open(&dir)?.read(Some(&word.to_string_lossy()), &always);
    let why = dir.exists().then(read).and_then(Result::err);
    why.map(|why| format!("; nor is it a stored program: {why}")).unwrap_or_default()
}

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Range(RecordingError::Backwards(_)) => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
