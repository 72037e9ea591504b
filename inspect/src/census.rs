//! From tasks or goroutines, one by one, to their groups and the parties that matter.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sparktop_model::inspection::{
    Census, Claim, Neglect, Party, PartyId, Resource, TaskGroup, Wait,
};
use sparktop_model::stack::{Location, Primitive, Stack};

/// Of one group's waiters, so many become parties.
const MOST_WAITERS: usize = 64;
const MOST_PARTIES: usize = 8192;
const MOST_GROUPS: usize = 20_000;
/// A task that is ready at two reads this far apart has been kept waiting.
const OVERDUE_NS: u64 = 40_000_000;

/// One task at one moment.
#[derive(Clone, Copy)]
pub(crate) struct TaskSighting<'a> {
    pub(crate) id: PartyId,
    pub(crate) stack: &'a Stack,
    pub(crate) wait: Option<Wait>,
    /// Whether it could run, and does not.
    pub(crate) is_ready: bool,
    pub(crate) is_timed: bool,
    pub(crate) label: Option<&'a Arc<str>>,
    pub(crate) created: Option<&'a Location>,
    pub(crate) neglect: Option<&'a Neglect>,
    /// Changes when it runs, as far as that can be told.
    pub(crate) fingerprint: u64,
}

/// What the census before has seen of each.
#[derive(Default)]
pub(crate) struct TaskHistory(HashMap<PartyId, Seen>);

#[derive(Clone, Copy)]
struct Seen {
    fingerprint: u64,
    since_ns: u64,
    /// Its stack's id.
    place: u64,
    group: u32,
    wait: Option<Wait>,
}

/// A census while it is taken.
pub(crate) struct Count<'a> {
    history: &'a mut TaskHistory,
    before: HashMap<PartyId, Seen>,
    now_ns: u64,
    places: HashMap<GroupKey, usize>,
    /// How many of each group are among `waiters`.
    followed: Vec<usize>,
    waiters: Vec<PartyId>,
    pub(crate) census: Census,
}

/// The stack's id, the wait, the label, the line that started it, and its neglect.
type GroupKey = (u64, Option<Primitive>, Option<Arc<str>>, Option<u32>, Option<Neglect>);

impl TaskHistory {
    pub(crate) fn count(&mut self, now_ns: u64) -> Count<'_> {
        let room = HashMap::with_capacity_and_hasher(self.0.len(), Default::default());
        let (before, (places, followed, waiters, census)) =
            (std::mem::replace(&mut self.0, room), Default::default());
        Count { history: self, before, now_ns, places, followed, waiters, census }
    }
}

impl Count<'_> {
    /// False if it has been counted already, as happens in a list that changes.
    pub(crate) fn add(
        &mut self,
        task: TaskSighting,
        detail: impl FnOnce() -> Option<String>,
    ) -> bool {
        let std::collections::hash_map::Entry::Vacant(seen) = self.history.0.entry(task.id) else {
            return false;
        };
        let (on, place, groups) =
            (task.wait.map(|it| it.on), task.stack.id(), &mut self.census.groups);
        let key = match groups.len() < MOST_GROUPS {
            true => (
                place,
                on,
                task.label.cloned(),
                task.created.and_then(|it| it.line),
                task.neglect.cloned(),
            ),
            false => (0, on, None, None, None),
        };
        let index = *self.places.entry(key).or_insert_with_key(|(id, _, label, _, neglect)| {
            let stack = if *id == place { task.stack.clone() } else { Stack::default() };
            let (label, created, neglect) = (label.clone(), task.created.cloned(), neglect.clone());
            groups.push(TaskGroup { stack, on, label, created, neglect, ..TaskGroup::default() });
            self.followed.push(0);
            groups.len() - 1
        });
        let was = self
            .before
            .get(&task.id)
            .filter(|it| it.place == place && it.wait.map(|it| it.on) == on);
        let since_ns = was
            .filter(|it| it.fingerprint == task.fingerprint)
            .map_or(self.now_ns, |it| it.since_ns);
        let (group, still_ns) = (&mut groups[index], self.now_ns - since_ns);
        if group.count == 0 || still_ns > group.still_ns {
            (group.still_ns, group.detail) = (still_ns, detail());
        }
        group.count += 1;
        group.is_timed |= task.is_timed;
        group.loops |= was.is_some() && still_ns == 0;
        self.census.has_overdue_work |= task.is_ready && still_ns >= OVERDUE_NS;
        if task.wait.is_some_and(|it| it.resource.is_some() && it.on <= Primitive::Join)
            && self.followed[index] < MOST_WAITERS
        {
            self.followed[index] += 1;
            self.waiters.push(task.id);
        }
        seen.insert(Seen {
            fingerprint: task.fingerprint,
            since_ns,
            place,
            group: index as u32,
            wait: task.wait,
        });
        true
    }

    pub(crate) fn len(&self) -> usize {
        self.history.0.len()
    }

    pub(crate) fn has(&self, id: PartyId) -> bool {
        self.history.0.contains_key(&id)
    }

    pub(crate) fn wait_of(&self, id: PartyId) -> Option<Wait> {
        self.history.0.get(&id)?.wait
    }

    /// The addresses of the locks and full channels that its parties wait for.
    pub(crate) fn wanted(&self, is_of_kind: impl Fn(Primitive) -> bool) -> HashSet<u64> {
        let address =
            |id: &PartyId| match self.wait_of(*id).filter(|it| is_of_kind(it.on))?.resource? {
                Resource::Address(address) => Some(address),
                Resource::End(_) => None,
            };
        self.waiters.iter().filter_map(address).collect()
    }

    /// The parties are the holders, the waiters, and those whose ends any of them waits for.
    pub(crate) fn finish(mut self, claims: Vec<(PartyId, Claim)>) -> Census {
        let mut ids =
            Vec::from_iter(claims.iter().map(|it| it.0).take(MOST_PARTIES / 2).chain(self.waiters));
        let (mut held, mut listed, mut next) =
            (HashMap::<_, Vec<_>>::default(), HashSet::default(), 0);
        claims.into_iter().for_each(|(id, claim)| held.entry(id).or_default().push(claim));
        while let Some(&id) = ids.get(next).filter(|_| listed.len() < MOST_PARTIES) {
            next += 1;
            let Some(seen) = self.history.0.get(&id).filter(|_| listed.insert(id)) else {
                continue;
            };
            if let Some(Resource::End(other)) = seen.wait.and_then(|it| it.resource) {
                ids.push(other);
            }
            let (stack, claims) = (
                self.census.groups[seen.group as usize].stack.clone(),
                held.remove(&id).unwrap_or_default(),
            );
            self.census.parties.push(Party {
                id,
                stack,
                wait: seen.wait,
                claims,
                still_ns: self.now_ns - seen.since_ns,
            });
        }
        self.census
    }
}
