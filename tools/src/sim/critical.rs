//! The longest chain of things that wait for one another, which no machine can beat.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashMapExt};

use super::graph::{BodyId, Graph, GraphError, Op, SiteNumber};

/// The chain's length, by what it went on. `None` is waiting for outside events.
pub(super) struct CriticalPath(pub(super) Vec<(Option<SiteNumber>, u64)>);

/// A chain so far: its length, and the stretch of one site that it ends in.
#[derive(Clone, Copy, Default)]
struct Chain {
    ns: u64,
    stretch_ns: u64,
    site: Option<SiteNumber>,
    /// The chain up to that stretch, in [`Walk::earlier`].
    before: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    End(BodyId),
    Signal(u32),
}

/// Every body begins as early as anything offers or needs it. Most have one parent, and are walked
/// depth first, which keeps to nearby memory. Only those with several wait for their turn in time.
struct Walk<'a> {
    graph: &'a Graph,
    is_shared: Vec<bool>,
    earlier: Vec<Chain>,
    /// For each body that has begun: its next step, and the chain up to that step's operation.
    places: Vec<Option<(u32, Chain)>>,
    ready: Vec<BodyId>,
    /// The offers of shared bodies, each with its chain in `earlier`.
    offers: BinaryHeap<Reverse<(u64, BodyId, u32)>>,
    has_ended: Vec<bool>,
    signals: Vec<Option<Chain>>,
    waiters: HashMap<Point, Vec<BodyId>>,
    longest: Chain,
}

impl CriticalPath {
    pub(super) fn of(graph: &Graph) -> Result<Self, GraphError> {
        let mut walk = Walk {
            graph,
            is_shared: shared_bodies(graph),
            earlier: Vec::new(),
            places: vec![None; graph.bodies.len()],
            ready: Vec::new(),
            offers: BinaryHeap::new(),
            has_ended: vec![false; graph.bodies.len()],
            signals: vec![None; graph.signals as usize],
            waiters: HashMap::new(),
            longest: Chain::default(),
        };
        graph.roots.iter().for_each(|&root| walk.begin(root, Chain::default()));
        loop {
            while let Some(body) = walk.ready.pop() {
                walk.operate(body);
            }
            // Whatever is offered later comes of this one, and so is no earlier.
            let Some(Reverse((_, body, chain))) = walk.offers.pop() else { break };
            walk.begin(body, walk.earlier[chain as usize]);
        }
        if !walk.waiters.is_empty() {
            return Err(GraphError::Deadlock);
        }
        let mut by_site = HashMap::<_, u64>::new();
        let before = |chain: &Chain| Some(walk.earlier[chain.before? as usize]);
        for chain in std::iter::successors(Some(walk.longest), before) {
            *by_site.entry(chain.site).or_default() += chain.stretch_ns;
        }
        let mut parts = Vec::from_iter(by_site.into_iter().filter(|&(_, ns)| ns > 0));
        parts.sort_by_key(|&(site, ns)| (Reverse(ns), site));
        Ok(Self(parts))
    }

    pub(super) fn span_ns(&self) -> u64 {
        self.0.iter().map(|(_, ns)| ns).sum()
    }
}

/// By body, whether more than one other body can start it.
fn shared_bodies(graph: &Graph) -> Vec<bool> {
    let (mut parents, mut is_shared) =
        (vec![None; graph.bodies.len()], vec![false; graph.bodies.len()]);
    for (parent, body) in (0_u32..).zip(&graph.bodies) {
        for step in &graph.steps[body.first as usize..body.end as usize] {
            if let Op::Spark(child) | Op::Spawn(child) | Op::Need(child) = step.then {
                is_shared[child as usize] |=
                    *parents[child as usize].get_or_insert(parent) != parent;
            }
        }
    }
    is_shared
}

impl Walk<'_> {
    fn keep(&mut self, chain: Chain) -> u32 {
        self.earlier.push(chain);
        self.earlier.len() as u32 - 1
    }

    fn extend(&mut self, chain: Chain, site: Option<SiteNumber>, ns: u64) -> Chain {
        if ns == 0 || site == chain.site {
            return Chain { ns: chain.ns + ns, stretch_ns: chain.stretch_ns + ns, ..chain };
        }
        Chain { ns: chain.ns + ns, stretch_ns: ns, site, before: Some(self.keep(chain)) }
    }

    fn offer(&mut self, body: BodyId, chain: Chain) {
        if !self.is_shared[body as usize] {
            self.begin(body, chain);
        } else if self.places[body as usize].is_none() {
            let kept = self.keep(chain);
            self.offers.push(Reverse((chain.ns, body, kept)));
        }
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
        self.ready.push(body);
    }

    fn operate(&mut self, body: BodyId) {
        let (index, chain) = self.places[body as usize].expect("it has begun");
        if index == self.graph.body(body).end {
            self.has_ended[body as usize] = true;
            self.longest = longer(self.longest, chain);
            return self.pass(Point::End(body), chain);
        }
        let (mut next, mut awaited) = (chain, None);
        match self.graph.steps[index as usize].then {
            Op::Spark(other) | Op::Spawn(other) => self.offer(other, chain),
            Op::Need(other) => {
                self.offer(other, chain);
                awaited = Some(Point::End(other));
            }
            Op::Await(other) => awaited = Some(Point::End(other)),
            Op::Wait(signal) => awaited = Some(Point::Signal(signal)),
            Op::Signal(signal) => {
                self.signals[signal as usize] = Some(chain);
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
            Op::Nothing | Op::Yield => {}
        }
        match awaited.map(|point| self.chain_to(point).ok_or(point)) {
            Some(Err(point)) => self.waiters.entry(point).or_default().push(body),
            Some(Ok(other)) => self.reach(body, index + 1, longer(next, other)),
            None => self.reach(body, index + 1, next),
        }
    }

    /// `None` until the walk has passed it.
    fn chain_to(&self, point: Point) -> Option<Chain> {
        match point {
            Point::End(body) => {
                Some(self.places[body as usize].filter(|_| self.has_ended[body as usize])?.1)
            }
            Point::Signal(signal) => self.signals[signal as usize],
        }
    }

    fn pass(&mut self, point: Point, chain: Chain) {
        for body in self.waiters.remove(&point).unwrap_or_default() {
            let (index, own) = self.places[body as usize].expect("it has begun");
            self.reach(body, index + 1, longer(own, chain));
        }
    }
}

fn longer(one: Chain, other: Chain) -> Chain {
    if other.ns >= one.ns { other } else { one }
}
