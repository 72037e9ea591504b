//! Who waits for whom, at one moment.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::by_key::grouped;
use crate::inspection::{Census, Inspection, Neglect, Party, PartyId, Phase, Resource, ThreadView};
use crate::stack::{Group, Location, Primitive, Role, Stack};
use crate::units::printable;

/// So many of a queue's waiters are followed, to see whether any gets through.
const MOST_FOLLOWED: usize = 64;
const MOST_OTHERS: usize = 6;

/// Whether the queues move.
#[derive(Default)]
pub(super) struct Turnover(HashMap<Resource, QueueHistory>);

struct QueueHistory {
    /// Each with how long it had waited.
    waiters: Vec<(PartyId, u64)>,
    /// When one was last seen to have left.
    moved_ns: u64,
}

/// Those that wait for one thing.
pub(super) struct Queue<'a> {
    pub(super) resource: Resource,
    pub(super) on: Primitive,
    /// The longest waiting first.
    pub(super) waiters: Vec<&'a Party>,
    /// For how long none of them has got through.
    pub(super) frozen_ns: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Holder<'a> {
    pub(super) party: &'a Party,
    pub(super) is_certain: bool,
    pub(super) since: Option<&'a Location>,
}

impl Holder<'_> {
    /// One that waits for work or for its threads has not kept a lock, unless we saw that it has.
    pub(super) fn is_bystander(&self) -> bool {
        let is_idle = |on| matches!(on, Primitive::Join | Primitive::Work | Primitive::Forever);
        !self.is_certain && self.since.is_none() && self.party.wait.is_some_and(|it| is_idle(it.on))
    }
}

pub(super) struct WaitGraph<'a> {
    pub(super) now_ns: u64,
    pub(super) queues: Vec<Queue<'a>>,
    pub(super) threads: &'a [ThreadView],
    census: Option<&'a Census>,
    places: HashMap<Resource, usize>,
    claimants: HashMap<Resource, Vec<Holder<'a>>>,
    /// How many parties have each stack.
    crowds: HashMap<u64, u64>,
}

impl<'a> WaitGraph<'a> {
    pub(super) fn new(
        look: &'a Inspection,
        census: Option<&'a Census>,
        turnover: &mut Turnover,
    ) -> Self {
        let (queues, places, claimants, crowds) = Default::default();
        let mut graph = Self {
            now_ns: look.ns,
            threads: &look.threads,
            census,
            queues,
            places,
            claimants,
            crowds,
        };
        let mut before = std::mem::take(&mut turnover.0);
        let waits = graph.parties().filter_map(|it| Some((it.wait?.resource?, it)));
        for (resource, mut waiters) in grouped(waits) {
            let on = waiters
                .iter()
                .filter_map(|it| Some(it.wait?.on))
                .min()
                .unwrap_or(Primitive::Unknown);
            if on > Primitive::Join {
                continue;
            }
            waiters.sort_by_key(|it| Reverse(it.still_ns));
            let stays = |&(id, still_ns): &(PartyId, u64)| {
                waiters.iter().any(|it| it.id == id && it.still_ns >= still_ns)
            };
            let moved_ns =
                before.remove(&resource).map_or(0, |was| match was.waiters.iter().all(stays) {
                    true => was.moved_ns,
                    false => look.ns,
                });
            let followed =
                waiters.iter().take(MOST_FOLLOWED).map(|it| (it.id, it.still_ns)).collect();
            turnover.0.insert(resource, QueueHistory { waiters: followed, moved_ns });
            let frozen_ns = waiters[0].still_ns.min(look.ns - moved_ns);
            graph.places.insert(resource, graph.queues.len());
            graph.queues.push(Queue { resource, on, waiters, frozen_ns });
        }
        for party in graph.parties().filter(|_| !turnover.0.is_empty()) {
            *graph.crowds.entry(party.stack.id()).or_default() += 1;
            let claims =
                party.claims.iter().map(|it| (it.resource, it.is_certain, it.since.as_ref()));
            for (resource, is_certain, since) in
                claims.chain([(Resource::End(party.id), true, None)])
            {
                if graph.places.contains_key(&resource) {
                    graph.claimants.entry(resource).or_default().push(Holder {
                        party,
                        is_certain,
                        since,
                    });
                }
            }
        }
        for holders in graph.claimants.values_mut().filter(|all| all.iter().any(|it| it.is_certain))
        {
            holders.retain(|it| it.is_certain);
        }
        graph
    }

    pub(super) fn parties(&self) -> impl Iterator<Item = &'a Party> + use<'a> {
        let tasks = self.census.into_iter().flat_map(|it| &it.parties);
        self.threads.iter().map(|it| &it.party).chain(tasks)
    }

    pub(super) fn queue_of(&self, party: &Party) -> Option<&Queue<'a>> {
        Some(&self.queues[*self.places.get(&party.wait?.resource?)?])
    }

    /// How many parties have its stack.
    pub(super) fn crowd(&self, party: &Party) -> u64 {
        self.crowds.get(&party.stack.id()).copied().unwrap_or(0)
    }

    /// Those that certainly hold it, or if there are none those that may.
    pub(super) fn claimants(&self, queue: &Queue) -> &[Holder<'a>] {
        self.claimants.get(&queue.resource).map_or(&[], Vec::as_slice)
    }

    /// The likeliest. Many have the same stack only if they are bystanders, and one that has been
    /// still for as long as the waiters fits best.
    pub(super) fn holder(&self, queue: &Queue) -> Option<Holder<'a>> {
        let fit = |it: &&Holder| {
            let is_as_old = it.party.still_ns >= queue.frozen_ns / 2;
            let is_active = it.party.wait.is_none_or(|wait| wait.on.is_external());
            (is_as_old, Reverse(self.crowd(it.party)), is_active, Reverse(it.party.id))
        };
        let claimants = self.claimants(queue);
        let holder = *claimants.iter().max_by_key(fit)?;
        let is_alone = claimants.iter().all(|it| it.party.id == holder.party.id);
        Some(Holder {
            is_certain: holder.is_certain && (is_alone || queue.on != Primitive::Mutex),
            ..holder
        })
    }

    /// Whether the waiters only take turns at waiting for something to do, as a pool of workers
    /// behind one receiver does.
    pub(super) fn takes_turns(&self, queue: &Queue) -> bool {
        use Primitive::*;

        let function = |party: &Party| party.stack.own().map(|it| it.function.clone());
        let waiters = function(queue.waiters[0]);
        let is_leader = |party: &Party| {
            let is_idle = |on| match on {
                Receive | Accept | Poll | Condition => true,
                Pipe | Socket => party.still_ns >= queue.frozen_ns && queue.frozen_ns > 0,
                _ => false,
            };
            party.wait.is_some_and(|it| is_idle(it.on)) && function(party) == waiters
        };
        match self.holder(queue).filter(|it| it.is_certain) {
            Some(holder) => is_leader(holder.party),
            None => {
                let groups = self.census.into_iter().flat_map(|it| &it.groups);
                let mut idle = groups.filter(|it| matches!(it.on, Some(Receive | Accept)));
                waiters.is_some()
                    && (self.parties().any(is_leader)
                        || idle.any(|it| it.stack.own().map(|it| &it.function) == waiters.as_ref()))
            }
        }
    }

    /// Whether what it waits for has gone to a future that is not polled, which is told as `stuck`.
    pub(super) fn is_neglected(&self, queue: &Queue) -> bool {
        self.census.into_iter().flat_map(|it| &it.groups).any(|it| {
            let Some(Neglect::Unpolled(on, _)) = it.neglect else { return false };
            on.waits_on() == queue.on.waits_on() && it.still_ns >= queue.frozen_ns / 2
        })
    }

    /// Whether anybody has been at work for so long, and might hold a lock without our seeing it.
    pub(super) fn has_unseen_worker(&self, for_ns: u64) -> bool {
        let has_goroutines = self.threads.iter().any(|it| it.role == Some(Role::GoWorker));
        let threads = self.threads.iter().filter(|it| it.party.stack.is_empty() && !has_goroutines);
        threads.map(|it| &it.party).any(|it| it.wait.is_none() && it.still_ns >= for_ns)
    }

    /// Whether no task can run, because every worker waits for a lock.
    pub(super) fn has_no_free_worker(&self) -> bool {
        let mut workers = self
            .threads
            .iter()
            .filter(|it| matches!(it.role, Some(Role::TokioWorker | Role::SparktopWorker)))
            .peekable();
        let is_held = |it: &ThreadView| {
            it.phase != Some(Phase::Idle) && it.party.wait.is_some_and(|it| it.on.is_lock())
        };
        workers.peek().is_some() && workers.all(is_held)
    }

    /// Such as `thread 42 (api)`.
    pub(super) fn name(&self, id: PartyId) -> String {
        name(id, self.threads)
    }

    /// These by their stacks, the most numerous first.
    pub(super) fn groups(&self, parties: impl IntoIterator<Item = &'a Party>) -> Vec<Group> {
        let group = |(stack, members): (&Stack, Vec<&Party>)| {
            let on = members[0].wait.map(|it| it.on);
            // Only so many tasks of a crowd are parties.
            let tasks = self
                .census
                .into_iter()
                .flat_map(|it| &it.groups)
                .filter(|it| it.stack == *stack && it.on == on);
            let parties = self.crowd(members[0]);
            let unlisted = tasks.map(|it| it.count).sum::<u64>().saturating_sub(parties);
            Group {
                count: members.len() as u64 + unlisted,
                waits_on: on.map(Primitive::waits_on),
                detail: on.map(|it| format!("waiting for {}", it.words()).into()),
                stack: stack.clone(),
                ..Group::default()
            }
        };
        let mut groups = Vec::from_iter(
            grouped(parties.into_iter().map(|it| (&it.stack, it))).into_iter().map(group),
        );
        groups.sort_by_key(|it| Reverse(it.count));
        Group::keep_first(&mut groups, MOST_OTHERS);
        groups
    }
}

pub(super) fn name(id: PartyId, threads: &[ThreadView]) -> String {
    match id {
        PartyId::Thread(tid) => match threads.iter().find(|it| it.tid == tid) {
            Some(thread) => format!("thread {tid} ({})", printable(&thread.name)),
            None => format!("thread {tid}"),
        },
        PartyId::Task(id) => format!("task {id}"),
        PartyId::BlockOn(tid) => format!("the future of block_on in thread {tid}"),
        PartyId::Goroutine(id) => format!("goroutine {id}"),
    }
}

impl PartyId {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Thread(_) => "thread",
            Self::Task(_) | Self::BlockOn(_) => "task",
            Self::Goroutine(_) => "goroutine",
        }
    }
}

/// Such as `3 tasks`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
