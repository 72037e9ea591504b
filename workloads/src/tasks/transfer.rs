//! A leader that spins until every other task has run. The tasks queued behind it run only if a
//! processor that has work of its own takes them, so this ends only on a scheduler that helps.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use super::group::TaskGroup;
use super::{Sparktop, TASKS, TaskRuntime};
use crate::plan::{Invocation, StopAfter, Workload, WorkloadResult, expect};

/// The lead moves by this prime, so that it does not follow the order of a queue.
const STRIDE: u64 = 1_000_003;

pub(crate) const TRANSFER: Workload = Workload {
    name: "transfer",
    about: "A leader spins until every other task has run, then passes the lead on",
    caption: "Tasks are stuck behind a spinning leader, and busy processors rescue them: see help.",
    round: "a change of leader",
    settings: &[TASKS],
    run: |cluster, job| cluster.block_on(transfer::<Sparktop>(job)),
};

struct Leadership {
    /// How many leads have been completed.
    round: CachePadded<AtomicU64>,
    /// For each task, one more than the latest round in which it has run.
    seen: Box<[CachePadded<AtomicU64>]>,
    limit: StopAfter,
}

/// An operation is one change of leader.
pub async fn transfer<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let tasks = job.processors * job.get(&TASKS);
    let table = Arc::new(Leadership {
        round: CachePadded::default(),
        seen: (0..tasks).map(|_| CachePadded::default()).collect(),
        limit: job.limit.clone(),
    });
    let mut group = TaskGroup::new();
    for task in 0..tasks {
        group.spawn::<R>(player::<R>(Arc::clone(&table), task));
    }
    let leads = group.total().await?;
    expect("the number of leads", leads, table.round.load(Acquire))?;
    job.limit.check(leads, 1)
}

async fn player<R: TaskRuntime>(table: Arc<Leadership>, task: u64) -> WorkloadResult {
    let mut leads = 0;
    loop {
        let round = table.round.load(Acquire);
        if !table.limit.allows(round) {
            return Ok(leads);
        }
        table.seen[task as usize].store(round + 1, Release);
        if round.wrapping_mul(STRIDE) % table.seen.len() as u64 == task && table.all_run_in(round) {
            table.round.store(round + 1, Release);
            leads += 1;
        }
        R::yield_now().await;
    }
}

impl Leadership {
    /// Spins until they have. Returns false if the workload is stopped first.
    fn all_run_in(&self, round: u64) -> bool {
        for seen in &self.seen {
            while seen.load(Acquire) <= round {
                if self.limit.control.is_over() {
                    return false;
                }
                std::hint::spin_loop();
            }
        }
        true
    }
}
