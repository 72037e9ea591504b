//! What became of the sparks during a window, by the exact counters.

use super::Change;
use crate::catalogue::Counter;
use crate::sparks::Fate;
use crate::units::share;

impl Change {
    /// Every fate. No spark has two of them.
    pub const FATES: [Fate; 6] =
        [Fate::Inlined, Fate::Converted, Fate::Fizzled, Fate::Pruned, Fate::Dud, Fate::Overflowed];

    /// How many sparks met this fate. Unlike its counter, `Fizzled` leaves out the inlined ones.
    pub fn fate(&self, fate: Fate) -> Option<u64> {
        let included = if fate == Fate::Fizzled { self.fate(Fate::Inlined) } else { None };
        Some(self.delta(&[fate.counter()])?.saturating_sub(included.unwrap_or(0)))
    }

    /// [`Self::fate`] per second.
    pub fn fate_rate(&self, fate: Fate) -> Option<f64> {
        self.fate(fate).map(|count| self.per_second(count))
    }

    /// Its share of the sparks that met any fate.
    pub fn share_of_fates(&self, fate: Fate) -> Option<f64> {
        let all = Self::FATES.into_iter().filter_map(|it| self.fate(it));
        share(self.fate(fate), all.reduce(u64::saturating_add))
    }

    /// The mean length of a wait for a stolen half or a thunk.
    pub fn mean_spark_wait_ns(&self) -> Option<u64> {
        self.delta(&[Counter::SparksWait])?.checked_div(self.delta(&[Counter::SparksWaits])?)
    }
}
