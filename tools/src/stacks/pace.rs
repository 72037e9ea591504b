//! How often and how deeply a process is looked into.

use sparktop_inspect::Depth;

const MS: u64 = 1_000_000;
/// On average. Each gap differs, so that looks keep step with no timer of the program.
const CLOSE_GAP_NS: u64 = 20 * MS;
const CLOSE_CENSUS_GAP_NS: u64 = 280 * MS;
/// Two of these prove a deadlock.
const VERDICT_CENSUS_GAP_NS: u64 = 125 * MS;
/// While a poll is long, the tasks tell whether any waits for it.
const URGENT_CENSUS_GAP_NS: u64 = 60 * MS;
const LIGHT_GAP_NS: u64 = 1000 * MS;
const LIGHT_CENSUS_GAP_NS: u64 = 10_000 * MS;
/// For so long after a cause, the daemon looks closely.
const ALERT_NS: u64 = 4000 * MS;
/// Being busy is a cause no more often than this.
const BETWEEN_CHECKUPS_NS: u64 = 60_000 * MS;

/// What the stacks are read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// One answer, soon.
    Verdict,
    /// A view that may stay open for hours.
    LiveView,
    /// The daemon's record, for which a process is looked at closely only when there is cause.
    History,
    /// The list of all processes, which is as sparing.
    List,
}

impl Purpose {
    /// How many times its own cost the rest after a look is, and that after a census.
    fn rests(self) -> (u64, u64) {
        match self {
            Self::Verdict => (30, 4),
            Self::LiveView => (33, 36),
            Self::History | Self::List => (66, 200),
        }
    }

    pub(super) fn rest_ns(self, after: Cost) -> u64 {
        let rest_ns = after.usual_ns * self.rests().0;
        // Five seconds must have several looks, even at thousands of threads.
        if self == Self::Verdict {
            rest_ns.min((after.usual_ns * 14).max(200 * MS))
        } else {
            rest_ns
        }
    }
}

/// The usual CPU time of some work. A lone outlier, such as reading a binary's tables, counts for
/// little, and several are soon forgotten once the work is cheap again.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    usual_ns: u64,
    latest_ns: u64,
}

impl Cost {
    fn add(&mut self, ns: u64) {
        let average_ns = (self.usual_ns * 2 + ns.min(self.usual_ns * 8 + 2 * MS)) / 3;
        let usual_ns = average_ns.clamp(ns.min(self.latest_ns), 4 * ns);
        *self = Self { usual_ns, latest_ns: ns };
    }
}

/// Of one process.
pub(super) struct Pace {
    purpose: Purpose,
    pub(super) due_ns: u64,
    pub(super) look: Cost,
    /// The costs of the last two. The first census also reads layouts, and so counts for nothing.
    census_ns: [u64; 2],
    counted_ns: u64,
    is_urgent: bool,
    alert_until_ns: u64,
    next_checkup_ns: u64,
}

impl Pace {
    pub(super) fn new(purpose: Purpose) -> Self {
        let (look, census_ns) = Default::default();
        Self {
            purpose,
            due_ns: 0,
            look,
            census_ns,
            counted_ns: 0,
            is_urgent: false,
            alert_until_ns: 0,
            next_checkup_ns: 0,
        }
    }

    fn is_close(&self, now_ns: u64) -> bool {
        !matches!(self.purpose, Purpose::History | Purpose::List) || now_ns < self.alert_until_ns
    }

    /// Something may be wrong.
    pub(super) fn alert(&mut self, now_ns: u64) {
        self.alert_until_ns = now_ns + ALERT_NS;
        self.due_ns = self.due_ns.min(now_ns + CLOSE_GAP_NS);
    }

    pub(super) fn note_busy(&mut self, now_ns: u64) {
        if now_ns >= self.next_checkup_ns {
            self.next_checkup_ns = now_ns + BETWEEN_CHECKUPS_NS;
            self.alert(now_ns);
        }
    }

    /// For a look now, when so many `processes` share the budget.
    pub(super) fn depth(&self, now_ns: u64, processes: usize) -> Depth {
        let gap_ns = match (self.is_close(now_ns), self.is_urgent) {
            (false, _) => LIGHT_CENSUS_GAP_NS,
            (true, false) if self.purpose == Purpose::Verdict => VERDICT_CENSUS_GAP_NS,
            (true, false) => CLOSE_CENSUS_GAP_NS,
            (true, true) => URGENT_CENSUS_GAP_NS,
        };
        let rest_ns =
            self.census_ns[0].min(self.census_ns[1]) * self.purpose.rests().1 * processes as u64;
        Depth {
            samples: self.is_close(now_ns),
            tasks: self.counted_ns == 0 || now_ns >= self.counted_ns + gap_ns.max(rest_ns),
        }
    }

    /// A look has ended. `census_ns` is the cost of its census, which `look_ns` leaves out.
    pub(super) fn looked(
        &mut self,
        now_ns: u64,
        look_ns: u64,
        census_ns: Option<u64>,
        has_long_poll: bool,
    ) {
        self.look.add(look_ns);
        if let Some(ns) = census_ns {
            self.census_ns = [self.census_ns[1], ns];
            self.counted_ns = now_ns;
        }
        self.is_urgent = has_long_poll;
        let gap_ns = if self.is_close(now_ns) { CLOSE_GAP_NS } else { LIGHT_GAP_NS };
        self.due_ns = now_ns + fastrand::u64(gap_ns * 3 / 4..gap_ns * 5 / 4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a core over ten minutes, and how many looks took samples.
    fn simulate(purpose: Purpose, look_ns: u64, census_ns: u64, alerts: bool) -> (f64, u64) {
        let (mut pace, mut now_ns, mut spent_ns, mut close) = (Pace::new(purpose), MS, 0, 0);
        while now_ns < 600_000 * MS {
            let depth = pace.depth(now_ns, 1);
            let census_ns = depth.tasks.then_some(census_ns);
            let cost_ns = look_ns + census_ns.unwrap_or(0);
            (now_ns, spent_ns, close) =
                (now_ns + cost_ns, spent_ns + cost_ns, close + u64::from(depth.samples));
            if alerts {
                pace.alert(now_ns);
            }
            pace.looked(now_ns, look_ns, census_ns, alerts);
            now_ns = pace.due_ns.max(now_ns + purpose.rest_ns(pace.look));
        }
        (spent_ns as f64 / now_ns as f64, close)
    }

    #[test]
    fn dear_looks_come_less_often() {
        assert!(simulate(Purpose::LiveView, 20 * MS, 300 * MS, true).0 < 0.08);
        assert!(simulate(Purpose::History, 20 * MS, 300 * MS, true).0 < 0.021);
    }

    #[test]
    fn a_dear_start_does_not_thin_out_the_later_looks() {
        let mut cost = Cost::default();
        [40 * MS, 40 * MS, MS / 2].into_iter().for_each(|ns| cost.add(ns));
        assert!(Purpose::LiveView.rest_ns(cost) < 100 * MS);
    }

    #[test]
    fn the_daemon_samples_only_with_cause() {
        let close = |alerts| simulate(Purpose::History, MS / 10, MS / 10, alerts).1;
        assert!(close(false) == 0 && close(true) > 20_000);
    }
}
