//! What a source has to show.

use super::LatencyKind;
use crate::catalogue::{Counter, Gauge};
use crate::frame::{FrameData, State};
use crate::values::{Counters, Gauges};

/// Everything that any frame of a source has had. It only grows, so a layout that follows it does
/// not flicker.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The metrics of the whole source.
    pub total: Present,
    /// The metrics of its rows.
    pub rows: Present,
    /// Whether the rows are a process's threads.
    pub threads: bool,
    /// Whether those have been of several processes.
    pub children: bool,
    /// Whether a scheduler says what the rows are doing.
    pub states: bool,
    /// Whether work is put down to sites or labels.
    pub sites: bool,
    /// Whether a task has held a processor.
    pub held: bool,
    /// Whether thefts name their victims.
    pub victims: bool,
    /// Whether the process's own CPU time or memory is known.
    pub process: bool,
    /// Whether it has a CPU quota.
    pub quota: bool,
    /// Whether a quota has held it back.
    pub throttled: bool,
    /// The most characters that one frame's notes have had.
    pub notes: usize,
    latencies: [bool; LatencyKind::ALL.len()],
}

/// A set of metrics.
#[derive(Clone, Debug, Default)]
pub struct Present {
    counters: Counters,
    gauges: Gauges,
}

impl Present {
    /// Whether any of these counters is in it.
    pub fn counts(&self, counters: &[Counter]) -> bool {
        counters.iter().any(|&counter| self.counters.get(counter).is_some())
    }

    /// Whether this gauge is in it.
    pub fn gauges(&self, gauge: Gauge) -> bool {
        self.gauges.get(gauge).is_some()
    }

    fn learn(&mut self, counters: &Counters, gauges: &Gauges) {
        self.counters.add_all(counters);
        self.gauges.add_all(gauges);
    }
}

impl Shape {
    /// Adds what this frame has.
    pub fn learn(&mut self, frame: &FrameData) {
        self.total.learn(&frame.total, &frame.gauges);
        for row in &frame.processors {
            self.rows.learn(&row.counters, &row.gauges);
            self.states |= row.state != State::Unknown || row.held_ns.is_some();
            self.sites |= row.site.is_some();
            self.held |= row.held_by_task_ns().is_some();
            self.children |= row.process.is_some();
            self.victims |= row.stolen_from.is_some() || row.sparks_stolen_from.is_some();
        }
        self.threads |= frame.rows_are_threads();
        // Whatever times polls knows their sites, even before it has sampled one.
        self.sites |= !frame.sites.is_empty() || frame.latency.run.is_some();
        for kind in LatencyKind::ALL {
            self.latencies[kind as usize] |= kind.of(frame).is_some();
        }
        if let Some(process) = &frame.process {
            self.process |= process.cpu_ns.or(process.rss_bytes).is_some();
            self.quota |= process.cpu_quota.is_some();
            self.throttled |= process.throttled_ns > Some(0);
        }
        self.notes = self.notes.max(frame.all_notes().map(|it| it.chars().count() + 1).sum());
    }

    /// Whether this latency is sampled.
    pub fn times(&self, kind: LatencyKind) -> bool {
        self.latencies[kind as usize]
    }
}
