//! A profile as a tree of calls, which a flame graph draws.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Location, Profile, ProfileEntry};

/// Which of the threads' time counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeKind {
    /// On a CPU.
    Cpu,
    /// Blocked.
    Wait,
    /// All of it.
    #[default]
    Both,
}

/// A function, as reached by one chain of callers.
#[derive(Clone, Debug, Default)]
pub struct CallTree {
    /// On a CPU, with that of its callees.
    pub cpu_ns: u64,
    /// The same, blocked.
    pub wait_ns: u64,
    /// Its place in the stack that has the most time, and that time.
    pub hottest: Option<(Location, u64)>,
    /// By function.
    pub callees: BTreeMap<Arc<str>, CallTree>,
}

impl CallTree {
    /// If `folded`, a stack with the program's own calls keeps of libraries' calls only those that
    /// it made itself, and the innermost.
    pub fn of(profile: &Profile, kind: TimeKind, folded: bool) -> Self {
        let mut root = Self::default();
        for ProfileEntry { cpu_ns, wait_ns, stack } in &profile.entries {
            let cpu_ns = if kind == TimeKind::Wait { 0 } else { *cpu_ns };
            let wait_ns = if kind == TimeKind::Cpu { 0 } else { *wait_ns };
            let (all, ns) = (stack.locations(), cpu_ns.saturating_add(wait_ns));
            let keeps_all = !folded || stack.own().is_none();
            let is_kept =
                |&at: &usize| keeps_all || at == 0 || all[at..].iter().take(2).any(|it| it.own);
            let mut node = root.add(cpu_ns, wait_ns);
            for location in
                (0..all.len()).rev().filter(|_| ns > 0).filter(is_kept).map(|at| &all[at])
            {
                node = node
                    .callees
                    .entry(Arc::clone(&location.function))
                    .or_default()
                    .add(cpu_ns, wait_ns);
                if node.hottest.as_ref().is_none_or(|(_, most_ns)| ns > *most_ns) {
                    node.hottest = Some((location.clone(), ns));
                }
            }
        }
        root
    }

    fn add(&mut self, cpu_ns: u64, wait_ns: u64) -> &mut Self {
        (self.cpu_ns, self.wait_ns) =
            (self.cpu_ns.saturating_add(cpu_ns), self.wait_ns.saturating_add(wait_ns));
        self
    }

    /// Its width in a flame graph.
    pub fn ns(&self) -> u64 {
        self.cpu_ns.saturating_add(self.wait_ns)
    }

    /// The callee that this chain of functions leads to.
    pub fn at(&self, path: &[Arc<str>]) -> Option<&Self> {
        path.iter().try_fold(self, |node, function| node.callees.get(function))
    }

    /// The time under the functions that match, each moment counted once.
    pub fn ns_under(&self, matches: &impl Fn(&str) -> bool) -> u64 {
        let of = |(function, callee): (&Arc<str>, &Self)| {
            if matches(function) { callee.ns() } else { callee.ns_under(matches) }
        };
        self.callees.iter().map(of).fold(0, u64::saturating_add)
    }
}
