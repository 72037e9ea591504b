//! A hold that is a hog, and how that is put into words.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::finding::Measure;
use crate::findings::symptom::{Excess, Symptom};
use crate::findings::usage::Manner;
use crate::findings::{MS, advice};
use crate::frame::{Hold, Runtime};

pub(super) const LONG_POLL_NS: u64 = Hold::LONG_NS;
/// For a hold that may be a run of slow polls, or a wait for a CPU that the source cannot see.
pub(super) const DOUBTFUL_HOLD_NS: u64 = 600 * MS;
/// What must be left of a hold once the waits for a CPU are taken off.
pub(super) const LEAST_OWN_NS: u64 = 75 * MS;
/// A poll that has made no spark for so long has left its joins.
pub(super) const LONGEST_LEAF_NS: u64 = 5000 * MS;

/// What a hog held.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Held {
    Processor(u32),
    Thread(u32),
}

#[derive(Clone)]
pub(super) struct LongPoll {
    pub(super) ns: u64,
    pub(super) threshold_ns: u64,
    /// The times between which it lay. They are wider than it is if they were inferred.
    pub(super) bounds: (u64, u64),
    pub(super) site: Option<Arc<str>>,
    pub(super) manner: Manner,
    pub(super) held: Option<Held>,
    pub(super) has_ended: bool,
    /// If not, all that is known is that its worker told of no progress.
    pub(super) is_one_poll: bool,
}

impl LongPoll {
    pub(super) fn severity(&self) -> f64 {
        self.ns as f64 / self.threshold_ns as f64
    }

    /// `held` has all that were held together with it.
    pub(super) fn symptom(&self, held: &BTreeSet<Held>, runtime: &Runtime) -> Symptom {
        let threshold = self.threshold_ns as f64;
        let excess = Excess { value: self.ns as f64, threshold, unit: Measure::Nanoseconds };
        let manner = match self.manner {
            Manner::Computing => ", computing",
            Manner::Asleep => ", asleep",
            Manner::Unknown => "",
        };
        let symptom = if self.is_one_poll {
            let of = self.site.as_ref().map(|site| format!(" of {site:.200}")).unwrap_or_default();
            let (polls, length) = match held.len() {
                2.. => ("Polls", "up to "),
                _ => ("One poll", if self.has_ended { "" } else { "at least " }),
            };
            let held = names(held, "processor", "thread").unwrap_or("a processor".into());
            let fact = format!("{polls}{of} held {held} for {length}{{}}{manner}");
            excess.told(&fact, advice::hog(runtime, self.manner))
        } else {
            let held = names(held, "Worker", "Thread").unwrap_or("A worker".into());
            excess.told(&format!("{held} made no progress for {{}}{manner}"), advice::NO_PROGRESS)
        };
        symptom.at(self.site.clone())
    }
}

/// Such as "processors 0, 1 and 3".
fn names(held: &BTreeSet<Held>, processor: &str, thread: &str) -> Option<String> {
    const MOST_NAMED: usize = 8;

    let is_of_processors = matches!(held.first()?, Held::Processor(_));
    let noun = if is_of_processors { processor } else { thread };
    let id = |held: &Held| match held {
        Held::Thread(id) if is_of_processors => format!("thread {id}"),
        Held::Processor(id) | Held::Thread(id) => id.to_string(),
    };
    let mut ids = Vec::from_iter(held.iter().take(MOST_NAMED).map(id));
    ids.extend((held.len() > MOST_NAMED).then(|| format!("{} more", held.len() - MOST_NAMED)));
    Some(match ids.split_last()? {
        (only, []) => format!("{noun} {only}"),
        (last, others) => format!("{noun}s {} and {last}", others.join(", ")),
    })
}
