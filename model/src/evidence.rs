//! What a diagnosis tells the frames of its process. Times are those of the monotonic clock.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::frame::{Doing, State};
use crate::inspection::Readings;
use crate::stack::{Coverage, Group, Location, Profile, Role, Stack};

/// All that stacks have shown so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The active ones, and the latest that have ended.
    pub findings: Vec<Finding>,
    /// The latest long stretches of work, which explain a hog that the program has timed itself.
    pub held: Vec<HeldWorker>,
    /// Where most of the CPU has gone of late, if that is one function.
    pub hottest: Option<Stack>,
    /// Whether its threads sleep and wake for their peers' sake, which is no waste.
    pub serves_sockets: bool,
    /// The most telling first.
    pub threads: Option<Vec<Group>>,
    /// The same.
    pub tasks: Option<Vec<Group>>,
    /// The threads that belong to a scheduler.
    pub workers: Vec<WorkerRow>,
    /// The busy time of all that there have been.
    pub busy_ns: Option<u64>,
    /// The runtime's own counters.
    pub readings: Readings,
    /// Where the time has gone.
    pub profile: Option<Arc<Profile>>,
    /// What could not be seen.
    pub coverage: Coverage,
    /// The text of the lines that may be blamed.
    #[serde(skip)]
    pub source_texts: Vec<(Location, Arc<str>)>,
}

/// A worker that stayed in one task's code.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub struct HeldWorker {
    pub tid: u32,
    pub from_ns: u64,
    pub until_ns: u64,
    /// Where it spent most of that time.
    pub stack: Stack,
    pub waits_for_lock: bool,
}

/// What a thread's row gains, under the names that it has there.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "a row of a frame has their meanings")]
pub struct WorkerRow {
    pub tid: u32,
    pub role: Role,
    pub state: State,
    pub doing: Option<Doing>,
    pub held_ns: Option<u64>,
    pub site: Option<Arc<str>>,
    pub busy_ns: u64,
}

impl Evidence {
    /// Of a process of which nothing is known but why.
    pub fn unseen(why: String) -> Self {
        Self { coverage: Coverage { unseen: vec![why], ..Coverage::default() }, ..Self::default() }
    }

    /// How many threads its groups have.
    pub fn thread_count(&self) -> u64 {
        self.threads.iter().flatten().map(|it| it.count).sum()
    }

    /// Leaves what is worth storing with every frame for days.
    pub fn shorten_for_history(&mut self) {
        const MOST_GROUPS: usize = 24;
        self.profile = None;
        for groups in self.threads.iter_mut().chain(&mut self.tasks) {
            Group::keep_first(groups, MOST_GROUPS);
        }
        let others = self.findings.iter_mut().flat_map(|it| &mut it.others);
        for group in self.threads.iter_mut().chain(&mut self.tasks).flatten().chain(others) {
            group.tids.truncate(MOST_GROUPS);
            group.stack = Stack::new(group.stack.gist().0.into_iter().cloned());
        }
    }

    /// Has `read` give the text of each line that a finding blames, or may come to.
    pub fn add_source_texts(&mut self, mut read: impl FnMut(&Location) -> Option<Arc<str>>) {
        for finding in &mut self.findings {
            finding.source_text = finding.blame.as_ref().and_then(&mut read);
        }
        let suspects =
            self.held.iter().map(|it| &it.stack).chain(&self.hottest).filter_map(Stack::own);
        self.source_texts = suspects.filter_map(|it| Some((it.clone(), read(it)?))).collect();
    }

    pub(crate) fn source_text(&self, of: Option<&Location>) -> Option<Arc<str>> {
        self.source_texts.iter().find(|(known, _)| Some(known) == of).map(|it| Arc::clone(&it.1))
    }
}
