//! One runtime's counters, clock and lists.

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::inspection::{BlockingPool, Readings};

use super::context::Handle;
use crate::dwarf::{DebugInfo, Value};
use crate::memory::Memory;

const MOST_LISTS: u64 = 1 << 16;
const MOST_WORKERS: u64 = 4096;

pub(in crate::tasks) struct Runtime<'a>(Value<'a>);

impl<'a> Runtime<'a> {
    pub(in crate::tasks) fn at(
        debug: &'a DebugInfo,
        memory: &'a dyn Memory,
        (of_type, address): Handle,
    ) -> Self {
        Self(Value { debug, memory, of_type, address })
    }

    /// The `tail` of each list of tasks, which points to the oldest.
    pub(in crate::tasks) fn tails(&self) -> Option<Vec<Value<'a>>> {
        self.0
            .part("shared.owned.list.lists")?
            .items(MOST_LISTS)?
            .map(|it| it.part("tail"))
            .collect()
    }

    /// Whether its lists are of a kind that we know, whatever they hold just now.
    pub(in crate::tasks) fn is_known(&self) -> bool {
        self.0.debug.route(&self.0.of_type, "shared.owned.list.lists.data_ptr.tail").is_some()
    }

    /// The time that its timers go by.
    pub(in crate::tasks) fn now_ms(&self, now_ns: u64) -> Option<u64> {
        let start = self.0.part("driver.time_source.start_time")?;
        let start_ns = start
            .number("tv_sec")?
            .checked_mul(1_000_000_000)?
            .checked_add(start.number("tv_nsec")?)?;
        Some(now_ns.checked_sub(start_ns)? / 1_000_000)
    }

    fn workers(&self) -> Vec<Value<'a>> {
        let Some(metrics) = self.0.part("shared.worker_metrics") else { return Vec::new() };
        match metrics.of_type.field("data_ptr") {
            Some(_) => metrics.items(MOST_WORKERS).into_iter().flatten().collect(),
            None => vec![metrics],
        }
    }

    /// The workers of the multi-threaded scheduler are threads of the pool too.
    fn workers_in_pool(&self) -> u64 {
        if self.0.of_type.path.contains("multi_thread") { self.workers().len() as u64 } else { 0 }
    }

    pub(in crate::tasks) fn pool(&self) -> Option<BlockingPool> {
        let limit =
            self.0.number("blocking_spawner.thread_cap")?.saturating_sub(self.workers_in_pool());
        Some(BlockingPool { queued: self.0.number("blocking_spawner.metrics.queue_depth")?, limit })
    }

    pub(in crate::tasks) fn add_readings(&self, Readings { counters, gauges }: &mut Readings) {
        let workers = self.workers();
        let parks = workers
            .iter()
            .map(|it| it.number("park_count"))
            .try_fold(0_u64, |sum, it| sum.checked_add(it?));
        for (counter, count) in [
            (Counter::TasksSpawned, self.0.number("shared.owned.list.added")),
            (Counter::SleepHalts, parks),
        ] {
            count.into_iter().for_each(|count| counters.add(counter, count));
        }
        let threads = self.0.number("blocking_spawner.metrics.num_threads");
        for (gauge, level) in [
            (Gauge::ProcessorsAlive, Some(workers.len() as u64)),
            (Gauge::TasksAlive, self.0.number("shared.owned.list.count")),
            (Gauge::QueueGlobal, self.0.number("shared.inject.len")),
            (Gauge::BlockingThreads, threads.map(|it| it.saturating_sub(self.workers_in_pool()))),
            (Gauge::BlockingIdle, self.0.number("blocking_spawner.metrics.num_idle_threads")),
            (Gauge::BlockingQueued, self.pool().map(|it| it.queued)),
        ] {
            level.into_iter().for_each(|level| {
                gauges.set(gauge, gauges.get(gauge).unwrap_or(0).saturating_add(level))
            });
        }
    }
}
