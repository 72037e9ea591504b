//! Which threads are in one runtime. See Note "Context".

use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::context::{Anchor, Layout, OwnMemory, ThreadContext};
use crate::cpu_time;
use crate::stats::kernel::KernelThread;

/// The times between two searches of all threads: when one is missed, and otherwise.
const BETWEEN_SEARCHES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// After a search we rest at least this many times as long, which bounds them to 0.5% of a core.
const REST_FACTOR: u32 = 200;
/// How many threads that are no workers we follow.
const MOST_OTHERS: usize = 8;

pub(super) struct Census {
    layout: &'static Layout,
    runtime: usize,
    members: Vec<Member>,
    searched: Option<(Instant, Duration)>,
}

struct Member {
    thread: KernelThread,
    anchor: Anchor,
    /// At the latest search.
    was_driver: bool,
}

/// A runtime's threads at one look.
#[derive(Default)]
pub(super) struct RuntimeThreads<'a> {
    /// Those that run a worker, each with whether it is in a poll. One that calls `block_on` from
    /// `block_in_place` looks the same, so there may be more than workers.
    pub(super) drivers: Vec<(&'a KernelThread, bool)>,
    /// Others that are polling a task of a `LocalSet`, with its id.
    pub(super) in_local_tasks: Vec<(&'a KernelThread, u64)>,
}

/// What a look needs to know.
#[derive(Clone, Copy)]
pub(super) struct Query {
    /// Since when a worker has stood still, the latest of them. Without one, drivers are not read.
    pub(super) still_since: Option<Instant>,
    pub(super) workers: usize,
}

impl Census {
    pub(super) fn of(runtime: &Handle) -> Option<Self> {
        let layout = Layout::get()?;
        let mut census = Self {
            layout,
            runtime: layout.identify(runtime)?,
            members: Vec::new(),
            searched: None,
        };
        census.add(&KernelThread::current()?, Anchor::of_this_thread());
        Some(census)
    }

    /// If not, it has only the threads that were added.
    pub(super) fn is_complete(&self) -> bool {
        self.layout.finds_threads()
    }

    /// For a thread that has told of itself.
    pub(super) fn add(&mut self, thread: &KernelThread, anchor: Anchor) {
        if self.members.iter().all(|it| it.thread.tid != thread.tid) {
            // A new thread may have the memory of one that has ended.
            self.members.retain(|it| it.anchor != anchor);
            self.members.push(Member { thread: thread.clone(), anchor, was_driver: false });
        }
    }

    /// `None` once the process may not read its own memory, as after a change of user.
    pub(super) fn look(&mut self, now: Instant, query: Query) -> Option<RuntimeThreads<'_>> {
        let memory = OwnMemory::open()?;
        if self.is_search_due(now, query) {
            let cpu_before = cpu_time::of_thread();
            self.search(&memory);
            self.searched =
                Some((now, cpu_time::of_thread().saturating_sub(cpu_before) * REST_FACTOR));
        }
        let mut threads = RuntimeThreads::default();
        for member in self.members.iter().filter(|it| query.still_since.is_some() || !it.was_driver)
        {
            match self.context_inside(&memory, member.anchor) {
                Some(it) if it.has_scheduler => {
                    threads.drivers.push((&member.thread, it.is_polling))
                }
                Some(ThreadContext {
                    has_local_set: true,
                    is_polling: true,
                    task: Some(task),
                    ..
                }) => {
                    threads.in_local_tasks.push((&member.thread, task));
                }
                _ => {}
            }
        }
        Some(threads)
    }

    fn is_search_due(&self, now: Instant, query: Query) -> bool {
        let Some((then, rest)) = self.searched else { return true };
        // A worker that stands still may have changed threads, or have got its first.
        let lacks_one = self.members.iter().filter(|it| it.was_driver).count() != query.workers;
        let is_wanted =
            |since| now - since >= BETWEEN_SEARCHES[0] / 2 && (then < since || lacks_one);
        now - then
            >= rest.max(BETWEEN_SEARCHES[usize::from(!query.still_since.is_some_and(is_wanted))])
    }

    fn context_inside(&self, memory: &OwnMemory, anchor: Anchor) -> Option<ThreadContext> {
        self.layout.read(memory, anchor).filter(|it| it.is_inside && it.runtime == self.runtime)
    }

    fn search(&mut self, memory: &OwnMemory) {
        let (earlier, mut others) = (std::mem::take(&mut self.members), Vec::new());
        for thread in KernelThread::all() {
            let known = earlier.iter().find(|it| it.thread.tid == thread.tid).map(|it| it.anchor);
            let Some(anchor) = self.layout.anchor_of(&thread).or(known) else { continue };
            let context = self.context_inside(memory, anchor);
            let member =
                Member { thread, anchor, was_driver: context.is_some_and(|it| it.has_scheduler) };
            if member.was_driver {
                self.members.push(member);
            } else if context.is_some() || known.is_some() {
                others.push((context.is_none_or(|it| !it.has_local_set), member));
            }
        }
        others.sort_by_key(|(is_plain, it)| (*is_plain, it.thread.tid));
        self.members.extend(others.into_iter().take(MOST_OTHERS).map(|it| it.1));
    }
}
