//! Folding a finding into the one that caused it.

use crate::finding::FindingKind::*;
use crate::finding::{Finding, FindingKind};

/// The kinds that follow from this finding, if they come at the same time.
fn consequences_of(cause: &Finding) -> &'static [FindingKind] {
    match cause.kind {
        Deadlock => &[Hog, Contention, Backlog, Serial],
        Contention => &[Hog, Backlog, Serial, SleepThrash],
        Hog if cause.stack.is_some() => &[Hog, Backlog, Serial],
        Spin => &[Serial, SleepThrash],
        GcBound if cause.stack.is_some() => &[Serial, SleepThrash],
        SparkOverflow | TinySparks => &[SparkWaste],
        SparkWaste => &[Serial],
        Stuck | Hog | PoolFull | Leak | GcBound | Backlog | CpuStarved | Serial | SleepThrash => {
            &[]
        }
    }
}

fn explains(cause: &Finding, effect: &Finding) -> bool {
    let shared_ns =
        cause.until_ns.min(effect.until_ns).checked_sub(cause.from_ns.max(effect.from_ns));
    let is_meanwhile = (cause.active && effect.active)
        || shared_ns.is_some_and(|ns| ns >= effect.until_ns.saturating_sub(effect.from_ns) / 2);
    let has_no_other_cause = match (cause.kind, effect.kind) {
        // The program's own timing of a hog is the better one.
        (Hog, Hog) if effect.stack.is_some() => {
            cause.site.is_some() && effect.site.is_none() && cause.blame == effect.blame
        }
        (_, Hog) => effect.stack.is_none(),
        _ => true,
    };
    // What counters show is of the whole program, and what stacks show is of one process.
    let is_within =
        cause.pid() == effect.pid() || (effect.pid().is_none() && effect.stack.is_none());
    consequences_of(cause).contains(&effect.kind) && is_within && is_meanwhile && has_no_other_cause
}

/// Leaves the causes, each with the kinds that were folded into it.
pub fn fold(findings: &mut Vec<Finding>) {
    let mut next = 0;
    while let Some(effect) = findings.get(next) {
        let Some(cause) = findings.iter().position(|it| explains(it, effect)) else {
            next += 1;
            continue;
        };
        let kinds = Vec::from_iter(effect.consequences.iter().copied().chain([effect.kind]));
        findings[cause].add_consequences(&kinds);
        findings.remove(next);
    }
}

/// Puts the most serious first. Those of one kind keep their order.
pub fn rank(findings: &mut [Finding]) {
    findings.sort_by_key(|it| it.kind);
}

impl Finding {
    pub(super) fn add_consequences(&mut self, kinds: &[FindingKind]) {
        self.consequences.extend(kinds.iter().filter(|&&it| it != self.kind));
        self.consequences.sort();
        self.consequences.dedup();
    }
}
