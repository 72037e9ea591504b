//! The rows of threads that belong to a scheduler.

use std::collections::HashMap;

use crate::evidence::WorkerRow;
use crate::findings::MS;
use crate::frame::{Doing, State};
use crate::inspection::{Inspection, Phase, ThreadView};
use crate::stack::Role;

/// A cluster's time slice, from which a row shows its hold.
const HELD_NS: u64 = 10 * MS;

#[derive(Default)]
pub(super) struct Workers {
    /// By thread.
    busy_ns: HashMap<u32, u64>,
    /// With that of the threads that have ended.
    all_ns: Option<u64>,
}

fn is_worker(thread: &&ThreadView) -> bool {
    thread.role.is_some_and(|it| it != Role::GoWorker)
}

fn is_at_work(thread: &ThreadView) -> bool {
    !matches!(thread.phase, Some(Phase::Idle | Phase::Joining))
}

impl Workers {
    /// A worker is busy while it is runnable, which is exact, or blocked in its work, which is sampled.
    pub(super) fn add(&mut self, look: &Inspection, step_ns: u64) {
        let before = std::mem::take(&mut self.busy_ns);
        for thread in look.threads.iter().filter(is_worker) {
            let is_blocked = thread.party.wait.is_some() && is_at_work(thread);
            let ns = if is_blocked { step_ns } else { thread.runnable_ns.min(step_ns) };
            self.busy_ns.insert(thread.tid, before.get(&thread.tid).unwrap_or(&0) + ns);
            *self.all_ns.get_or_insert(0) += ns;
        }
    }

    pub(super) fn busy_ns(&self) -> Option<u64> {
        self.all_ns
    }

    pub(super) fn rows(&self, look: &Inspection) -> Vec<WorkerRow> {
        let row = |thread: &ThreadView| {
            let role = thread.role?;
            let (state, doing) = match (is_at_work(thread), thread.party.wait) {
                (true, _) if role.polls_tasks() && thread.phase == Some(Phase::Working) => {
                    (State::Running, Some(Doing::Task))
                }
                (true, _) => (State::Running, None),
                (false, _) if thread.phase == Some(Phase::Joining) => {
                    (State::Halted, Some(Doing::Wait))
                }
                (false, Some(_)) => (State::Halted, None),
                (false, None) => (State::Searching, None),
            };
            Some(WorkerRow {
                tid: thread.tid,
                role,
                state,
                doing,
                held_ns: Some(thread.poll_ns)
                    .filter(|&ns| ns >= HELD_NS && doing == Some(Doing::Task)),
                site: thread
                    .party
                    .stack
                    .own()
                    .filter(|_| state == State::Running)
                    .map(|it| it.place().into()),
                busy_ns: *self.busy_ns.get(&thread.tid)?,
            })
        };
        look.threads.iter().filter(is_worker).filter_map(row).collect()
    }
}
