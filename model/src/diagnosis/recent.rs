//! What threads and tasks did in the last few seconds, as weighted samples.

use std::collections::{HashMap, HashSet, VecDeque};

use super::by_key::heaviest;
use super::waits::WaitGraph;
use crate::findings::MS;
use crate::inspection::{Census, Effort, Inspection, Phase, Resource, ThreadView, Wait};
use crate::stack::{Location, Primitive, Role, Stack};

/// No share is judged over less than this.
pub(super) const SHORTEST_NS: u64 = 1900 * MS;
/// The usual time for a share.
pub(super) const WINDOW_NS: u64 = 3000 * MS;
/// All that is kept.
pub(super) const LONGEST_NS: u64 = 5000 * MS;

const MOST_SPELLS: usize = 50_000;

/// A stretch of time that one sample stands for.
#[derive(Clone)]
pub(super) struct Spell {
    pub(super) at_ns: u64,
    pub(super) length_ns: u64,
    /// `None` for tasks.
    pub(super) tid: Option<u32>,
    /// How many tasks it is of.
    pub(super) count: u64,
    /// How many began in the same function as those, wherever they are now.
    pub(super) peers: u64,
    pub(super) role: Option<Role>,
    pub(super) stack: Stack,
    pub(super) activity: Activity,
}

#[derive(Clone)]
pub(super) enum Activity {
    Running {
        effort: Effort,
        cpu_ns: u64,
        entry: Option<Location>,
    },
    /// For a lock, or in a poll. Other waits are not kept.
    Waiting {
        wait: Wait,
        is_in_poll: bool,
    },
}

/// Who was seen to hold a lock that others waited for.
pub(super) struct HolderSighting {
    pub(super) at_ns: u64,
    pub(super) resource: Resource,
    pub(super) stack: Stack,
    pub(super) since: Option<Location>,
    pub(super) is_certain: bool,
    pub(super) waits_for: Option<Primitive>,
    /// Whether the waiters only take turns at waiting for something to do.
    pub(super) is_idle: bool,
}

/// Of all threads at one look.
pub(super) struct Moment {
    pub(super) at_ns: u64,
    pub(super) length_ns: u64,
    pub(super) runnable_ns: u64,
    pub(super) rayon_workers: usize,
    /// The only one of those that was at work.
    pub(super) lone_worker: Option<u32>,
    /// How often Tokio's workers got a CPU.
    pub(super) tokio_switches: u64,
    /// The same for all threads, and for those whose latest wait was for a socket.
    switches: [u64; 2],
}

/// Of all tasks at one census.
pub(super) struct TaskMoment {
    pub(super) at_ns: u64,
    pub(super) length_ns: u64,
    /// Those that ran or could.
    pub(super) running: u64,
    /// That of the most tasks that had yielded.
    pub(super) yielding: Option<Stack>,
    /// The same of those that ran or could.
    pub(super) restless: Option<Stack>,
    /// Whether a socket has woken one.
    serves_sockets: bool,
}

#[derive(Default)]
pub(super) struct Recent {
    pub(super) now_ns: u64,
    /// Since when looks have followed closely on each other.
    since_ns: u64,
    is_close: bool,
    spells: VecDeque<Spell>,
    holders: VecDeque<HolderSighting>,
    moments: VecDeque<Moment>,
    /// The threads whose latest wait was for a socket.
    at_sockets: HashSet<u32>,
    censuses: VecDeque<TaskMoment>,
}

impl Recent {
    pub(super) fn add(&mut self, look: &Inspection, step_ns: u64) {
        self.now_ns = look.ns;
        let was_close = std::mem::replace(&mut self.is_close, look.is_close);
        if !(was_close && look.is_close) || step_ns > LONGEST_NS {
            self.since_ns = look.ns;
            return self.forget_before(look.ns);
        }
        let roles = HashMap::<_, _>::from_iter(
            look.threads.iter().filter_map(|it| Some((it.tid, it.role?))),
        );
        let spell = |tid, length_ns, stack: &Stack, activity| {
            let (role, stack) = (roles.get(&tid).copied(), stack.clone());
            Spell {
                at_ns: look.ns,
                length_ns,
                tid: Some(tid),
                count: 1,
                peers: 1,
                role,
                stack,
                activity,
            }
        };
        for it in &look.samples {
            let activity =
                Activity::Running { effort: it.effort, cpu_ns: it.cpu_ns, entry: it.entry.clone() };
            self.spells.push_back(spell(it.tid, it.runnable_ns, &it.stack, activity));
        }
        for thread in &look.threads {
            let is_in_poll =
                thread.role.is_some_and(Role::polls_tasks) && thread.phase == Some(Phase::Working);
            if let Some(wait) = thread.party.wait.filter(|it| is_in_poll || it.on.is_lock()) {
                let activity = Activity::Waiting { wait, is_in_poll };
                self.spells.push_back(spell(thread.tid, step_ns, &thread.party.stack, activity));
            }
        }
        let with_role = |role| look.threads.iter().filter(move |it| it.role == Some(role));
        let is_parked = |phase| matches!(phase, Some(Phase::Idle | Phase::Joining));
        let at_work =
            Vec::from_iter(with_role(Role::RayonWorker).filter(|it| !is_parked(it.phase)));
        let is_at_socket = |it: &&ThreadView| {
            it.party.wait.map_or(self.at_sockets.contains(&it.tid), |it| {
                matches!(it.on, Primitive::Socket | Primitive::Poll | Primitive::Accept)
            })
        };
        let at_sockets = Vec::from_iter(look.threads.iter().filter(is_at_socket));
        self.at_sockets = at_sockets.iter().map(|it| it.tid).collect();
        self.moments.push_back(Moment {
            switches: [
                look.threads.iter().map(|it| it.switches).sum(),
                at_sockets.iter().map(|it| it.switches).sum(),
            ],
            at_ns: look.ns,
            length_ns: step_ns,
            runnable_ns: look.threads.iter().map(|it| it.runnable_ns).sum(),
            rayon_workers: with_role(Role::RayonWorker).count(),
            lone_worker: match at_work[..] {
                [only] if only.party.wait.is_none() => Some(only.tid),
                _ => None,
            },
            tokio_switches: with_role(Role::TokioWorker).map(|it| it.switches).sum(),
        });
        self.forget_before(look.ns.saturating_sub(LONGEST_NS));
        if let Some(excess) = self.spells.len().checked_sub(MOST_SPELLS) {
            self.since_ns = self.spells[excess].at_ns;
            self.spells.drain(..excess);
        }
    }

    pub(super) fn add_census(&mut self, at_ns: u64, step_ns: u64, census: &Census) {
        let running = census.groups.iter().filter(|it| it.on.is_none()).map(|it| it.count).sum();
        let root = |stack: &Stack| {
            stack
                .locations()
                .iter()
                .rfind(|it| it.own && !it.is_go_wrapper())
                .map(|it| it.function.clone())
        };
        let yields = |it: &Location| {
            !it.own
                && (it.function.ends_with("::yield_now")
                    || it.function.ends_with("runtime.Gosched"))
        };
        let yielding = census
            .groups
            .iter()
            .filter(|it| it.stack.locations().iter().take_while(|it| !it.own).any(yields));
        let yielding = yielding.max_by_key(|it| it.count).map(|it| it.stack.clone());
        let restless = census
            .groups
            .iter()
            .filter(|it| it.on.is_none())
            .max_by_key(|it| it.count)
            .map(|it| it.stack.clone());
        let serves_sockets =
            census.groups.iter().any(|it| it.on == Some(Primitive::Socket) && it.loops);
        self.censuses.push_back(TaskMoment {
            at_ns,
            length_ns: step_ns,
            running,
            yielding,
            restless,
            serves_sockets,
        });
        for group in census
            .groups
            .iter()
            .filter(|it| it.on.is_some_and(Primitive::is_lock))
            .take(MOST_SPELLS / 500)
        {
            let mut members = census.parties.iter().filter(|it| it.stack == group.stack);
            self.spells.extend(members.find_map(|it| it.wait).map(|wait| {
                Spell {
                    at_ns,
                    length_ns: step_ns,
                    tid: None,
                    count: group.count,
                    peers: census
                        .groups
                        .iter()
                        .filter(|it| root(&it.stack) == root(&group.stack))
                        .map(|it| it.count)
                        .sum(),
                    role: None,
                    stack: group.stack.clone(),
                    activity: Activity::Waiting { wait, is_in_poll: false },
                }
            }));
        }
    }

    pub(super) fn add_holders(&mut self, graph: &WaitGraph) {
        for queue in graph.queues.iter().filter(|it| it.on.is_lock()).take(MOST_SPELLS / 100) {
            let holder = graph.holder(queue).filter(|it| !it.is_bystander());
            let is_idle = graph.takes_turns(queue);
            self.holders.extend((is_idle || holder.is_some()).then(|| HolderSighting {
                at_ns: self.now_ns,
                resource: queue.resource,
                stack: holder.map(|it| it.party.stack.clone()).unwrap_or_default(),
                since: holder.and_then(|it| it.since.cloned()),
                is_certain: holder.is_some_and(|it| it.is_certain),
                waits_for: holder.and_then(|it| Some(it.party.wait?.on)),
                is_idle,
            }));
        }
    }

    fn forget_before(&mut self, ns: u64) {
        self.spells.drain(..self.spells.partition_point(|it| it.at_ns < ns));
        self.holders.drain(..self.holders.partition_point(|it| it.at_ns < ns));
        self.moments.drain(..self.moments.partition_point(|it| it.at_ns < ns));
        self.censuses.drain(..self.censuses.partition_point(|it| it.at_ns < ns));
    }

    /// The last `length_ns`, or as much as has been seen. `None` if that is too little for a share.
    pub(super) fn window(&self, length_ns: u64) -> Option<RecentWindow<'_>> {
        let length_ns = length_ns.min(self.now_ns - self.since_ns);
        (length_ns >= SHORTEST_NS).then(|| self.last(length_ns))
    }

    pub(super) fn last(&self, length_ns: u64) -> RecentWindow<'_> {
        RecentWindow {
            recent: self,
            from_ns: self.now_ns.saturating_sub(length_ns),
            ns: length_ns as f64,
        }
    }

    /// Whether its threads sleep and wake for their peers' sake.
    pub(super) fn serves_sockets(&self) -> bool {
        let window = self.last(SHORTEST_NS);
        let [all, at_sockets] =
            [0, 1].map(|at| window.moments().map(|it| it.switches[at]).sum::<u64>());
        let is_net =
            |it: &Location| it.function.contains("::net::") || it.function.starts_with("net.");
        // Most samples share a few stacks, and to search each sample would slow the looks.
        let mut searched = HashMap::new();
        let is_in_net = |it: &&Spell| {
            *searched
                .entry(it.stack.id())
                .or_insert_with(|| it.stack.locations().iter().any(is_net))
        };
        2 * at_sockets > all
            || window.censuses().any(|it| it.serves_sockets)
            || window.spells().filter(is_in_net).count() > 1
    }

    pub(super) fn hottest(&self) -> Option<Stack> {
        let running = || {
            self.last(SHORTEST_NS)
                .spells()
                .filter(|it| matches!(it.activity, Activity::Running { .. }))
        };
        let function = |it: &Spell| Some(it.stack.own()?.function.clone());
        let (hottest, ns) =
            heaviest(running().filter_map(|it| Some((function(it)?, it.length_ns))))?;
        let there = running().filter(|it| function(it).as_ref() == Some(&hottest));
        (2 * ns >= running().map(|it| it.length_ns).sum()).then(|| main_stack(there))?
    }
}

#[derive(Clone, Copy)]
pub(super) struct RecentWindow<'a> {
    recent: &'a Recent,
    pub(super) from_ns: u64,
    pub(super) ns: f64,
}

impl<'a> RecentWindow<'a> {
    pub(super) fn spells(self) -> impl Iterator<Item = &'a Spell> + Clone {
        let spells = &self.recent.spells;
        spells.range(spells.partition_point(|it| it.at_ns <= self.from_ns)..)
    }

    pub(super) fn holders(self) -> impl Iterator<Item = &'a HolderSighting> {
        self.recent.holders.iter().filter(move |it| it.at_ns > self.from_ns)
    }

    pub(super) fn moments(self) -> impl Iterator<Item = &'a Moment> + Clone {
        self.recent.moments.iter().filter(move |it| it.at_ns > self.from_ns)
    }

    pub(super) fn censuses(self) -> impl Iterator<Item = &'a TaskMoment> + Clone {
        self.recent.censuses.iter().filter(move |it| it.at_ns > self.from_ns)
    }

    /// Where 1.0 is one thread for the whole window.
    pub(super) fn threads_worth<'s>(self, spells: impl IntoIterator<Item = &'s Spell>) -> f64 {
        spells.into_iter().map(|it| it.length_ns as f64 * it.count as f64).sum::<f64>() / self.ns
    }
}

impl Spell {
    /// Stands for its line in the program's own code, or for its stack if it has none.
    pub(super) fn site(&self) -> Site {
        Site::of(&self.stack)
    }

    pub(super) fn effort(&self) -> Option<Effort> {
        if let Activity::Running { effort, .. } = self.activity { Some(effort) } else { None }
    }

    pub(super) fn wait(&self) -> Option<Wait> {
        if let Activity::Waiting { wait, .. } = self.activity { Some(wait) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Own(Location),
    Foreign(u64),
}

impl Site {
    pub(super) fn of(stack: &Stack) -> Self {
        let own = stack.own().map(|it| Location { inlined: false, ..it.clone() });
        own.map_or(Self::Foreign(stack.id()), Self::Own)
    }
}

/// From the beginning of the first to the end of the last. They are in order.
pub(super) fn span_of(spells: &[&Spell]) -> (u64, u64) {
    let from_ns = spells.first().map_or(0, |it| it.at_ns.saturating_sub(it.length_ns));
    (from_ns, spells.last().map_or(0, |it| it.at_ns))
}

/// The commonest stack of the commonest line.
pub(super) fn main_stack<'a>(spells: impl Iterator<Item = &'a Spell> + Clone) -> Option<Stack> {
    let weight = |it: &Spell| it.length_ns.saturating_mul(it.count).max(1);
    let (site, _) = heaviest(spells.clone().map(|it| (it.site(), weight(it))))?;
    heaviest(spells.filter(|it| it.site() == site).map(|it| (it.stack.clone(), weight(it))))
        .map(|it| it.0)
}
