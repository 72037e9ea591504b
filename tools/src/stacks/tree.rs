//! Reading the stacks of a process's descendants beside its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::evidence::Evidence;
use sparktop_model::evidence_sum::EvidenceSum;
use sparktop_model::frame::{Frame, Runtime};
use sparktop_model::process_name::ProcessName;

use crate::sources::descendants::{Descendants, Member};

/// Most commands of a script or a build are over before their tables could be read.
const YOUNGEST: Duration = Duration::from_millis(150);
const MOST_AT_ONCE: usize = 32;
/// Where there are more, one without a finding gives way after so long.
const TURN: Duration = Duration::from_secs(4);
const SUMS_KEPT: usize = 4;
const BETWEEN_SUMS: Duration = Duration::from_millis(100);

/// What reads the stacks of single processes.
pub trait EvidenceSource {
    /// What is known so far. The first call starts the reading.
    fn latest(&mut self, pid: u32) -> Option<Arc<Evidence>>;

    /// Stops reading it.
    fn forget(&mut self, pid: u32);
}

/// Chooses which descendants are read, and adds their evidence to the root's.
pub struct TreeStacks {
    descendants: Descendants,
    reading: Vec<Child>,
    /// When the turn of each that still lives last ended.
    turns: HashMap<u32, Instant>,
    sum: EvidenceSum,
    /// The oldest first. There are none until there has been a descendant to read.
    sums: VecDeque<(Instant, Arc<Evidence>)>,
}

struct Child {
    name: ProcessName,
    since: Instant,
    is_mere_parent: bool,
    evidence: Option<Arc<Evidence>>,
}

/// That a shell has no symbols hides nothing of the program that it waits for.
fn as_part(mut evidence: Arc<Evidence>, is_mere_parent: bool) -> Arc<Evidence> {
    if is_mere_parent && !evidence.coverage.unseen.is_empty() {
        Arc::make_mut(&mut evidence).coverage.unseen.clear();
    }
    evidence
}

impl TreeStacks {
    /// It reads nothing yet.
    pub fn of(root: u32) -> Self {
        let (reading, turns, sum) = Default::default();
        Self { descendants: Descendants::of(root), reading, turns, sum, sums: VecDeque::new() }
    }

    /// The evidence for a fresh frame of the root. A descendant that `has_own_source` is left to that.
    pub fn add_to(
        &mut self,
        root: Arc<Evidence>,
        frame: &Frame,
        from: &mut impl EvidenceSource,
        has_own_source: impl Fn(u32) -> bool,
    ) -> Arc<Evidence> {
        if let Some((_, sum)) =
            self.sums.back().filter(|it| !frame.last && it.0.elapsed() < BETWEEN_SUMS)
        {
            return Arc::clone(sum);
        }
        let never_read = self.choose(from, has_own_source);
        if self.reading.is_empty() && self.sums.is_empty() {
            return root;
        }
        let root = as_part(root, self.descendants.root().is_some_and(Member::is_mere_parent));
        let living = Vec::from_iter(
            self.reading.iter().filter_map(|it| Some((&it.name, it.evidence.as_deref()?))),
        );
        let mut sum = self.sum.total(&root, &living, frame.source.runtime == Runtime::Os);
        if never_read > 0 {
            sum.coverage.unseen.push(format!(
                "The stacks of {never_read} child processes have not been read, as they take turns; watch for longer, or name one."
            ));
        }
        // A program's children end just before it does, and its last frame tells of them as they ran.
        if let Some((_, early)) =
            self.sums.front().filter(|it| frame.last && it.1.thread_count() > sum.thread_count())
        {
            (sum.threads, sum.tasks) = (early.threads.clone(), early.tasks.clone());
        }
        self.sums.drain(..self.sums.len().saturating_sub(SUMS_KEPT - 1));
        Arc::clone(&self.sums.push_back_mut((Instant::now(), Arc::new(sum))).1)
    }

    /// Returns how many have yet to get a turn.
    fn choose(
        &mut self,
        from: &mut impl EvidenceSource,
        has_own_source: impl Fn(u32) -> bool,
    ) -> usize {
        self.descendants.refresh();
        let (mut elsewhere, mut wanted) = (HashSet::new(), HashMap::new());
        for member in self.descendants.all() {
            if has_own_source(member.pid) || elsewhere.contains(&member.stat.parent) {
                elsewhere.insert(member.pid);
            } else if member.stat.age() >= YOUNGEST
                && (!member.stat.has_ended() || member.stat.threads > 1)
            {
                wanted.insert(member.pid, member);
            }
        }
        self.turns.retain(|pid, _| wanted.contains_key(pid));
        let mut surplus = wanted.len().saturating_sub(MOST_AT_ONCE);
        self.reading.retain_mut(|child| {
            let pid = child.name.pid;
            let Some(member) = wanted.get(&pid) else {
                // One that has become a source is still read, and brings all its evidence there.
                if !has_own_source(pid) {
                    from.latest(pid).into_iter().for_each(|last| {
                        self.sum.retire(&child.name, &as_part(last, child.is_mere_parent))
                    });
                    from.forget(pid);
                }
                return false;
            };
            (child.name, child.is_mere_parent) = (member.name(), member.is_mere_parent());
            child.evidence = from.latest(pid).map(|it| as_part(it, child.is_mere_parent));
            let is_sick = child.evidence.iter().flat_map(|it| &it.findings).any(|it| it.active);
            let gives_way = surplus > 0 && !is_sick && child.since.elapsed() > TURN;
            if gives_way {
                surplus -= 1;
                self.turns.insert(pid, Instant::now());
                child.evidence.iter().for_each(|last| self.sum.retire(&child.name, last));
                from.forget(pid);
            }
            !gives_way
        });
        self.reading.iter().for_each(|it| _ = wanted.remove(&it.name.pid));
        let mut waiting = Vec::from_iter(wanted.into_values());
        waiting.sort_by_key(|it| (self.turns.get(&it.pid), std::cmp::Reverse(it.own_ns)));
        for member in waiting.drain(..waiting.len().min(MOST_AT_ONCE - self.reading.len())) {
            self.reading.push(Child {
                name: member.name(),
                since: Instant::now(),
                is_mere_parent: member.is_mere_parent(),
                evidence: from.latest(member.pid),
            });
        }
        waiting.iter().filter(|it| !self.turns.contains_key(&it.pid)).count()
    }

    /// Stops reading them.
    pub fn close(self, from: &mut impl EvidenceSource) {
        self.reading.iter().for_each(|it| from.forget(it.name.pid));
    }
}
