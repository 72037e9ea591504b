//! Why the program ends badly, and with which status.

use std::io;
use std::process::ExitCode;

use sparktop::BuildError;
use sparktop_model::units::printable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name or value that is not accepted. The text says what is.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// A program that we started has failed, and its status is ours.
    #[error("the program {ending}")]
    Program { status: u8, ending: String, by_ctrl_c: bool },
    /// There were findings of these kinds, which `--fail-on` names.
    #[error("found {0}")]
    Found(String),
}

impl Error {
    /// For `map_err`: the system refused what `doing` describes.
    pub fn cannot(doing: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Failed(format!("cannot {doing}: {error}"))
    }

    /// The message on one line, whatever the values in it hold.
    pub fn line(&self) -> String {
        format!("sparktop: {}", printable(&self.to_string()))
    }

    pub fn status(&self) -> ExitCode {
        match self {
            Self::Failed(_) => ExitCode::from(1),
            Self::Usage(_) => ExitCode::from(2),
            Self::Found(_) => ExitCode::from(3),
            Self::Program { status, .. } => ExitCode::from(*status),
        }
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Setting { .. } => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
