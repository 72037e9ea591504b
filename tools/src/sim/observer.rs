//! What the engine tells of a run while it goes on.

use sparktop_model::sparks::Fate;

use super::graph::{BodyId, Fold, Picoseconds};
use super::outcome::ProcessorTotals;

/// A thread goes by the body that it began with.
#[derive(Clone, Copy, Debug)]
pub(super) enum SimEvent {
    Creates(BodyId),
    Runs(BodyId),
    Stops(BodyId, Stop),
    Wakes {
        body: BodyId,
        on: u32,
    },
    Migrates {
        body: BodyId,
        from: u32,
    },
    /// A spark enters the pool, or has this fate.
    Sparks(Option<Fate>),
    Folds(Fold),
    Converts {
        from: u32,
    },
    /// Only the processor's spark counters have changed.
    Counts,
    Fetches {
        body: BodyId,
        from: u32,
    },
    Replies {
        body: BodyId,
        from: u32,
    },
    Rises {
        halted_since: Picoseconds,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Yielded,
    Blocked,
    WaitsForSpark,
    Finished,
}

pub(super) trait Observer {
    fn sees(&mut self, now: Picoseconds, processor: u32, event: SimEvent, totals: &ProcessorTotals);
}

/// For when only the outcome is wanted.
impl Observer for () {
    #[inline]
    fn sees(&mut self, _: Picoseconds, _: u32, _: SimEvent, _: &ProcessorTotals) {}
}
