//! The rules. Each is a pure function that says whether one step shows its fault.

mod backlog;
mod blocking;
mod cpu;
mod sparks;
mod time;

pub(super) use self::blocking::may_be_slow;
use super::reading::Step;
use super::symptom::Symptom;
use crate::stats::finding::FindingKind::{self, *};

type Rule = fn(&Step) -> Option<Symptom>;

pub(super) const RULES: [(FindingKind, Rule); 8] = [
    (Hog, blocking::slow_polls),
    (Backlog, backlog::backlog),
    (Serial, time::serial),
    (SleepThrash, cpu::sleep_thrash),
    (SparkOverflow, sparks::overflow),
    (TinySparks, sparks::tiny),
    (CpuStarved, cpu::starved),
    (GcBound, time::gc_bound),
];

/// These judge a run as one step when it ends: a batch job may be over in a second, and a quiet
/// server may block only now and then.
pub(super) const OF_WHOLE_RUNS: [(FindingKind, Rule); 4] = [
    (Hog, blocking::slow_polls_of_a_run),
    (SparkOverflow, sparks::overflow),
    (TinySparks, sparks::tiny),
    (GcBound, time::gc_bound),
];
