//! Folding a finding into the one that caused it.

use crate::finding::FindingKind::*;
use crate::finding::{Finding, FindingKind};

/// The kinds that follow from this finding, if they come at the same time.
fn consequences_of(cause: &Finding) -> &'static [FindingKind] {
    match cause.kind {
        Deadlock => &[Hog, Contention, Backlog, Serial],
        Contention => &[Hog, Backlog, Serial, SleepThrash],
        Hog if cause.stack.is_some() => &[Hog, Backlog, Serial],
        Spin => &[Hog, Serial, SleepThrash],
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
        // A loop whose awaits are always ready never ends its poll.
        (Spin, Hog) => effect.entry().is_some() && cause.entry() == effect.entry(),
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
    /// The outermost of the program's own functions on its stack.
    fn entry(&self) -> Option<&str> {
        Some(&self.stack.as_ref()?.locations().iter().rfind(|it| it.own)?.function)
    }
    pub(super) fn add_consequences(&mut self, kinds: &[FindingKind]) {
        self.consequences.extend(kinds.iter().filter(|&&it| it != self.kind));
        self.consequences.sort();
        self.consequences.dedup();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::{Location, Stack};

    #[test]
    fn a_spin_explains_only_the_hog_of_its_own_loop() {
        let finding = |kind, function: &str| {
            let call = Location { function: function.into(), own: true, ..Location::default() };
            Finding { stack: Some(Stack::new([call])), ..Finding::new(kind, "".into()) }
        };
        let mut findings =
            vec![finding(Hog, "parse"), finding(Hog, "follow"), finding(Spin, "follow")];
        fold(&mut findings);
        let left =
            Vec::from_iter(findings.iter().map(|it| (it.kind, it.entry(), &*it.consequences)));
        assert_eq!(left, [(Hog, Some("parse"), &[][..]), (Spin, Some("follow"), &[Hog])]);
    }
}
