//! Tokio's metrics under our names. `docs/tokio.md` has the same mapping as a table.

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::values::{Counters, Gauges};
use tokio::runtime::RuntimeMetrics;

use super::progress::Published;

pub(super) fn published(metrics: &RuntimeMetrics, worker: usize) -> Published {
    Published {
        busy: metrics.worker_total_busy_duration(worker),
        parks_and_unparks: metrics.worker_park_unpark_count(worker),
    }
}

/// Tokio's totals since the runtime began, and its levels, for a worker or for the whole.
#[derive(Default)]
pub(super) struct TokioMetrics {
    pub(super) counters: Counters,
    pub(super) gauges: Gauges,
}

pub(super) fn of_worker(metrics: &RuntimeMetrics, worker: usize) -> TokioMetrics {
    let mut reading = TokioMetrics::default();
    // Both come from one number, so that they agree.
    let parks_and_unparks = metrics.worker_park_unpark_count(worker);
    reading.counters.set(Counter::SleepHalts, parks_and_unparks.div_ceil(2));
    reading.counters.set(Counter::SleepExits, parks_and_unparks / 2);
    #[cfg(tokio_unstable)]
    {
        let stolen = metrics.worker_steal_count(worker);
        let steals = metrics.worker_steal_operations(worker);
        reading.counters.add_all(&Counters::from_iter([
            (Counter::TasksRuns, metrics.worker_poll_count(worker)),
            (Counter::PushLocalSuccess, metrics.worker_local_schedule_count(worker)),
            (Counter::PopStealSuccess, steals),
            (Counter::PopMoved, stolen.saturating_sub(steals)),
            (Counter::QueueOverflows, metrics.worker_overflow_count(worker)),
            (Counter::SleepNoops, metrics.worker_noop_count(worker)),
        ]));
        reading.gauges.set(Gauge::TasksReady, metrics.worker_local_queue_depth(worker) as u64);
    }
    reading
}

/// What belongs to no worker. Its `tasks.ready` lacks only their queues.
pub(super) fn of_runtime(metrics: &RuntimeMetrics) -> TokioMetrics {
    let mut reading = TokioMetrics::default();
    let global = metrics.global_queue_depth() as u64;
    reading.gauges.set(Gauge::TasksAlive, metrics.num_alive_tasks() as u64);
    reading.gauges.set(Gauge::QueueGlobal, global);
    #[cfg(tokio_unstable)]
    {
        reading.counters = Counters::from_iter([
            (Counter::TasksSpawned, metrics.spawned_tasks_count()),
            (Counter::PushExternSuccess, metrics.remote_schedule_count()),
            (Counter::PreemptBudget, metrics.budget_forced_yield_count()),
        ]);
        reading.gauges.add_all(&Gauges::from_iter([
            (Gauge::TasksReady, global),
            (Gauge::BlockingThreads, metrics.num_blocking_threads() as u64),
            (Gauge::BlockingIdle, metrics.num_idle_blocking_threads() as u64),
            (Gauge::BlockingQueued, metrics.blocking_queue_depth() as u64),
        ]));
    }
    reading
}

/// Makes Tokio's totals count from the start of the watch, as the frames' time does.
pub(super) struct SinceStart {
    start: Counters,
    highest: Counters,
}

impl SinceStart {
    pub(super) fn new(mut start: Counters) -> Self {
        // A halt in progress counts, so that no worker comes back more often than it went.
        if let Some(exits) = start.get(Counter::SleepExits) {
            start.set(Counter::SleepHalts, exits);
        }
        Self { start, highest: Counters::default() }
    }

    /// A difference of two metrics can dip while Tokio writes them, and a counter must not.
    pub(super) fn rise_to(&mut self, now: &Counters) -> Counters {
        for (counter, total) in now.iter() {
            let rise = total.saturating_sub(self.start.get(counter).unwrap_or(0));
            self.highest.set(counter, rise.max(self.highest.get(counter).unwrap_or(0)));
        }
        self.highest.clone()
    }
}
