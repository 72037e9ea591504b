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

/// These also judge a run as one step when it ends, since a batch job may be over in a second.
pub(super) const OF_WHOLE_RUNS: [FindingKind; 3] = [SparkOverflow, TinySparks, GcBound];
