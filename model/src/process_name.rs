//! Which process a row, a stack or a finding is of.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::units::printable;

/// One process of a program that has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessName {
    /// Its id.
    pub pid: u32,
    /// As the kernel has it.
    pub name: Arc<str>,
}

impl fmt::Display for ProcessName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", printable(&self.name), self.pid)
    }
}

impl ProcessName {
    /// A few words for the processes of some threads, safe to print.
    pub fn of_all<'a>(processes: impl IntoIterator<Item = &'a Self>) -> String {
        let all = std::collections::BTreeSet::from_iter(processes);
        match all.first() {
            None => String::new(),
            Some(only) if all.len() == 1 => only.to_string(),
            Some(first) if all.iter().all(|it| it.name == first.name) => {
                format!("{} × {}", all.len(), printable(&first.name))
            }
            Some(_) => format!("{} processes", all.len()),
        }
    }
}
