//! How often a process's threads are read: as asked, unless there are so many that it costs too much.

use std::time::{Duration, Instant};

use crate::sources::cpu_time;

/// A frame is followed by a rest of this many times its cost, which makes about 3% of a core.
const REST_FACTOR: u32 = 33;
/// With fewer threads, whoever asks for a high rate gets it.
const MANY_THREADS: usize = 100;
/// Showing and recording a frame is part of its cost, but no more than this many times the reading.
const MOST_COST_PER_READING: u32 = 4;

const NOTE: &str = "The process has so many threads or goroutines that they are read less often than asked, to \
    keep sparktop under 5% of a core.";

#[derive(Debug)]
pub(super) struct Pace {
    pub(super) asked: Duration,
    latest: Option<SampleCost>,
}

#[derive(Clone, Copy, Debug)]
struct SampleCost {
    began: Instant,
    /// The CPU time of our whole process then.
    process_cpu: Duration,
    /// Zero with few threads.
    cost: Duration,
}

pub(super) struct SampleStart {
    reading: SampleCost,
    thread_cpu: Duration,
    /// What the frame before cost in all.
    earlier_cost: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { asked: Duration::from_millis(250), latest: None }
    }
}

impl SampleCost {
    fn cost_so_far(self) -> Duration {
        let since = cpu_time::of_this_process().saturating_sub(self.process_cpu);
        since.min(self.cost * MOST_COST_PER_READING)
    }
}

impl Pace {
    pub(super) fn due(&self) -> Instant {
        self.latest.map_or_else(Instant::now, |it| it.began + self.interval(it.cost_so_far()))
    }

    fn interval(&self, cost: Duration) -> Duration {
        let tenths = (cost * REST_FACTOR).as_millis().div_ceil(100) as u64;
        if cost * REST_FACTOR > self.asked {
            Duration::from_millis(100 * tenths)
        } else {
            self.asked
        }
    }

    pub(super) fn begin(&self) -> SampleStart {
        let (began, process_cpu) = (Instant::now(), cpu_time::of_this_process());
        SampleStart {
            reading: SampleCost { began, process_cpu, cost: Duration::ZERO },
            thread_cpu: cpu_time::of_this_thread(),
            earlier_cost: self.latest.map_or(Duration::ZERO, SampleCost::cost_so_far),
        }
    }

    /// The interval to expect, and a note if that is not the one asked for.
    pub(super) fn end(
        &mut self,
        measure: SampleStart,
        threads: usize,
    ) -> (Duration, Option<&'static str>) {
        let SampleStart { mut reading, thread_cpu, earlier_cost } = measure;
        if threads >= MANY_THREADS {
            reading.cost = cpu_time::of_this_thread().saturating_sub(thread_cpu);
        }
        self.latest = Some(reading);
        let interval = self.interval(reading.cost.max(earlier_cost));
        (interval, (interval > self.asked).then_some(NOTE))
    }
}
