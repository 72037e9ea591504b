//! The rules. Each is a pure function that says whether one step shows its fault.

mod backlog;
mod blocking;
mod cpu;
mod sparks;
mod time;

use super::reading::Step;
use super::symptom::Symptom;
use crate::finding::FindingKind;
use crate::finding::FindingKind::*;

type Rule = fn(&Step) -> Option<Symptom>;

/// How one kind of fault is found.
pub(super) struct Rules {
    pub(super) of_step: Rule,
    /// This judges a run as one step when it ends: a batch job may be over in a second, and a quiet
    /// server may block only now and then.
    pub(super) of_run: Option<Rule>,
}

pub(super) fn rules_for(kind: FindingKind) -> Rules {
    let (of_step, of_run): (Rule, Option<Rule>) = match kind {
        // Only stacks show these.
        Deadlock | Stuck | PoolFull | Spin | Contention | Leak => (|_| None, None),
        SparkWaste => (sparks::waste, Some(sparks::waste)),
        Hog => (blocking::slow_polls, Some(blocking::slow_polls_of_a_run)),
        Backlog => (backlog::backlog, None),
        Serial => (time::serial, None),
        SleepThrash => (cpu::sleep_thrash, None),
        SparkOverflow => (sparks::overflow, Some(sparks::overflow)),
        TinySparks => (sparks::tiny, Some(sparks::tiny)),
        CpuStarved => (cpu::starved, None),
        GcBound => (time::gc_bound, Some(time::gc_bound)),
    };
    Rules { of_step, of_run }
}
