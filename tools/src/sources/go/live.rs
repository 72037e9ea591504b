//! A running Go program's scheduler, in place of the rows of the kernel's view.

use sparktop_inspect::go::{GoRuntime, GoScheduler, ProcessorStatus};
use sparktop_model::catalogue::Gauge;
use sparktop_model::frame::{FrameData, ProcessorData, State};
use sparktop_model::values::Gauges;

use super::totals::GoTotals;

/// A read fails if the runtime grows a list meanwhile.
const TRIES: usize = 3;

#[derive(Debug)]
pub(crate) struct LiveGo {
    runtime: GoRuntime,
    totals: GoTotals,
    /// By P, at the latest read that worked.
    ticks: Vec<u32>,
    goroutines: u64,
}

impl LiveGo {
    pub(crate) fn new(runtime: GoRuntime) -> Self {
        Self { runtime, totals: GoTotals::default(), ticks: Vec::new(), goroutines: 0 }
    }

    /// How many there were to read the last time.
    pub(crate) fn goroutines(&self) -> u64 {
        self.goroutines
    }

    pub(crate) fn read(&self) -> Option<GoScheduler> {
        (0..TRIES).find_map(|_| self.runtime.scheduler())
    }

    /// `frame` has the kernel's view. Without a `scheduler` the counters stand, and levels are absent.
    pub(crate) fn fill(&mut self, frame: &mut FrameData, scheduler: Option<GoScheduler>) {
        // No thread belongs to a P for long.
        frame.outside = frame.total.clone();
        if let Some(scheduler) = &scheduler {
            self.ticks = scheduler.processors.iter().map(|it| it.ticks).collect();
            self.goroutines = scheduler.goroutines;
            frame.gauges.add_all(&gauges(scheduler));
        }
        let row = |id: u32| {
            let mut row = ProcessorData { id, ..ProcessorData::default() };
            if let Some(processor) = scheduler.as_ref().map(|it| &it.processors[id as usize]) {
                row.gauges.set(Gauge::TasksReady, processor.queue.into());
                row.state = match processor.status {
                    ProcessorStatus::Idle => State::Halted,
                    ProcessorStatus::Spinning => State::Searching,
                    ProcessorStatus::Running => State::Running,
                    ProcessorStatus::Stopped => State::Gc,
                };
            }
            row.into()
        };
        frame.processors = (0..self.ticks.len() as u32).map(row).collect();
        self.totals.complete(frame, &self.ticks);
    }
}

fn gauges(GoScheduler { processors, goroutines, runnable }: &GoScheduler) -> Gauges {
    let count = |status| processors.iter().filter(|it| it.status == status).count() as u64;
    let local = processors.iter().map(|it| u64::from(it.queue) + u64::from(it.has_next)).sum();
    Gauges::from_iter([
        (Gauge::TasksAlive, *goroutines),
        (Gauge::TasksReady, (*runnable).max(local)),
        (Gauge::QueueGlobal, runnable.saturating_sub(local)),
        (Gauge::ThreadsSpinning, count(ProcessorStatus::Spinning)),
        (Gauge::ProcessorsIdle, count(ProcessorStatus::Idle)),
    ])
}
