//! When a thread is sampled.
//!
//! An open perf event costs its thread a microsecond or two at each switch. So a thread earns one
//! watched switch for each half millisecond of CPU time, and its event is closed while it is in debt.

use std::io;

use super::Snapshot;
use super::perf::SampleRing;

const NS_PER_SWITCH: u64 = 500_000;
const MOST_CREDIT: i64 = 200;
/// 99 a second, which keeps step with no timer.
const PERIOD_NS: u64 = 10_101_000;
const SHORTEST_PERIOD_NS: u64 = 500_000;
/// A thread that uses less of a core than this is not worth an event.
const LEAST_SHARE: u64 = 50;
const IDLE_NS: u64 = 1_000_000_000;
/// While others wait for an event, a thread keeps its own for so long.
const TURN_NS: u64 = 200_000_000;
/// A sample stands for no more CPU time than this.
const MOST_UNSAMPLED_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub(super) struct Bursts {
    ring: Option<SampleRing>,
    /// When that was opened or closed.
    changed_ns: u64,
    busy_ns: u64,
    /// In switches.
    credit: i64,
    /// The time on a CPU, and that with the waits for one, that no sample stands for yet.
    unsampled: [u64; 2],
    /// Set once a copy of its stack has been too short.
    pub(super) is_deep: bool,
}

/// What a thread did since the look before.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub(super) now_ns: u64,
    pub(super) length_ns: u64,
    pub(super) cpu_ns: u64,
    pub(super) runnable_ns: u64,
    pub(super) switches: u64,
    pub(super) is_running: bool,
}

impl Step {
    /// Whether it runs, and has hardly left its CPU.
    pub(super) fn is_steady(self) -> bool {
        self.is_running && self.switches <= 2 + self.length_ns / 3_000_000
    }
}

impl Bursts {
    pub(super) fn is_open(&self) -> bool {
        self.ring.is_some()
    }

    /// Gives the samples since the look before.
    pub(super) fn advance(&mut self, step: Step, is_crowded: bool) -> Vec<Snapshot> {
        let spent = if self.is_open() { step.switches as i64 } else { 0 };
        self.credit =
            (self.credit + step.cpu_ns.div_ceil(NS_PER_SWITCH) as i64 - spent).min(MOST_CREDIT);
        self.unsampled = [self.unsampled[0] + step.cpu_ns, self.unsampled[1] + step.runnable_ns];
        if step.is_running || step.cpu_ns * LEAST_SHARE > step.length_ns {
            self.busy_ns = step.now_ns;
        }
        let snapshots = self.ring.as_mut().map(SampleRing::drain).unwrap_or_default();
        let has_had_turn = is_crowded && step.now_ns - self.changed_ns >= TURN_NS;
        if self.is_open()
            && ((self.credit < 0 && !step.is_steady())
                || has_had_turn
                || step.now_ns - self.busy_ns >= IDLE_NS)
        {
            self.close(step.now_ns);
        }
        snapshots
    }

    pub(super) fn close(&mut self, now_ns: u64) {
        if self.ring.take().is_some() {
            self.changed_ns = now_ns;
        }
    }

    /// Since when it has been without an event, if it should have one.
    pub(super) fn wanted_since(&self, step: Step) -> Option<u64> {
        let is_affordable = self.credit > 0 || step.is_steady();
        (!self.is_open()
            && self.busy_ns == step.now_ns
            && is_affordable
            && self.changed_ns < step.now_ns)
            .then_some(self.changed_ns)
    }

    pub(super) fn open(&mut self, tid: u32, step: Step, is_go: bool) -> io::Result<()> {
        let period_ns = match step.is_steady() || step.cpu_ns / step.switches.max(1) > NS_PER_SWITCH
        {
            true => PERIOD_NS,
            // The burst will be short, and must still give a few.
            false => (step.cpu_ns / 12).clamp(SHORTEST_PERIOD_NS, PERIOD_NS),
        };
        if self.credit <= 0 {
            // What it did before was of another kind.
            self.unsampled = [step.cpu_ns, step.runnable_ns];
        }
        let stack_bytes = match (is_go, self.is_deep) {
            (true, false) => 4 << 10,
            (false, false) | (true, true) => 16 << 10,
            (false, true) => 60 << 10,
        };
        self.ring = Some(SampleRing::open(tid, period_ns, stack_bytes, is_go)?);
        self.changed_ns = step.now_ns;
        Ok(())
    }

    /// What each of so many samples stands for: CPU time, and that with the waits for a CPU.
    pub(super) fn share_out(&mut self, samples: usize) -> [u64; 2] {
        match samples as u64 {
            0 => [0; 2],
            count => {
                std::mem::take(&mut self.unsampled).map(|ns| ns.min(MOST_UNSAMPLED_NS) / count)
            }
        }
    }
}
