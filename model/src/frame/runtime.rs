//! The kinds of scheduler that frames come from.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of scheduler. Match on it without a wildcard, so that a new kind does not compile until
/// each place has been thought about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Runtime {
    /// Our own.
    Sparktop,
    /// Tokio.
    Tokio,
    /// GHC's.
    Ghc,
    /// Go's.
    Go,
    /// The kernel's, whose rows are a process's threads.
    Os,
    /// One of a later release or another program, by its name.
    Unknown(String),
}

impl Runtime {
    /// Its name in frames.
    pub fn name(&self) -> &str {
        match self {
            Self::Sparktop => "sparktop",
            Self::Tokio => "tokio",
            Self::Ghc => "ghc",
            Self::Go => "go",
            Self::Os => "os",
            Self::Unknown(name) => name,
        }
    }
}

impl From<String> for Runtime {
    fn from(name: String) -> Self {
        let known = [Self::Sparktop, Self::Tokio, Self::Ghc, Self::Go, Self::Os];
        known.into_iter().find(|it| it.name() == name).unwrap_or(Self::Unknown(name))
    }
}

impl From<Runtime> for String {
    fn from(runtime: Runtime) -> Self {
        runtime.name().to_owned()
    }
}

impl Default for Runtime {
    fn default() -> Self {
        Self::Unknown(String::new())
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
