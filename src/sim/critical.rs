//! The longest chain of things that wait for one another, which no machine can beat.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::graph::{BodyId, Graph, GraphError, Op, SiteNumber};

/// The chain's length, by what it went on. `None` is waiting for outside events.
pub(super) struct CriticalPath(pub(super) Vec<(Option<SiteNumber>, u64)>);

/// A chain so far: its length, and its last stretch in [`Walk::stretches`].
#[derive(Clone, Copy, Default)]
struct Chain {
    ns: u64,
    last: Option<u32>,
}

struct Stretch {
    site: Option<SiteNumber>,
    ns: u64,
    before: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    End(BodyId),
    Signal(u32),
}

/// Every body begins as early as anything offers or needs it, so they are taken in the order of time.
struct Walk<'a> {
    graph: &'a Graph,
    stretches: Vec<Stretch>,
    /// For each body that has begun: its next step, and the chain up to that step's operation.
    places: Vec<Option<(u32, Chain)>>,
    due: BinaryHeap<Reverse<(u64, BodyId)>>,
    has_ended: Vec<bool>,
    is_signalled: Vec<bool>,
    waiters: HashMap<Point, Vec<BodyId>>,
}

impl CriticalPath {
    pub(super) fn of(graph: &Graph) -> Result<Self, GraphError> {
        let mut walk = Walk {
            graph,
            stretches: Vec::new(),
            places: vec![None; graph.bodies.len()],
            due: BinaryHeap::new(),
            has_ended: vec![false; graph.bodies.len()],
            is_signalled: vec![false; graph.signals as usize],
            waiters: HashMap::new(),
        };
        graph.roots.iter().for_each(|&root| walk.begin(root, Chain::default()));
        let mut longest = Chain::default();
        while let Some(Reverse((_, body))) = walk.due.pop() {
            longest = walk.operate(body);
        }
        if !walk.waiters.is_empty() {
            return Err(GraphError::Deadlock);
        }
        let mut by_site = HashMap::<_, u64>::new();
        for index in std::iter::successors(longest.last, |&it| walk.stretches[it as usize].before) {
            let stretch = &walk.stretches[index as usize];
            *by_site.entry(stretch.site).or_default() += stretch.ns;
        }
        let mut parts = Vec::from_iter(by_site);
        parts.sort_by_key(|&(site, ns)| (Reverse(ns), site));
        Ok(Self(parts))
    }

    pub(super) fn span_ns(&self) -> u64 {
        self.0.iter().map(|(_, ns)| ns).sum()
    }
}

impl Walk<'_> {
    fn extend(&mut self, chain: Chain, site: Option<SiteNumber>, ns: u64) -> Chain {
        if ns == 0 {
            return chain;
        }
        // Joined to a stretch of the same site, so that the way back stays short.
        let same = chain.last.map(|it| &self.stretches[it as usize]).filter(|it| it.site == site);
        let (before, earlier_ns) = same.map_or((chain.last, 0), |it| (it.before, it.ns));
        self.stretches.push(Stretch { site, ns: earlier_ns + ns, before });
        Chain { ns: chain.ns + ns, last: Some(self.stretches.len() as u32 - 1) }
    }

    fn begin(&mut self, body: BodyId, chain: Chain) {
        if self.places[body as usize].is_none() {
            self.reach(body, self.graph.body(body).first, chain);
        }
    }

    fn reach(&mut self, body: BodyId, index: u32, mut chain: Chain) {
        if index < self.graph.body(body).end {
            let step = self.graph.steps[index as usize];
            chain = self.extend(chain, Some(step.site), step.work_ns.into());
        }
        self.places[body as usize] = Some((index, chain));
        self.due.push(Reverse((chain.ns, body)));
    }

    /// Gives the chain that has led to it.
    fn operate(&mut self, body: BodyId) -> Chain {
        let (index, chain) = self.places[body as usize].expect("it has begun");
        if index == self.graph.body(body).end {
            self.has_ended[body as usize] = true;
            self.pass(Point::End(body), chain);
            return chain;
        }
        let (mut next, mut awaited) = (chain, None);
        match self.graph.steps[index as usize].then {
            Op::Spark(other) | Op::Spawn(other) => self.begin(other, chain),
            op @ (Op::Need(other) | Op::Await(other)) if !self.has_ended[other as usize] => {
                if op == Op::Need(other) {
                    self.begin(other, chain);
                }
                awaited = Some(Point::End(other));
            }
            Op::Wait(signal) if !self.is_signalled[signal as usize] => {
                awaited = Some(Point::Signal(signal))
            }
            Op::Signal(signal) => {
                self.is_signalled[signal as usize] = true;
                self.pass(Point::Signal(signal), chain);
            }
            Op::Folded(fold) => {
                let fold = self.graph.folds[fold as usize];
                next = self.extend(chain, Some(fold.site), fold.span_ns.into());
            }
            Op::Delay(us) => next = self.extend(chain, None, u64::from(us) * 1000),
            Op::Until(us) => {
                next = self.extend(chain, None, (u64::from(us) * 1000).saturating_sub(chain.ns))
            }
            Op::Need(_) | Op::Await(_) | Op::Wait(_) | Op::Nothing | Op::Yield => {}
        }
        match awaited {
            Some(point) => self.waiters.entry(point).or_default().push(body),
            None => self.reach(body, index + 1, next),
        }
        chain
    }

    fn pass(&mut self, point: Point, chain: Chain) {
        for body in self.waiters.remove(&point).unwrap_or_default() {
            let (index, _) = self.places[body as usize].expect("it has begun");
            self.reach(body, index + 1, chain);
        }
    }
}
