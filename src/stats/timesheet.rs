//! Where one processor's time went.

use std::sync::Mutex;
use std::time::Instant;

use sparktop_model::catalogue::Counter;
use sparktop_model::frame::State;
use sparktop_model::units::nanoseconds;
use sparktop_model::values::Counters;

use crate::lock::Unpoisoned;

/// The clock is read only when the state changes, never between two polls.
///
/// Both sides read the clock while they hold the lock. With a lock-free record, a tally could
/// book time to a state that the processor had already left, and the next frame would fall.
pub(crate) struct Timesheet(Mutex<Sheet>);

#[derive(Clone, Copy)]
struct Sheet {
    state: State,
    /// Whether work in hand waits for a spark.
    waiting: bool,
    since: Instant,
    busy_ns: u64,
    search_ns: u64,
    halted_ns: u64,
    waited_ns: u64,
}

impl Sheet {
    fn book_until(&mut self, now: Instant) {
        let account = match self.state {
            State::Running => &mut self.busy_ns,
            State::Searching => &mut self.search_ns,
            State::Halted | State::Gc | State::Unknown => &mut self.halted_ns,
        };
        let spent_ns = nanoseconds(now.saturating_duration_since(self.since));
        *account += spent_ns;
        self.waited_ns += if self.waiting { spent_ns } else { 0 };
        self.since = now;
    }
}

impl Timesheet {
    /// Time before the thread has started, and after it has ended, counts as halted.
    pub(crate) fn starting(since: Instant) -> Self {
        Self(Mutex::new(Sheet {
            state: State::Unknown,
            waiting: false,
            since,
            busy_ns: 0,
            search_ns: 0,
            halted_ns: 0,
            waited_ns: 0,
        }))
    }

    /// Changes the state, and returns the time at which it did.
    pub(crate) fn enter(&self, state: State) -> Instant {
        self.change(state, false)
    }

    /// The same, for a processor that waits for a spark.
    pub(crate) fn wait(&self, state: State) -> Instant {
        self.change(state, true)
    }

    fn change(&self, state: State, waiting: bool) -> Instant {
        let mut sheet = self.0.lock().unpoisoned();
        sheet.book_until(Instant::now());
        (sheet.state, sheet.waiting) = (state, waiting);
        sheet.since
    }

    /// Whether work in hand waits for a spark.
    pub(crate) fn is_waiting(&self) -> bool {
        self.0.lock().unpoisoned().waiting
    }

    /// Writes the times up to now into `counters`. Returns the present state, and whether it is a
    /// wait for a spark.
    pub(crate) fn read(&self, counters: &mut Counters) -> (State, bool) {
        let mut sheet = self.0.lock().unpoisoned();
        sheet.book_until(Instant::now());
        counters.set(Counter::TimeBusy, sheet.busy_ns);
        counters.set(Counter::TimeSearch, sheet.search_ns);
        counters.set(Counter::TimeHalted, sheet.halted_ns);
        counters.set(Counter::SparksWait, sheet.waited_ns);
        (sheet.state, sheet.waiting)
    }
}
