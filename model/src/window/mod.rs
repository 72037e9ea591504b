//! What two frames tell about the time between them.
//!
//! Frames hold running totals, so every rate, share and recent percentile is a difference. A counter
//! that either frame lacks, or that has fallen, gives no value rather than zero.

mod baseline;
mod change;
mod digest;
mod distribution;
mod fates;
mod profile;
mod shape;
mod sites;
mod sizes;
#[cfg(test)]
mod tests;
mod thefts;
mod threads;

use std::collections::HashMap;

pub use baseline::Baseline;
pub use change::{Change, TimeShares};
pub use digest::{Digest, Load};
pub use distribution::{Distribution, LatencyKind, Percentiles};
pub use profile::{Cutoff, ProfileChange};
pub use shape::Shape;
pub use sites::SiteChange;
pub use thefts::{TheftKind, TheftMatrix};
pub use threads::Threads;

use super::catalogue::Counter;
use super::frame::{FrameData, Process, ProcessorData};
use super::stack::Profile;
use super::units::share;

/// A stretch of one source's life, which ends at a frame.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    /// `None` stands for the source's start, when every counter was zero.
    earlier: Option<&'a FrameData>,
    later: &'a FrameData,
}

impl<'a> Window<'a> {
    /// The time from one frame to a later one. If `later` is not later, or is from another source,
    /// the window yields no values.
    pub fn between(earlier: &'a FrameData, later: &'a FrameData) -> Self {
        Self { earlier: Some(earlier), later }
    }

    /// The source's whole life up to `frame`.
    pub fn since_start(frame: &'a FrameData) -> Self {
        Self { earlier: None, later: frame }
    }

    /// The frame at its end.
    pub fn frame(&self) -> &'a FrameData {
        self.later
    }

    /// Its real length, which is never zero.
    pub fn elapsed_ns(&self) -> Option<u64> {
        if self.earlier.is_some_and(|earlier| earlier.source.id != self.later.source.id) {
            return None;
        }
        let start = self.earlier.map_or(0, |earlier| earlier.elapsed_ns);
        self.later.elapsed_ns.checked_sub(start).filter(|&elapsed| elapsed > 0)
    }

    /// How the totals changed.
    pub fn total(&self) -> Change {
        let earlier = self.earlier.map(|earlier| &earlier.total);
        Change::new(earlier, &self.later.total, self.elapsed_ns(), self.later.processors.len())
    }

    /// Each processor as it is at the end, and how its counters changed.
    pub fn processors(&self) -> impl Iterator<Item = (&'a ProcessorData, Change)> {
        let elapsed_ns = self.elapsed_ns();
        self.processor_pairs().map(move |(earlier, later)| {
            let change = match earlier {
                Before::Start => Change::new(None, &later.counters, elapsed_ns, 1),
                Before::Was(was) => {
                    Change::new(Some(&was.counters), &later.counters, elapsed_ns, 1)
                }
                Before::Unlisted => Change::default(),
            };
            (later, change)
        })
    }

    /// The whole process's CPU use, where 1.0 is one core.
    pub fn cpu_share(&self) -> Option<f64> {
        share(self.process_rise(|it| it.cpu_ns), self.elapsed_ns())
    }

    /// The same for the descendants of a scheduler's process.
    pub fn children_cpu_share(&self) -> Option<f64> {
        self.later.process.as_ref()?.children_cpu_ns?;
        share(self.process_rise(|it| Some(it.children_cpu_ns.unwrap_or(0))), self.elapsed_ns())
    }

    /// How long its CPU quota held the process back, summed over the CPUs.
    pub fn throttled_ns(&self) -> Option<u64> {
        self.process_rise(|it| it.throttled_ns)
    }

    /// [`Self::throttled_ns`], where 1.0 is one core for the whole window.
    pub fn throttled_share(&self) -> Option<f64> {
        share(self.throttled_ns(), self.elapsed_ns())
    }

    /// Where the threads' time went.
    pub fn profile(&self) -> Option<Profile> {
        let earlier = self.earlier.and_then(|it| it.profile.as_deref());
        Some(self.later.profile.as_ref()?.since(earlier.unwrap_or(&Profile::default())))
    }

    fn process_rise(&self, of: fn(&Process) -> Option<u64>) -> Option<u64> {
        let read = |frame: &FrameData| of(frame.process.as_ref()?);
        read(self.later)?.checked_sub(self.earlier.map_or(Some(0), read)?)
    }

    /// Pairs processors by id, since a source's list of them can change.
    fn processor_pairs(&self) -> impl Iterator<Item = (Before<'a>, &'a ProcessorData)> + use<'a> {
        let (earlier, elapsed_ns) = (self.earlier, self.elapsed_ns());
        let mut by_id: Option<HashMap<u32, &ProcessorData>> = None;
        self.later.processors.iter().enumerate().map(move |(position, later)| {
            let Some(earlier) = earlier else { return (Before::Start, &later.0) };
            let index = || earlier.processors.iter().map(|it| (it.id, &it.0)).collect();
            let in_place = earlier.processors.get(position).filter(|it| it.id == later.id);
            let was = in_place
                .map(|it| &it.0)
                .or_else(|| by_id.get_or_insert_with(index).get(&later.id).copied());
            // A new thread's counters began at zero, unless it has run for too long to be new.
            let is_new = later.name.is_some() && later.counters.get(Counter::OsCpu) <= elapsed_ns;
            let unlisted = if is_new { Before::Start } else { Before::Unlisted };
            (was.map_or(unlisted, Before::Was), &later.0)
        })
    }
}

/// A processor at the beginning of a window.
enum Before<'a> {
    Start,
    Was(&'a ProcessorData),
    Unlisted,
}
