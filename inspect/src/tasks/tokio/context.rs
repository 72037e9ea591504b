//! Tokio's thread-local `CONTEXT`: a thread's runtime, its task, and how long it has been in one poll.

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::inspection::{Phase, ThreadView};
use sparktop_model::stack::Role;

use crate::dwarf::{DebugInfo, Type, Value};
use crate::elf::Elf;
use crate::memory::Memory;
use crate::tasks::Unlisted;
use crate::threads::Threads;

pub(in crate::tasks) struct Contexts {
    of_type: Rc<Type>,
    /// How far it lies below the thread pointer.
    below: u64,
    threads: HashMap<u32, ThreadContext>,
}

/// A runtime's `Arc<Handle>`, by the type and the address of what that points to.
pub(in crate::tasks) type Handle = (Rc<Type>, u64);

#[derive(Default)]
pub(in crate::tasks) struct ThreadContext {
    pub(in crate::tasks) handle: Option<Handle>,
    pub(in crate::tasks) task: Option<u64>,
    /// How many tasks it has taken, while it is a worker.
    tick: Option<u64>,
    /// Since when both have been the same.
    since_ns: u64,
}

impl Contexts {
    pub(in crate::tasks) fn find(debug: &DebugInfo, elf: &Elf) -> Result<Self, Unlisted> {
        // Line tables have no variables.
        let (of_type, offset) = debug
            .thread_local(&["tokio", "runtime", "context", "CONTEXT"])
            .ok_or(Unlisted::NoDebugInfo)?;
        let is_known = ["current.handle", "current_task_id", "scheduler.inner"]
            .into_iter()
            .all(|it| debug.route(&of_type, it).is_some());
        let below =
            elf.thread_locals_size().and_then(|it| it.checked_sub(offset)).filter(|_| is_known);
        Ok(Self {
            of_type,
            below: below.ok_or(Unlisted::UnknownLayout("context"))?,
            threads: HashMap::default(),
        })
    }

    pub(in crate::tasks) fn retain(&mut self, threads: &Threads) {
        self.threads.retain(|tid, _| threads.all.contains_key(tid));
    }

    /// Gives the view what the runtime says of its thread, which is more exact than its stack.
    pub(in crate::tasks) fn look(
        &mut self,
        (debug, memory): (&DebugInfo, &dyn Memory),
        pointer: Option<u64>,
        view: &mut ThreadView,
        now_ns: u64,
    ) {
        let known = self.threads.entry(view.tid).or_default();
        if let Some(address) = pointer.map(|it| it.wrapping_sub(self.below)) {
            known.read(&Value { debug, memory, of_type: Rc::clone(&self.of_type), address });
        }
        known.correct(view, now_ns);
    }

    pub(in crate::tasks) fn of(&self, tid: u32) -> Option<&ThreadContext> {
        self.threads.get(&tid)
    }

    /// Those that any thread is in.
    pub(in crate::tasks) fn handles(&self) -> Vec<Handle> {
        let mut handles = Vec::from_iter(self.threads.values().filter_map(|it| it.handle.clone()));
        handles.sort_by_key(|it| it.1);
        handles.dedup_by_key(|it| it.1);
        handles
    }

    /// The thread that runs each task or blocking call.
    pub(in crate::tasks) fn runners(&self) -> HashMap<u64, u32> {
        self.threads.iter().filter_map(|(&tid, it)| Some((it.task?, tid))).collect()
    }
}

impl ThreadContext {
    fn read(&mut self, context: &Value) {
        let handle = || context.part("current.handle")?.variant()?.variant()?.part("__0.*.data");
        let task = context.number("current_task_id").filter(|&it| it != 0);
        let tick = (|| context.part("scheduler.inner.*")?.variant()?.number("core.tick"))();
        if (task, tick) != (self.task, self.tick) {
            self.since_ns = crate::clock::now_ns();
        }
        (self.handle, self.task, self.tick) =
            (handle().map(|it| (it.of_type, it.address)), task, tick);
    }

    fn correct(&self, view: &mut ThreadView, now_ns: u64) {
        if self.tick.is_none() {
            // With a task and no worker's core it is in a blocking call, or has handed its core on.
            if self.task.is_some() && view.role.is_none() {
                (view.role, view.phase) = (Some(Role::BlockingPool), Some(Phase::Working));
            }
            return;
        }
        view.role = Some(Role::TokioWorker);
        // The stack of one that waits is exact. That of one that runs may be a sample old.
        view.phase = match (view.party.wait, view.phase) {
            (Some(_), Some(phase)) if phase != Phase::Plain => Some(phase),
            _ if self.task.is_some() => Some(Phase::Working),
            (_, Some(Phase::Driving)) => Some(Phase::Driving),
            _ => Some(Phase::Idle),
        };
        view.poll_ns = if view.phase == Some(Phase::Idle) {
            0
        } else {
            now_ns.saturating_sub(self.since_ns).max(1)
        };
    }
}
