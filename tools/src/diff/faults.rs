//! The findings of both runs, kind by kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use sparktop_model::finding::{Finding, FindingKind};

use super::run::ComparedRun;

/// A kind of finding that at least one run has.
#[derive(Debug, Serialize)]
pub struct Fault {
    /// What is wrong.
    pub kind: FindingKind,
    /// In the first run.
    pub a: Option<Extent>,
    /// In the second.
    pub b: Option<Extent>,
}

/// How much of one kind of finding a run has.
#[derive(Debug, Serialize)]
pub struct Extent {
    /// How many there were.
    pub count: usize,
    /// The share of the run's time in which at least one held.
    pub share: f64,
    /// Where they were, as far as that is known.
    pub sites: BTreeSet<Arc<str>>,
    /// The one that lasted longest.
    pub longest: Finding,
}

impl Fault {
    /// Those of only one run come first, and then those whose share of time changed most.
    pub(super) fn all(a: &ComparedRun, b: &ComparedRun) -> Vec<Self> {
        let of = |&kind| Self { kind, a: Extent::of(a, kind), b: Extent::of(b, kind) };
        let faults = FindingKind::ALL.iter().map(of).filter(|it| it.a.is_some() || it.b.is_some());
        let mut faults = Vec::from_iter(faults);
        faults.sort_by(|one, other| other.size().total_cmp(&one.size()));
        faults
    }

    fn size(&self) -> f64 {
        match (&self.a, &self.b) {
            (Some(a), Some(b)) => (a.share - b.share).abs(),
            (a, b) => 1.0 + a.iter().chain(b).map(|it| it.share).sum::<f64>(),
        }
    }
}

impl Extent {
    fn of(run: &ComparedRun, kind: FindingKind) -> Option<Self> {
        let findings = run.findings.iter().filter(|it| it.kind == kind);
        let longest = findings.clone().max_by_key(|it| it.until_ns.saturating_sub(it.from_ns))?;
        // They come in the order of their beginnings, and may overlap.
        let (mut reached_ns, mut held_ns) = (run.from_ns, 0);
        for finding in findings.clone() {
            held_ns += finding.until_ns.saturating_sub(finding.from_ns.max(reached_ns));
            reached_ns = reached_ns.max(finding.until_ns);
        }
        let share = held_ns as f64 / run.wall_ns().max(1) as f64;
        let sites = findings.clone().filter_map(|it| it.site.clone()).collect();
        Some(Self { count: findings.count(), share, sites, longest: longest.clone() })
    }
}
