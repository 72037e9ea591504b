//! What a traced program did, apart from where and when: its work, and what had to wait for what.

mod outsider;
mod read;

use std::sync::Arc;

pub use self::read::GraphError;

pub(super) type BodyId = u32;
pub(super) type SignalId = u32;
pub(super) type SiteNumber = u32;

/// Simulated time. A join costs a few nanoseconds, so whole ones would be too coarse.
pub(super) type Picoseconds = u64;

pub(super) fn picoseconds(ns: impl Into<u64>) -> Picoseconds {
    ns.into().saturating_mul(1000)
}

/// The graph of a traced run.
#[derive(Debug, Default)]
pub struct Graph {
    pub(super) steps: Vec<BodyStep>,
    pub(super) bodies: Vec<Body>,
    pub(super) folds: Vec<Fold>,
    pub(super) signals: u32,
    /// The bodies that nothing starts. They begin at time 0.
    pub(super) roots: Vec<BodyId>,
    pub(super) sites: Vec<Arc<str>>,
    /// The cluster's name.
    pub name: String,
    /// What a join that nobody steals cost where it was traced.
    pub(super) join_cost: Picoseconds,
}

/// A piece of the program that runs in order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Body {
    pub(super) kind: BodyKind,
    pub(super) site: SiteNumber,
    pub(super) first: u32,
    pub(super) end: u32,
    /// Its work, with that of the joins in it.
    pub(super) size_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BodyKind {
    Task,
    Install,
    /// The second half of a join.
    Half,
    Thunk,
    /// The outside thread that hands the cluster work and waits for it.
    Main,
    /// Any other outside thread. It has no work, only times.
    Source,
}

/// Some work, and then an operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct BodyStep {
    pub(super) work_ns: u32,
    pub(super) site: SiteNumber,
    pub(super) then: Op,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Nothing,
    /// Offers a half or a thunk to whoever is idle.
    Spark(BodyId),
    /// Runs a half or a thunk here if nobody has begun to, and otherwise waits for it.
    Need(BodyId),
    /// An index of `folds`.
    Folded(u32),
    Spawn(BodyId),
    Await(BodyId),
    Signal(SignalId),
    Wait(SignalId),
    Yield,
    /// Waits for so many microseconds, without a processor.
    Delay(u32),
    /// The same, until so many microseconds after the start.
    Until(u32),
}

/// A run of tiny joins.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fold {
    pub(super) site: SiteNumber,
    pub(super) joins: u32,
    pub(super) work_ns: u32,
    pub(super) span_ns: u32,
}

impl Graph {
    /// The time that one processor would need if nothing cost anything.
    pub fn work_ns(&self) -> u64 {
        let folded = self.folds.iter().map(|fold| u64::from(fold.work_ns));
        self.steps.iter().map(|step| u64::from(step.work_ns)).chain(folded).sum()
    }

    /// Adds a body with no steps yet.
    pub(super) fn add_body(&mut self, kind: BodyKind, site: SiteNumber) -> BodyId {
        self.bodies.push(Body { kind, site, first: 0, end: 0, size_ns: 0 });
        self.bodies.len() as BodyId - 1
    }

    /// The halves that the steps need must have been filled before.
    pub(super) fn fill(&mut self, body: BodyId, steps: &[BodyStep]) {
        let nested = |step: &BodyStep| match step.then {
            Op::Need(half) if self.body(half).kind == BodyKind::Half => self.body(half).size_ns,
            Op::Folded(fold) => self.folds[fold as usize].work_ns.into(),
            _ => 0,
        };
        let size_ns = steps.iter().map(|step| u64::from(step.work_ns) + nested(step)).sum();
        let first = self.steps.len() as u32;
        self.steps.extend_from_slice(steps);
        let body = &mut self.bodies[body as usize];
        *body = Body { first, end: self.steps.len() as u32, size_ns, ..*body };
    }

    pub(super) fn body(&self, body: BodyId) -> &Body {
        &self.bodies[body as usize]
    }

    pub(super) fn add_signal(&mut self) -> SignalId {
        self.signals += 1;
        self.signals - 1
    }

    /// A thunk that was evaluated though nobody needed it is work all the same, so its spark must
    /// not be dropped. It becomes a spawn.
    pub(super) fn insist_on_speculation(&mut self) {
        let mut is_certain = vec![false; self.bodies.len()];
        for step in &self.steps {
            if let Op::Need(body) = step.then {
                is_certain[body as usize] = true;
            }
        }
        for step in &mut self.steps {
            if let Op::Spark(body) = step.then
                && !is_certain[body as usize]
                && self.bodies[body as usize].first < self.bodies[body as usize].end
            {
                step.then = Op::Spawn(body);
                self.bodies[body as usize].kind = BodyKind::Task;
            }
        }
    }
}

/// Appends work of any length, and then `then`.
pub(super) fn push_step(steps: &mut Vec<BodyStep>, mut work_ns: u64, site: SiteNumber, then: Op) {
    while work_ns > u32::MAX.into() {
        steps.push(BodyStep { work_ns: u32::MAX, site, then: Op::Nothing });
        work_ns -= u64::from(u32::MAX);
    }
    if work_ns > 0 || then != Op::Nothing {
        steps.push(BodyStep { work_ns: work_ns as u32, site, then });
    }
}
