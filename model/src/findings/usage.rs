//! A processor's busy time beside the kernel's view of its thread.

use crate::catalogue::Counter;
use crate::values::Counters;

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) busy_ns: u64,
    pub(super) gc_ns: u64,
    pub(super) cpu_ns: Option<u64>,
    pub(super) wait_ns: u64,
}

impl Usage {
    pub(super) fn of(counters: &Counters) -> Self {
        let or_zero = |counter| counters.get(counter).unwrap_or(0);
        Self {
            busy_ns: or_zero(Counter::TimeBusy),
            gc_ns: or_zero(Counter::TimeGc),
            cpu_ns: counters.get(Counter::OsCpu),
            wait_ns: or_zero(Counter::OsWait),
        }
    }

    pub(super) fn since(self, was: Self) -> Self {
        Self {
            busy_ns: self.busy_ns.saturating_sub(was.busy_ns),
            gc_ns: self.gc_ns.saturating_sub(was.gc_ns),
            cpu_ns: self.cpu_ns.map(|ns| ns.saturating_sub(was.cpu_ns.unwrap_or(0))),
            wait_ns: self.wait_ns.saturating_sub(was.wait_ns),
        }
    }

    /// Busy time in which the thread neither ran nor could have.
    pub(super) fn asleep_ns(self) -> Option<u64> {
        Some(self.busy_ns.saturating_sub(self.cpu_ns?).saturating_sub(self.wait_ns))
    }
}

/// What the thread of a held processor did.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Computing,
    Asleep,
    Unknown,
}
