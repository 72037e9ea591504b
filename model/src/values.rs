//! A set of readings in which a metric can be absent, which is not the same as zero.

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::catalogue::{Counter, Gauge, Metric};

/// Readings of the counters that a source has.
pub type Counters = Values<Counter, { Counter::ALL.len() }>;
/// Readings of the gauges that a source has.
pub type Gauges = Values<Gauge, { Gauge::ALL.len() }>;

/// Readings of some of the `N` metrics of kind `M`.
#[derive(Clone, PartialEq, Eq)]
pub struct Values<M, const N: usize> {
    values: [u64; N],
    /// One bit per metric.
    present: u128,
    kind: PhantomData<M>,
}

impl<M: Metric, const N: usize> Values<M, N> {
    /// The reading, or `None` if the source lacks this metric.
    pub fn get(&self, metric: M) -> Option<u64> {
        (self.present & (1 << metric.index()) != 0).then(|| self.values[metric.index()])
    }

    /// The reading of the metric with this key.
    pub fn named(&self, name: &str) -> Option<u64> {
        self.get(M::named(name)?)
    }

    /// Makes the metric present, with this reading.
    pub fn set(&mut self, metric: M, value: u64) {
        self.present |= 1 << metric.index();
        self.values[metric.index()] = value;
    }

    /// Makes the metric present and adds to it.
    pub fn add(&mut self, metric: M, value: u64) {
        self.set(metric, self.values[metric.index()].saturating_add(value));
    }

    /// Adds every reading of `other`.
    pub fn add_all(&mut self, other: &Self) {
        for (metric, value) in other.iter() {
            self.add(metric, value);
        }
    }

    /// Takes each reading of `other`, unless ours is higher.
    pub fn raise_to(&mut self, other: &Self) {
        for (metric, value) in other.iter() {
            self.set(metric, value.max(self.values[metric.index()]));
        }
    }

    /// The sum of those of `metrics` that are present, if any is.
    pub fn sum(&self, metrics: impl IntoIterator<Item = M>) -> Option<u64> {
        metrics.into_iter().filter_map(|metric| self.get(metric)).reduce(u64::saturating_add)
    }

    /// The readings that are present, in the order of the catalogue.
    pub fn iter(&self) -> impl Iterator<Item = (M, u64)> + '_ {
        M::ALL.iter().filter_map(|&metric| Some((metric, self.get(metric)?)))
    }
}

impl<M, const N: usize> Default for Values<M, N> {
    fn default() -> Self {
        const { assert!(N <= u128::BITS as usize) };
        Self { values: [0; N], present: 0, kind: PhantomData }
    }
}

impl<M: Metric, const N: usize> FromIterator<(M, u64)> for Values<M, N> {
    fn from_iter<I: IntoIterator<Item = (M, u64)>>(readings: I) -> Self {
        let mut values = Self::default();
        for (metric, value) in readings {
            values.set(metric, value);
        }
        values
    }
}

impl<M: Metric, const N: usize> fmt::Debug for Values<M, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(metric, value)| (metric.name(), value))).finish()
    }
}

impl<M: Metric, const N: usize> Serialize for Values<M, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(metric, value)| (metric.name(), value)))
    }
}

impl<'de, M: Metric, const N: usize> Deserialize<'de> for Values<M, N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut values = Self::default();
        crate::lenient::numbers(from, M::named, |metric, value| values.set(metric, value))?;
        Ok(values)
    }
}
