//! How one set of counters rose during a window.

use crate::catalogue::{Counter, Route};
use crate::units::share;
use crate::values::Counters;

/// The rises of the counters of one processor, or of a whole source.
#[derive(Clone, Debug, Default)]
pub struct Change {
    deltas: Counters,
    elapsed_ns: u64,
    /// How many processors had that time to spend.
    processors: u64,
}

/// Where the processors' time went. Each part is a share of all of it, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeShares {
    /// Running work.
    pub busy: Option<f64>,
    /// Looking for work.
    pub search: Option<f64>,
    /// Asleep.
    pub halted: Option<f64>,
    /// Collecting garbage.
    pub gc: Option<f64>,
}

impl Change {
    /// The routes by which a processor takes a task from another's queue.
    pub const THEFTS: [Route; 3] = [Route::POP_HELP, Route::POP_STEAL, Route::POP_SEARCH];

    /// The counters of work taken from another processor: tasks by those routes, and sparks.
    pub const STEALS: [Counter; 5] = Counter::STEALS;

    pub(super) fn new(
        earlier: Option<&Counters>,
        later: &Counters,
        elapsed_ns: Option<u64>,
        processors: usize,
    ) -> Self {
        let Some(elapsed_ns) = elapsed_ns else { return Self::default() };
        let rise = |(counter, now): (Counter, u64)| {
            let before = earlier.map_or(Some(0), |earlier| earlier.get(counter))?;
            Some((counter, now.checked_sub(before)?))
        };
        let deltas = later.iter().filter_map(rise).collect();
        Self { deltas, elapsed_ns, processors: processors as u64 }
    }

    /// Of several rows in one window.
    pub(super) fn sum<'a>(changes: impl Iterator<Item = &'a Self>) -> Self {
        changes.fold(Self::default(), |mut sum, change| {
            sum.deltas.add_all(&change.deltas);
            sum.elapsed_ns = sum.elapsed_ns.max(change.elapsed_ns);
            sum.processors += change.processors;
            sum
        })
    }

    /// How much these counters rose between them, if any of them is known to.
    pub fn delta(&self, counters: &[Counter]) -> Option<u64> {
        self.deltas.sum(counters.iter().copied())
    }

    /// Busy time, but no more than the CPU time: it goes on while the kernel runs somebody else.
    pub fn work_ns(&self) -> Option<u64> {
        let cpu_ns = self.delta(&[Counter::OsCpu]).filter(|&ns| ns > 0);
        Some(self.delta(&[Counter::TimeBusy])?.min(cpu_ns.unwrap_or(u64::MAX)))
    }

    /// [`Self::delta`] per second.
    pub fn rate(&self, counters: &[Counter]) -> Option<f64> {
        self.delta(counters).map(|count| self.per_second(count))
    }

    /// The rate of something that happened so many times in the window.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 * 1e9 / self.elapsed_ns as f64
    }

    /// The share of the attempts on these routes that worked, if there were any.
    pub fn hit_rate(&self, routes: &[Route]) -> Option<f64> {
        let both =
            |route: &Route| self.deltas.get(route.success).zip(self.deltas.get(route.attempt));
        let (successes, attempts) = routes
            .iter()
            .filter_map(both)
            .reduce(|sum, next| (sum.0.saturating_add(next.0), sum.1.saturating_add(next.1)))?;
        // The two are not read at the same instant, so a success can fall in the next window.
        share(Some(successes.min(attempts)), Some(attempts))
    }

    /// The share of all work taken from queues and spark pools that this counter counts.
    pub fn share_of_work(&self, counter: Counter) -> Option<f64> {
        let pops = Route::POPS.into_iter().map(|route| route.success);
        share(self.deltas.get(counter), self.deltas.sum(pops.chain([Counter::SparksConverted])))
    }

    /// The share of the processors' time that a counter of nanoseconds took up.
    pub fn share_of_time(&self, counter: Counter) -> Option<f64> {
        // A tally that is preempted reads a processor's time well before the frame's. The three
        // parts are read together, so where all are known their sum is the better whole.
        let parts = [Counter::TimeBusy, Counter::TimeSearch, Counter::TimeHalted];
        let all_known = parts.iter().all(|&part| self.deltas.get(part).is_some());
        let available = match self.delta(&parts) {
            Some(sum) if all_known && parts.contains(&counter) => sum,
            _ => self.elapsed_ns.saturating_mul(self.processors),
        };
        Some(share(self.deltas.get(counter), Some(available))?.min(1.0))
    }

    /// How fast a counter of nanoseconds rose, where 1.0 is one core's worth.
    pub fn cores(&self, counter: Counter) -> Option<f64> {
        share(self.deltas.get(counter), Some(self.elapsed_ns))
    }

    /// Where the time went.
    pub fn time_shares(&self) -> TimeShares {
        TimeShares {
            busy: self.share_of_time(Counter::TimeBusy),
            search: self.share_of_time(Counter::TimeSearch),
            halted: self.share_of_time(Counter::TimeHalted),
            gc: self.share_of_time(Counter::TimeGc),
        }
    }
}
