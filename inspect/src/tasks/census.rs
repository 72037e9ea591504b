//! One pass over every task.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use sparktop_model::inspection::{Census, Claim, Neglect, PartyId, Resource, ThreadView, Wait};
use sparktop_model::stack::{Primitive, Role, Stack};
use sparktop_model::units::time;

use super::kinds::HeaderLayout;
use super::tokio::Runtime;
use super::{Tasks, Unlisted};
use crate::block_cache::BlockCache;
use crate::census::{Count, TaskSighting};
use crate::dwarf::DebugInfo;
use crate::futures::{Awaiting, Detail, PlaceId};
use crate::memory::Memory;
use crate::task_state::TaskState;
use crate::threads::{Reader, Threads};

const MOST_TASKS: usize = 8 << 20;
/// Keeps the ids of sparktop's tasks from Tokio's, in a program that runs both.
const BESIDE_TOKIO: u64 = 1_000_000_000_000;
/// A timer that is late by so much has not been served.
const OVERDUE_MS: u64 = 40;
/// A poll this long may have taken a lock, which its task would not show yet.
const LONG_POLL_NS: u64 = 100_000_000;

struct Pass<'a> {
    count: Count<'a>,
    memory: &'a dyn Memory,
    views: &'a [ThreadView],
    /// The thread of each task that runs.
    runners: HashMap<u64, u32>,
    now_ms: Option<u64>,
    holds: Vec<(PartyId, u64, Option<PlaceId>)>,
    /// By semaphore, the permits that the first in its queue lacks.
    lacking: HashMap<u64, u64>,
    /// Those that were granted permits. Whether that matters is known when all have been seen.
    unpolled: Vec<(PartyId, Awaiting)>,
    /// The next task of each list.
    lists: VecDeque<u64>,
    ready: u64,
}

impl Tasks {
    pub(crate) fn census(
        &mut self,
        reader: &mut Reader,
        threads: &Threads,
        views: &[ThreadView],
        now_ns: u64,
    ) -> Option<Census> {
        let (binary, cache) = (Rc::clone(&self.program.binary), BlockCache::new(reader.memory));
        let (debug, mut history) = (binary.debug_info()?, std::mem::take(&mut self.history));
        let (holds, lacking, unpolled, lists) = Default::default();
        let runners = self.contexts.as_ref().map(|it| it.runners()).unwrap_or_default();
        let mut pass = Pass {
            count: history.count(now_ns),
            memory: &cache,
            views,
            runners,
            now_ms: None,
            holds,
            lacking,
            unpolled,
            lists,
            ready: 0,
        };
        self.unlisted = None;
        self.block_ons.retain(|tid| threads.all.contains_key(&tid));
        self.walker.scale.now_ns = now_ns;
        self.add_runtimes(&mut pass, debug, (reader, threads), now_ns);
        self.add_clusters(&mut pass, debug, (reader, threads), now_ns);
        let census = self.finish(pass, threads);
        self.history = history;
        self.unlisted.is_none().then_some(census)
    }

    fn add_runtimes(
        &mut self,
        pass: &mut Pass,
        debug: &DebugInfo,
        (reader, threads): (&mut Reader, &Threads),
        now_ns: u64,
    ) {
        let Some(handles) = self.contexts.as_ref().map(|it| it.handles()) else { return };
        // Workers prove that there is a runtime, and so that an empty list would be untrue.
        if handles.is_empty() && pass.views.iter().any(|it| it.role == Some(Role::TokioWorker)) {
            self.unlisted = Some(Unlisted::UnknownLayout("context"));
        }
        for handle in handles {
            self.walker.scale.sparktop_ids_from = BESIDE_TOKIO;
            let (address, runtime) = (handle.1, Runtime::at(debug, pass.memory, handle));
            let tails = runtime.tails().unwrap_or_default();
            let Some(layout) = tails
                .first()
                .and_then(|it| HeaderLayout::of(&debug.route(&it.of_type, "*")?.target))
            else {
                self.unlisted = self
                    .unlisted
                    .or((!runtime.is_known()).then_some(Unlisted::UnknownLayout("list of tasks")));
                continue;
            };
            pass.now_ms = runtime.now_ms(now_ns);
            pass.count.census.pools.extend(runtime.pool());
            pass.lists.extend(tails.iter().filter_map(|it| pass.memory.number(it.address, 8)));
            for view in pass.views {
                if self
                    .contexts
                    .as_ref()
                    .and_then(|it| it.of(view.tid)?.handle.as_ref())
                    .is_some_and(|it| it.1 == address)
                {
                    self.add_block_on(pass, reader, threads, view, now_ns);
                }
            }
            // Tasks are dealt to the lists in turn, so this is the order in which they were allocated.
            while let Some(address) =
                pass.lists.pop_front().filter(|_| pass.count.len() < MOST_TASKS)
            {
                match (address != 0).then(|| self.add_task(pass, &layout, address)) {
                    Some(Some(newer)) => pass.lists.push_back(newer),
                    Some(None) => reader.coverage.torn += 1,
                    None => {}
                }
            }
        }
    }

    fn add_clusters(
        &mut self,
        pass: &mut Pass,
        debug: &DebugInfo,
        (reader, threads): (&mut Reader, &Threads),
        now_ns: u64,
    ) -> Option<()> {
        let clusters = self.clusters.as_ref()?;
        let (layout, all, running) = (
            HeaderLayout::of(&clusters.header)?,
            clusters.all(debug, pass.memory),
            Vec::from_iter(clusters.runners()),
        );
        // The timers of a Tokio beside it are in its tasks too, and go by that one's clock.
        pass.now_ms = pass.now_ms.or(Some(now_ns / 1_000_000));
        let mut addresses = Vec::new();
        for (tid, address) in running {
            if let Some(task) = self.kinds.task(
                (&self.program, &mut self.walker.plans),
                &layout,
                pass.memory,
                address,
            ) {
                pass.runners.insert(task.id.wrapping_add(self.walker.scale.sparktop_ids_from), tid);
                addresses.extend((!task.kind.is_blocking_call).then_some(address));
            }
        }
        for cluster in all {
            let tasks = cluster.tasks();
            self.unlisted = self.unlisted.or(cluster
                .pool()
                .is_some()
                .then_some(Unlisted::UnknownLayout("list of tasks"))
                .filter(|_| tasks.is_none()));
            addresses.extend(tasks.into_iter().flatten());
            pass.count.census.pools.extend(cluster.pool());
            for view in pass.views {
                if self.clusters.as_ref()?.is_in(view.tid, &cluster)
                    && !pass.count.has(PartyId::BlockOn(view.tid))
                {
                    self.add_block_on(pass, reader, threads, view, now_ns);
                }
            }
        }
        // Neighbours in memory are then read together.
        addresses.sort_unstable();
        addresses.dedup();
        addresses
            .into_iter()
            .take(MOST_TASKS)
            .for_each(|address| _ = self.add_task(pass, &layout, address));
        Some(())
    }

    fn add_block_on(
        &mut self,
        pass: &mut Pass,
        reader: &Reader,
        threads: &Threads,
        view: &ThreadView,
        now_ns: u64,
    ) {
        let sighting = threads.all.get(&view.tid).and_then(|it| it.sighting.as_ref());
        let future = match sighting {
            Some(sighting) => self.block_ons.of(
                (reader.space, &mut self.walker),
                pass.memory,
                (view.tid, sighting),
                now_ns,
            ),
            None => self.block_ons.last_of(view.tid),
        };
        let Some(future) = future else { return };
        let awaiting = self.walker.walk(
            pass.memory,
            (Some(&future.plan), future.name),
            future.address,
            pass.now_ms.unwrap_or(0),
        );
        let within = view
            .party
            .stack
            .locations()
            .iter()
            .take_while(|it| it.own || !it.function.contains("::block_on"));
        let is_polled = !pass.runners.values().any(|&it| it == view.tid)
            && (sighting.is_none() || within.into_iter().any(|it| it.own));
        self.add(pass, PartyId::BlockOn(view.tid), awaiting, is_polled.then_some(view.tid), None);
    }

    /// Gives the next task of its list. Lists are walked from the oldest on, so that a link that breaks loses only new tasks.
    fn add_task(&mut self, pass: &mut Pass, layout: &HeaderLayout, address: u64) -> Option<u64> {
        let task = self
            .kinds
            .task((&self.program, &mut self.walker.plans), layout, pass.memory, address)
            .filter(|it| !it.state.has_ended)?;
        let number = task.id.wrapping_add(if layout.is_tokios {
            0
        } else {
            self.walker.scale.sparktop_ids_from
        });
        let (id, kind) = (PartyId::Task(number), &task.kind);
        if pass.count.has(id) || pass.unpolled.iter().any(|it| it.0 == id) {
            return None;
        }
        let awaiting = self.walker.walk(
            pass.memory,
            (kind.plan.as_ref(), kind.name),
            address.wrapping_add(kind.stage),
            pass.now_ms.unwrap_or(0),
        );
        let may_run = if layout.is_tokios { task.state.is_running } else { task.state.is_ready };
        let runner = pass.runners.get(&number).copied().filter(|_| may_run);
        self.add(pass, id, awaiting, runner, Some(task.state));
        Some(task.newer)
    }

    fn add(
        &mut self,
        pass: &mut Pass,
        id: PartyId,
        mut awaiting: Awaiting,
        runner: Option<u32>,
        state: Option<TaskState>,
    ) {
        const MOST_UNPOLLED: usize = 256;
        let is_ready = runner.is_none() && state.is_some_and(|it| it.is_ready);
        pass.ready += u64::from(is_ready);
        pass.lists.extend(awaiting.local_sets.drain(..));
        pass.holds.extend(
            awaiting
                .holds
                .iter()
                .map(|&(lock, since)| (runner.map_or(id, PartyId::Thread), lock, since)),
        );
        if runner.is_some() || is_ready || state.is_some_and(|it| it.is_running) {
            // Its chain is that of the await before.
            let stack = runner
                .and_then(|tid| pass.views.iter().find(|it| it.tid == tid))
                .map(|it| &it.party.stack);
            let own = stack.and_then(|it| {
                Some(&it.locations()[..=it.locations().iter().rposition(|it| it.own)?])
            });
            awaiting.stack = own.map_or(awaiting.stack, |it| Stack::new(it.iter().cloned()));
            let blocked =
                runner.and_then(|tid| pass.views.iter().find(|it| it.tid == tid)?.party.wait);
            awaiting.detail = blocked.map_or(Detail::None, |it| Detail::BlocksThread(it.on));
            return self.count(pass, id, &Awaiting { wait: None, ..awaiting }, is_ready, None);
        }
        let unknown = Wait { on: Primitive::Unknown, resource: None, has_way_out: true };
        let wait = awaiting.wait.get_or_insert(unknown);
        match (wait.resource, awaiting.detail) {
            (Some(Resource::Address(semaphore)), Detail::Lacks(permits)) => {
                _ = pass.lacking.insert(semaphore, permits)
            }
            (Some(Resource::End(PartyId::Task(call))), _) if wait.on == Primitive::BlockingCall => {
                wait.resource =
                    pass.runners.get(&call).map(|&tid| Resource::End(PartyId::Thread(tid)));
            }
            _ => {}
        }
        pass.count.census.has_overdue_work |= awaiting
            .deadline_ms
            .zip(pass.now_ms)
            .is_some_and(|(due, now)| due.saturating_add(OVERDUE_MS) < now);
        let has_no_waker = wait.on == Primitive::Unknown && state.is_some_and(|it| it.has_no_waker);
        match awaiting.unpolled.is_some() && pass.unpolled.len() < MOST_UNPOLLED {
            true => pass.unpolled.push((id, awaiting)),
            false => {
                self.count(pass, id, &awaiting, false, has_no_waker.then_some(&Neglect::NoWaker))
            }
        }
    }

    fn count(
        &mut self,
        pass: &mut Pass,
        id: PartyId,
        awaiting: &Awaiting,
        is_ready: bool,
        neglect: Option<&Neglect>,
    ) {
        let label = awaiting.label.and_then(|id| self.labels.name(&self.program, pass.memory, id));
        let Awaiting { stack, wait, is_timed, fingerprint, .. } = awaiting;
        let task = TaskSighting {
            id,
            stack,
            wait: *wait,
            is_ready,
            is_timed: *is_timed,
            label: label.as_ref(),
            created: None,
            neglect,
            fingerprint: *fingerprint,
        };
        let now_ms = pass.now_ms;
        pass.count.add(task, || match (awaiting.detail, *wait) {
            (Detail::BlocksThread(on), _) => Some(format!("its thread waits for {}", on.words())),
            (_, None) => None,
            (Detail::Deadline(ms), _) => Some(format!(
                "due in {}",
                time(ms.saturating_sub(now_ms?).saturating_mul(1_000_000))
            )),
            (Detail::Senders(1), _) => Some("empty, with 1 sender".to_owned()),
            (Detail::Senders(count), _) => Some(format!("empty, with {count} senders")),
            (_, Some(Wait { on: Primitive::Send, .. })) => Some("full".to_owned()),
            (_, Some(Wait { resource: Some(Resource::End(PartyId::Task(id))), .. })) => {
                Some(format!("task {id}"))
            }
            _ => None,
        });
    }

    fn finish(&mut self, mut pass: Pass, threads: &Threads) -> Census {
        for (id, awaiting) in std::mem::take(&mut pass.unpolled) {
            // Permits that nobody else wants are not missed.
            let is_wanted = |it: &(u64, _, _)| pass.lacking.contains_key(&it.0);
            let neglect = awaiting.unpolled.filter(is_wanted).map(|(_, on, owner)| {
                Neglect::Unpolled(on, owner.map(|it| self.walker.plans.place(it).clone()))
            });
            pass.holds
                .extend(awaiting.unpolled.map(|it| (id, it.0, it.2)).filter(|_| neglect.is_none()));
            self.count(&mut pass, id, &awaiting, false, neglect.as_ref());
        }
        let wanted = HashSet::from_iter(
            pass.count.wanted(|_| true).into_iter().chain(threads.wanted_locks().map(|it| it.0)),
        );
        let mut by_lock = HashMap::<u64, Vec<_>>::default();
        pass.holds
            .iter()
            .filter(|it| wanted.contains(&it.1))
            .for_each(|it| by_lock.entry(it.1).or_default().push((it.0, it.2)));
        let may_be_hidden =
            pass.views.iter().any(|it| it.party.wait.is_none() && it.poll_ns >= LONG_POLL_NS);
        let mut claims = Vec::new();
        self.claims.clear();
        for (lock, mut holders) in by_lock {
            // A guard that has been dropped stays in its future, and most often in one that waits for the lock again.
            let (resource, most) =
                (Resource::Address(lock), pass.lacking.get(&lock).map_or(1, |&it| it as usize));
            let waits_for_it = |id: PartyId| {
                pass.count.wait_of(id).is_some_and(|it| it.resource == Some(resource))
            };
            if holders.len() > most && !holders.iter().all(|it| waits_for_it(it.0)) {
                holders.retain(|it| !waits_for_it(it.0));
            }
            let is_certain = holders.len() <= most && !may_be_hidden;
            for (id, since) in holders {
                let claim = Claim {
                    resource,
                    is_certain,
                    since: since.map(|it| self.walker.plans.place(it).clone()),
                };
                match id {
                    PartyId::Thread(tid) => self.claims.entry(tid).or_default().push(claim),
                    _ => claims.push((id, claim)),
                }
            }
        }
        self.ready = pass.ready;
        pass.count.finish(claims)
    }
}
