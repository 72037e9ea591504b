//! Reading the `SPARKTOP_*` variables, and refusing bad settings.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::{env, io};

use sparktop_model::units::printable;

/// Why a cluster could not be built, or another runtime not be watched.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// A builder call or a `SPARKTOP_*` variable has a value that is not accepted.
    #[error("{name} must be {accepted}, not `{value}`")]
    #[non_exhaustive]
    Setting {
        /// The builder's method, or the variable.
        name: &'static str,
        /// What it was given.
        value: String,
        /// What it accepts.
        accepted: String,
    },
    /// The file for [`Builder::trace`](crate::Builder::trace) exists already, or cannot be made.
    #[error("cannot write the trace {}: {source}", path.display())]
    #[non_exhaustive]
    Trace {
        /// The file.
        path: std::path::PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The system refused a thread, or the descriptors that one needs.
    #[error("cannot start a thread for sparktop: {0}")]
    Thread(io::Error),
}

pub(crate) fn within<T>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T, BuildError>
where
    T: PartialOrd + Debug,
{
    if range.contains(&value) {
        return Ok(value);
    }
    let accepted = format!("from {:?} to {:?}", range.start(), range.end());
    Err(BuildError::Setting { name, value: format!("{value:?}"), accepted })
}

pub(crate) fn switch(
    called: Option<bool>,
    name: &'static str,
    default: bool,
) -> Result<bool, BuildError> {
    called.map_or_else(|| Ok(switch_variable(name)?.unwrap_or(default)), Ok)
}

fn switch_variable(name: &'static str) -> Result<Option<bool>, BuildError> {
    variable(name, "0 or 1 (or false, true, no, yes, off, on)", |text| {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        }
    })
}

/// An empty variable counts as unset, as shells and service files often leave them.
pub(crate) fn variable<T>(
    name: &'static str,
    accepted: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, BuildError> {
    let value = env::var_os(name).unwrap_or_default();
    let text = value.to_string_lossy();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let refusal =
        || BuildError::Setting { name, value: printable(&text), accepted: accepted.to_owned() };
    parse(text.trim()).map(Some).ok_or_else(refusal)
}

pub(crate) fn program_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    path.file_name().map_or("cluster".into(), |name| name.to_string_lossy().into_owned())
}
