//! A clock that is cheap to read, and turning its ticks into nanoseconds afterwards.

use std::fs;
use std::time::{Duration, Instant};

use crate::stats::units::nanoseconds;
use crate::sys;

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    pub(super) origin: Instant,
    /// Whether ticks are the CPU's cycle counter. Otherwise they are nanoseconds since `origin`.
    counts_cycles: bool,
}

/// One moment on both scales.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Anchor {
    pub(super) ticks: u64,
    pub(super) ns: u64,
}

impl Clock {
    /// The kernel keeps time by the cycle counter only if that is steady, and equal on all CPUs.
    pub(super) fn starting_now() -> Self {
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let counts_cycles = cfg!(target_arch = "x86_64")
            && fs::read_to_string(source).is_ok_and(|source| source.trim() == "tsc");
        Self { origin: Instant::now(), counts_cycles }
    }

    /// It may be read a little before the instructions above it have finished.
    #[inline]
    pub(super) fn ticks(self) -> u64 {
        if self.counts_cycles { sys::cycles(false) } else { nanoseconds(self.origin.elapsed()) }
    }

    /// For an event that another thread's caused, and that must not seem to come before it.
    #[inline]
    pub(super) fn ticks_in_order(self) -> u64 {
        if self.counts_cycles { sys::cycles(true) } else { nanoseconds(self.origin.elapsed()) }
    }

    /// The best of a few tries, as the thread may lose its CPU between the two readings.
    pub(super) fn anchor(self) -> Anchor {
        let tries = [(); 3].map(|()| {
            let (ticks, ns) = (self.ticks_in_order(), nanoseconds(self.origin.elapsed()));
            (self.ticks_in_order().wrapping_sub(ticks), Anchor { ticks, ns })
        });
        tries.into_iter().min_by_key(|&(doubt, _)| doubt).map(|(_, it)| it).unwrap_or_default()
    }

    /// A first scale, right to about a thousandth.
    pub(super) fn calibrate(self) -> Scale {
        let first = self.anchor();
        std::thread::sleep(Duration::from_micros(200));
        Scale::between(first, self.anchor())
    }
}

/// The straight line through two anchors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    pub(super) from: Anchor,
    pub(super) ns_per_tick: f64,
}

impl Scale {
    pub(super) fn between(from: Anchor, to: Anchor) -> Self {
        let ticks = to.ticks.saturating_sub(from.ticks).max(1);
        Self { from, ns_per_tick: to.ns.saturating_sub(from.ns) as f64 / ticks as f64 }
    }

    #[inline]
    pub(super) fn time_ns(self, ticks: u64) -> u64 {
        let since = ticks.wrapping_sub(self.from.ticks) as i64 as f64 * self.ns_per_tick;
        self.from.ns.saturating_add_signed(since as i64)
    }

    pub(super) fn ticks_in(self, ns: f64) -> u64 {
        (ns / self.ns_per_tick) as u64
    }
}
