//! Following one future to its leaves. Its memory changes meanwhile, so every step is bounded.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use sparktop_model::inspection::{Resource, Wait};
use sparktop_model::stack::{Primitive, Stack};

use super::leaves::{Detail, Leaf, LeafWait, Scale};
use super::plan::{Coroutine, PlaceId, Plan, Plans};
use crate::memory::{Memory, words_of};

const MOST_STEPS: u32 = 20_000;
const DEEPEST: u16 = 600;
const MOST_STACKS: usize = 20_000;
/// Of a coroutine, so much is hashed to tell whether it has run.
const MOST_HASHED: usize = 512;
/// A timer that is further off does not make a wait for a lock any better.
const SOON_MS: u64 = 5000;
/// Tasks that pile up before a timer that is further off are as good as leaked.
const FAR_MS: u64 = 300_000;
const NEVER_MS: u64 = 365 * 86_400_000;

/// What one future waits for and holds.
#[derive(Default)]
pub(crate) struct Awaiting {
    /// The awaits that lead to its most telling wait.
    pub(crate) stack: Stack,
    /// `None` if it has not begun, or has ended.
    pub(crate) wait: Option<Wait>,
    pub(crate) detail: Detail,
    /// The earliest of its timers.
    pub(crate) deadline_ms: Option<u64>,
    pub(crate) is_timed: bool,
    pub(crate) fingerprint: u64,
    pub(crate) label: Option<u32>,
    /// Locks by their addresses, each with the line that declares its guard.
    pub(crate) holds: Vec<(u64, Option<PlaceId>)>,
    /// A semaphore that has granted permits to a future that is not awaited, and the await that is in its way.
    pub(crate) unpolled: Option<(u64, Primitive, Option<PlaceId>)>,
    /// The oldest task of each `LocalSet` that it drives.
    pub(crate) local_sets: Vec<u64>,
    /// How much of it was as it should be, which garbage seldom is.
    pub(crate) plausibility: u32,
}

pub(crate) struct Walker {
    pub(crate) plans: Plans,
    pub(crate) scale: Scale,
    stacks: HashMap<Vec<PlaceId>, Stack>,
    /// The rest is of the walk under way.
    result: Awaiting,
    steps: u32,
    visited: HashSet<(u64, *const Plan)>,
    chain: Vec<PlaceId>,
    waits: Vec<Found>,
    chains: Vec<PlaceId>,
    /// The parent of each branch.
    branches: Vec<usize>,
}

/// How a walk has come to a value.
#[derive(Clone, Copy, Default)]
struct Path {
    is_awaited: bool,
    depth: u16,
    own_depth: u16,
    purpose: Option<Primitive>,
    branch: usize,
    /// The address and size of the innermost of the program's own coroutines.
    frame: (u64, u64),
    /// That coroutine's await, while it is awaited itself.
    owner: Option<PlaceId>,
    since: Option<PlaceId>,
    label: Option<u32>,
}

struct Found {
    wait: LeafWait,
    path: Path,
    chain: Range<usize>,
}

impl Walker {
    pub(crate) fn new(plans: Plans) -> Self {
        let (stacks, result, visited, chain, waits, chains, branches) = Default::default();
        Self {
            plans,
            scale: Scale::default(),
            stacks,
            result,
            steps: 0,
            visited,
            chain,
            waits,
            chains,
            branches,
        }
    }

    /// `name` stands for a future without any await. `now_ms` is by its runtime's clock.
    pub(crate) fn walk(
        &mut self,
        memory: &dyn Memory,
        (plan, name): (Option<&Rc<Plan>>, PlaceId),
        address: u64,
        now_ms: u64,
    ) -> Awaiting {
        (self.steps, self.scale.now_ms) = (0, now_ms);
        self.visited.clear();
        self.visited.shrink_to(64);
        self.waits.clear();
        self.chains.clear();
        self.branches.clear();
        self.branches.push(0);
        plan.into_iter().for_each(|plan| {
            self.visit(memory, plan, address, Path { is_awaited: true, ..Path::default() })
        });
        let mut result = std::mem::take(&mut self.result);
        result.holds.sort_by_key(|it| (it.0, it.1.is_none()));
        result.holds.dedup_by_key(|it| it.0);

        let deadline =
            |it: &Found| if let Detail::Deadline(ms) = it.wait.detail { Some(ms) } else { None };
        let rank = |it: &&Found| {
            (it.wait.on > Primitive::Join, Reverse(it.path.own_depth), it.wait.on, deadline(it))
        };
        let Some(best) = self.waits.iter().min_by_key(rank) else {
            return Awaiting { stack: stack_of(&mut self.stacks, &self.plans, &[name]), ..result };
        };
        let on = best.wait.on;
        let encloses = |it: &&Found| {
            std::iter::successors(Some(best.path.branch), |&at| (at > 0).then(|| self.branches[at]))
                .any(|at| at == it.path.branch)
        };
        let others = || self.waits.iter().filter(encloses);
        let due_ms = others()
            .filter_map(deadline)
            .min()
            .map(|ms| ms.saturating_sub(now_ms))
            .filter(|&ms| ms < NEVER_MS);
        let has_way_out = match on {
            _ if on.is_lock() => due_ms.is_some_and(|ms| ms <= SOON_MS),
            Primitive::Send | Primitive::Join => due_ms.is_some(),
            _ => {
                due_ms.is_some()
                    || others().any(|it| it.wait.on.is_external())
                    || on == Primitive::Unknown
            }
        };
        let chain = &self.chains[best.chain.clone()];
        Awaiting {
            stack: stack_of(
                &mut self.stacks,
                &self.plans,
                if chain.is_empty() { std::slice::from_ref(&name) } else { chain },
            ),
            wait: (best.wait.detail != Detail::Granted).then_some(Wait {
                on,
                resource: best.wait.resource,
                has_way_out,
            }),
            detail: best.wait.detail,
            deadline_ms: self.waits.iter().filter_map(deadline).min(),
            is_timed: due_ms
                .map_or(on == Primitive::Sleep && deadline(best).is_none(), |ms| ms <= FAR_MS),
            fingerprint: fingerprint(memory, best),
            label: best.path.label,
            ..result
        }
    }

    fn visit(&mut self, memory: &dyn Memory, plan: &Rc<Plan>, at: u64, mut path: Path) {
        (self.steps, path.depth) = (self.steps + 1, path.depth + 1);
        if self.steps > MOST_STEPS || path.depth > DEEPEST {
            return;
        }
        let word = |offset: u64| memory.number(at.checked_add(offset)?, 8);
        match &**plan {
            Plan::Parts(parts) => parts.iter().for_each(|(offset, part)| {
                self.visit(memory, part, at.wrapping_add(*offset), path)
            }),
            Plan::Enum(tag, variants) => {
                let value = tag.read(memory, at);
                let live = variants
                    .iter()
                    .find(|it| it.0 == value)
                    .or(variants.iter().find(|it| it.0.is_none()));
                live.and_then(|it| it.1.as_ref()).into_iter().for_each(|(offset, plan)| {
                    self.visit(memory, plan, at.wrapping_add(*offset), path)
                });
            }
            Plan::Coroutine(coroutine) if self.is_new(plan, at) => {
                self.visit_coroutine(memory, coroutine, at, path)
            }
            Plan::Pointer { to, is_owned } if *is_owned || path.is_awaited => {
                if let Some((target, plan)) = word(0).zip(self.plans.of(*to))
                    && (matches!(*plan, Plan::Coroutine(_)) || self.is_new(&plan, target))
                {
                    self.visit(memory, &plan, target, path);
                }
            }
            Plan::Dyn { pointer, vtable, is_owned } if *is_owned || path.is_awaited => {
                let Some((target, (plan, name))) = word(*pointer)
                    .zip(word(*vtable).and_then(|it| self.plans.of_vtable(memory, it)))
                else {
                    return;
                };
                match &*plan {
                    Plan::Parts(parts) if parts.is_empty() && path.is_awaited => {
                        self.add_wait(unknown(), path, Some(name))
                    }
                    _ => self.visit(memory, &plan, target, path),
                }
            }
            Plan::BoxedSlice { pointer, length, item, size } => {
                let Some(((first, count), plan)) =
                    word(*pointer).zip(word(*length)).zip(self.plans.of(*item))
                else {
                    return;
                };
                (0..count.min(MOST_STEPS.into())).for_each(|index| {
                    self.visit(memory, &plan, first.wrapping_add(index.wrapping_mul(*size)), path)
                });
            }
            Plan::Unordered { first, next, future } => {
                let (Some(plan), mut node) =
                    (self.plans.of(future.target.id), first.address(memory, at))
                else {
                    return;
                };
                while let Some(address) = node.filter(|_| self.steps < MOST_STEPS) {
                    let path = self.branch(path);
                    self.visit(memory, &plan, address.wrapping_add(future.first_offset()), path);
                    node = next.address(memory, address);
                }
            }
            Plan::Branch(plan) => {
                let path = self.branch(path);
                self.visit(memory, plan, at, path);
            }
            Plan::Within(on, plan) => {
                self.visit(memory, plan, at, Path { purpose: path.purpose.or(Some(*on)), ..path })
            }
            Plan::Labelled(label, plan) => {
                let label = label
                    .number(memory, at)
                    .and_then(|it| it.try_into().ok())
                    .filter(|&it| it != 0);
                self.visit(memory, plan, at, Path { label: label.or(path.label), ..path });
            }
            Plan::Leaf(leaf, name) => self.visit_leaf(memory, (leaf, *name), at, path),
            Plan::Guard(lock) => {
                self.result.holds.extend(lock.address(memory, at).map(|it| (it, path.since)))
            }
            Plan::Coroutine(_) | Plan::Pointer { .. } | Plan::Dyn { .. } => {}
        }
    }

    /// What is awaited comes first, so a variable that it refers to is not met again as one that is not.
    fn is_new(&mut self, plan: &Rc<Plan>, at: u64) -> bool {
        self.visited.insert((at, Rc::as_ptr(plan)))
    }

    fn branch(&mut self, path: Path) -> Path {
        self.branches.push(path.branch);
        Path { branch: self.branches.len() - 1, ..path }
    }

    fn visit_coroutine(
        &mut self,
        memory: &dyn Memory,
        coroutine: &Coroutine,
        at: u64,
        mut path: Path,
    ) {
        let tag = coroutine.tag.read(memory, at);
        let Some(state) = coroutine.awaits.iter().find(|it| it.tag == tag) else {
            if tag == coroutine.start.0 && path.is_awaited && self.chain.is_empty() {
                self.add_wait(
                    LeafWait { detail: Detail::Granted, ..unknown() },
                    path,
                    Some(coroutine.start.1),
                );
            }
            return;
        };
        self.result.plausibility += 1;
        path.purpose = path.purpose.or(coroutine.purpose);
        if coroutine.is_own {
            (path.own_depth, path.purpose, path.frame) =
                (path.own_depth + 1, None, (at, coroutine.size));
            path.owner = if path.is_awaited { Some(state.place) } else { path.owner };
        }
        self.chain.push(state.place);
        let before = self.waits.len();
        state
            .awaitee
            .iter()
            .for_each(|(offset, plan)| self.visit(memory, plan, at.wrapping_add(*offset), path));
        if path.is_awaited && self.waits.len() == before {
            let on = if state.is_for_ever { Primitive::Forever } else { Primitive::Unknown };
            self.add_wait(LeafWait { on, ..unknown() }, path, None);
        }
        for (offset, plan, since) in &state.locals {
            self.visit(
                memory,
                plan,
                at.wrapping_add(*offset),
                Path { is_awaited: false, since: since.or(path.since), ..path },
            );
        }
        self.chain.pop();
    }

    fn visit_leaf(
        &mut self,
        memory: &dyn Memory,
        (leaf, name): (&Leaf, PlaceId),
        at: u64,
        path: Path,
    ) {
        self.result.holds.extend(leaf.holds(memory, at).map(|it| (it, None)));
        if !path.is_awaited && !matches!(leaf, Leaf::Acquire { .. }) {
            return;
        }
        let Some(mut wait) = leaf.wait(memory, at, self.scale) else { return };
        self.result.plausibility += 2 * u32::from(leaf.is_checked());
        wait.on = path.purpose.filter(|_| wait.on != Primitive::Sleep).unwrap_or(wait.on);
        match (wait.detail, wait.resource) {
            (Detail::Tasks(oldest), _) => self.result.local_sets.push(oldest),
            _ if path.is_awaited => self.add_wait(wait, path, Some(name)),
            (Detail::Granted, Some(Resource::Address(semaphore))) => {
                self.result.unpolled = Some((semaphore, wait.on, path.owner))
            }
            _ => {}
        }
    }

    fn add_wait(&mut self, wait: LeafWait, path: Path, name: Option<PlaceId>) {
        const MOST_PLACES: usize = 100_000;
        let start = self.chains.len();
        if start < MOST_PLACES {
            self.chains.extend(self.chain.iter().copied().chain(name));
            self.waits.push(Found { wait, path, chain: start..self.chains.len() });
        }
    }
}

fn unknown() -> LeafWait {
    LeafWait { on: Primitive::Unknown, resource: None, fingerprint: 0, detail: Detail::None }
}

/// `chain` is outermost first.
fn stack_of(stacks: &mut HashMap<Vec<PlaceId>, Stack>, plans: &Plans, chain: &[PlaceId]) -> Stack {
    if let Some(known) = stacks.get(chain) {
        return known.clone();
    }
    if stacks.len() >= MOST_STACKS {
        stacks.clear();
    }
    let stack = Stack::new(chain.iter().rev().map(|&it| plans.place(it).clone()));
    stacks.entry(chain.to_vec()).or_insert(stack).clone()
}

/// Links change when a neighbour in a queue does, so only the other words count.
fn fingerprint(memory: &dyn Memory, found: &Found) -> u64 {
    const POINTERS: Range<u64> = 1 << 40..1 << 47;
    let (mut hasher, mut bytes, (address, size)) =
        (FixedState::default().build_hasher(), [0; MOST_HASHED], found.path.frame);
    let bytes = &mut bytes[..MOST_HASHED.min(size as usize)];
    if size > 0 && memory.read(address, bytes).is_ok() {
        words_of(bytes)
            .filter(|it| *it != 0 && !POINTERS.contains(it))
            .for_each(|it| hasher.write_u64(it));
    }
    found.wait.fingerprint.hash(&mut hasher);
    hasher.finish()
}
