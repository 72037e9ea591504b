//! One row of a frame: a scheduler's processor, or a process's thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::process_name::ProcessName;
use crate::stack::Role;
use crate::values::{Counters, Gauges};
use crate::words::words;

/// The fields of a [`ProcessorFrame`](super::ProcessorFrame).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessorData {
    /// Its number within the source.
    pub id: u32,
    /// The kernel's id for its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
    /// That thread's name, where the rows are a process's threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    /// That thread's process, once the program has had more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessName>,
    /// What that thread's stacks show it to be.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::lenient::word")]
    pub role: Option<Role>,
    /// What the scheduler says of it.
    #[serde(deserialize_with = "crate::lenient::word_or_default")]
    pub state: State,
    /// The kind of work in progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::lenient::word")]
    pub doing: Option<Doing>,
    /// At least how long that one piece of work has held it, once that is a whole slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_ns: Option<u64>,
    /// The label or spawn site of that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Arc<str>>,
    /// What the kernel says of its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "crate::lenient::word")]
    pub os_state: Option<OsState>,
    /// Its own counters.
    pub counters: Counters,
    /// Its own levels.
    pub gauges: Gauges,
    /// Successful helps, steals, searches and spark thefts, by victim. Zeros are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stolen_from: Option<BTreeMap<u32, u64>>,
    /// Those of them that were of sparks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparks_stolen_from: Option<BTreeMap<u32, u64>>,
}

impl ProcessorData {
    /// How long a task has held it. A spark, an `install` or a wait in a `join` is meant to run to
    /// its end, so their holds do not count.
    pub fn held_by_task_ns(&self) -> Option<u64> {
        self.held_ns.filter(|_| matches!(self.doing, None | Some(Doing::Task)))
    }

    /// The words before the length of its hold, and before the site. Without `doing`, nothing
    /// proves that the hold is one piece of work.
    pub fn hold_words(&self) -> (&'static str, &'static str) {
        if self.doing.is_some() { ("held", "by") } else { ("no progress for", "at") }
    }
}

words! {
    /// What a processor is doing, in the scheduler's view.
    #[derive(Default)]
    State {
        /// Running work.
        Running "running",
        /// Looking for work.
        Searching "searching",
        /// Asleep with nothing to do.
        Halted "halted",
        /// Collecting garbage.
        Gc "gc",
        /// The source cannot tell, or the processor has ended.
        #[default]
        Unknown "unknown",
    }
}

words! {
    /// The kind of work that a processor has in hand.
    Doing {
        /// A poll of a task.
        Task "task",
        /// A spark from a pool.
        Spark "spark",
        /// The closure of an `install`.
        Install "install",
        /// One of those, which is waiting for a stolen half or a thunk.
        Wait "wait",
    }
}

words! {
    /// What a thread is doing, in the kernel's view.
    OsState {
        /// On a CPU, or waiting for one.
        Running "running",
        /// Waiting for an event.
        Sleeping "sleeping",
        /// In a wait that signals cannot end, most often for a disk.
        Blocked "blocked",
        /// Stopped by a signal or a debugger.
        Stopped "stopped",
        /// Ended.
        Ended "ended",
    }
}

impl OsState {
    /// By the letter that Linux has for it.
    pub fn of_letter(letter: char) -> Option<Self> {
        match letter {
            'R' => Some(Self::Running),
            'S' | 'I' => Some(Self::Sleeping),
            'D' => Some(Self::Blocked),
            'T' | 't' => Some(Self::Stopped),
            'Z' | 'X' => Some(Self::Ended),
            _ => None,
        }
    }
}
