//! What the user names to be read: a file, stdin, or a program in the daemon's store.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sparktop::Frame;
use sparktop_model::units::printable;
use sparktop_tools::daemon::store::{History, HistoryError};
use sparktop_tools::sources::eventlog::{EventLog, EventLogError};
use sparktop_tools::sources::recording::{Period, Reader, RecordingError, Zone};

use crate::cli::Recording;
use crate::console::progress;
use crate::error::Error;
use crate::files::is_standard_stream;

/// Where the frames of `replay`, `report`, `diff` and `export` come from.
#[derive(Clone)]
pub struct Input {
    /// A recording, `-`, or a store.
    path: PathBuf,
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
            (Some(word), None) => {
                let dir = History::default_dir();
                let store = source.is_none().then(|| History::open(&dir).ok()).flatten();
                // A program often has a file or a folder of its own name beside it.
                let is_stored = store.as_ref().is_some_and(|it| it.has(&word.to_string_lossy()));
                match word.metadata() {
                    _ if is_stored && !holds_frames(&word) => input(dir, true, program(word)),
                    Ok(facts) => input(word, facts.is_dir(), source),
                    Err(error) => return Err(Self::file(word).missing(error, store)),
                }
            }
        })
    }

    pub fn file(path: PathBuf) -> Self {
        Self { path, is_store: false, source: None, period: Period::new(None, None) }
    }

    /// A user who has a store may have meant one of its programs.
    fn missing(&self, error: io::Error, store: Option<History>) -> Error {
        let programs = store.and_then(|it| it.programs().ok()).filter(|it| !it.is_empty());
        match programs.filter(|_| error.kind() == ErrorKind::NotFound) {
            Some(all) => self.failure(format!("no such file or program; the history has {all}")),
            None => self.refusal(error.into()),
        }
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
            self.open_file().map_err(Into::into).and_then(|file| Reader::of_file(file, source))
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

    pub fn date_findings(&self, frame: &mut Frame) {
        self.period.zone().date_findings(frame);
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

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Range(RecordingError::Backwards(_)) => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
