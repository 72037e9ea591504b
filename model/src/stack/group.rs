//! What frames carry of stacks: who is where now, and where the time has gone.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Location, Stack, WaitsOn};
use crate::lenient;
use crate::process_name::ProcessName;
use crate::words::words;

words! {
    /// What a thread is to a scheduler.
    Role {
        /// It polls Tokio's tasks.
        TokioWorker "tokio worker",
        /// It runs Rayon's jobs.
        RayonWorker "rayon worker",
        /// It is a processor or stand-in of a cluster.
        SparktopWorker "sparktop worker",
        /// It runs goroutines.
        GoWorker "go worker",
        /// It makes blocking calls for tasks.
        BlockingPool "blocking pool",
    }
}

impl Role {
    /// Whether other tasks depend on its not blocking.
    pub fn polls_tasks(self) -> bool {
        matches!(self, Self::TokioWorker | Self::SparktopWorker)
    }
}

/// Threads or tasks with one stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    /// How many.
    pub count: u64,
    /// Absent while they run, or are ready to.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "lenient::word")]
    pub waits_on: Option<WaitsOn>,
    /// The same in words, with what else is known of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Arc<str>>,
    /// The system call of the wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Arc<str>>,
    /// One thread's name, or the tasks' label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    /// Of threads.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "lenient::word")]
    pub role: Option<Role>,
    /// Of threads.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub tids: Vec<u32>,
    /// Their process, if that is a descendant of the one that is watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessName>,
    /// At least how long one of them has waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ns: Option<u64>,
    /// By how many a second they have grown of late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth: Option<f64>,
    /// Where goroutines were started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Location>,
    /// For tasks, the chain of awaits.
    pub stack: Stack,
}

impl Group {
    /// Keeps the first `most`. One more, without a stack, counts the rest for each kind of wait.
    pub fn keep_first(groups: &mut Vec<Self>, most: usize) {
        let mut rest = groups.split_off(most.min(groups.len()));
        rest.sort_by_key(|it| it.waits_on);
        groups.extend(rest.chunk_by(|one, other| one.waits_on == other.waits_on).map(|alike| {
            Self {
                count: alike.iter().map(|it| it.count).fold(0, u64::saturating_add),
                waits_on: alike[0].waits_on,
                detail: Some("in other places".into()),
                ..Self::default()
            }
        }));
    }
}

/// The threads' time by stack, since they were first read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Whether those are left out that have not changed since the source's frame before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// In the order of their stacks' ids.
    #[serde(deserialize_with = "lenient::list")]
    pub entries: Vec<ProfileEntry>,
}

/// Estimates, from samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileEntry {
    /// On a CPU.
    pub cpu_ns: u64,
    /// Blocked.
    pub wait_ns: u64,
    /// Libraries' calls have no lines, and their inlined ones are left out.
    pub stack: Stack,
}

/// How well stacks could be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// Those that reached their thread's first function.
    pub whole: u64,
    /// Those that did not.
    pub cut: u64,
    /// Stacks and lists that changed while they were read, and were dropped.
    pub torn: u64,
    /// How old the list of tasks is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks_age_ns: Option<u64>,
    /// The CPU time that reading it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks_cost_ns: Option<u64>,
    /// What could not be seen, and the remedy, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "lenient::list")]
    pub unseen: Vec<String>,
}

impl Profile {
    /// What was added since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let rise = |now: &ProfileEntry| {
            let (cpu_ns, wait_ns) =
                earlier.find(&now.stack).map_or((0, 0), |it| (it.cpu_ns, it.wait_ns));
            let (cpu_ns, wait_ns) =
                (now.cpu_ns.saturating_sub(cpu_ns), now.wait_ns.saturating_sub(wait_ns));
            (cpu_ns > 0 || wait_ns > 0).then(|| ProfileEntry {
                cpu_ns,
                wait_ns,
                stack: now.stack.clone(),
            })
        };
        Self { partial: false, entries: self.entries.iter().filter_map(rise).collect() }
    }

    pub(crate) fn find(&self, stack: &Stack) -> Option<&ProfileEntry> {
        self.entries.get(self.entries.binary_search_by_key(&stack.id(), |it| it.stack.id()).ok()?)
    }
}
