//! A clock that is cheap to read, and turning its ticks into nanoseconds afterwards.

use std::collections::VecDeque;
use std::fs;
use std::time::{Duration, Instant};

use sparktop_model::units::nanoseconds;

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
        if self.counts_cycles { sys::cycles(true) } else { self.ticks() }
    }

    /// For an event that must come strictly before those that it causes on other threads.
    #[inline]
    pub(super) fn ticks_of_cause(self) -> u64 {
        if self.counts_cycles { sys::cycles(false) } else { self.outlasted() }
    }

    /// Waits for the clock to move on, as it may stand still while a task changes threads.
    fn outlasted(self) -> u64 {
        let now = nanoseconds(self.origin.elapsed());
        while nanoseconds(self.origin.elapsed()) == now {}
        now
    }

    /// The best of a few tries, as the thread may lose its CPU between the two readings.
    pub(super) fn anchor(self) -> Anchor {
        if !self.counts_cycles {
            let ticks = self.ticks();
            return Anchor { ticks, ns: ticks };
        }
        let tries = [(); 3].map(|()| {
            let (ticks, ns) = (self.ticks_in_order(), nanoseconds(self.origin.elapsed()));
            (self.ticks_in_order().wrapping_sub(ticks), Anchor { ticks, ns })
        });
        tries.into_iter().min_by_key(|&(doubt, _)| doubt).map(|(_, it)| it).unwrap_or_default()
    }

    /// A first scale, right to about a thousandth.
    pub(super) fn calibrate(self) -> TickScale {
        let first = self.anchor();
        std::thread::sleep(Duration::from_micros(200));
        TickScale::between(first, self.anchor())
    }
}

/// The straight line through two anchors.
#[derive(Clone, Copy, Debug)]
pub(super) struct TickScale {
    pub(super) from: Anchor,
    pub(super) ns_per_tick: f64,
}

impl TickScale {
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

/// The scales of the latest rounds. A mark that reaches the writer late is put on the scale of its
/// own time, since a short one drawn far back could move it before its cause.
#[derive(Default)]
pub(super) struct Scales(VecDeque<TickScale>);

impl Scales {
    const KEPT: usize = 4096;

    pub(super) fn push(&mut self, scale: TickScale) {
        self.0.truncate(Self::KEPT);
        self.0.push_front(scale);
    }

    /// Panics if there is none.
    #[inline]
    pub(super) fn at(&self, ticks: u64) -> TickScale {
        let fitting = self.0.iter().find(|scale| scale.from.ticks <= ticks);
        *fitting.or(self.0.back()).expect("a round begins with its scale")
    }
}
