//! The sampled part of what a frame says about sparks. Like counters, all of it is cumulative.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::catalogue::Counter;
use super::lenient;

/// What became of a spark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Taken from a pool and run.
    Converted,
    /// A half that nobody stole, so that its own join ran it. This is normal.
    Inlined,
    /// A thunk that was forced before anybody took its spark.
    Fizzled,
    /// No longer wanted.
    Pruned,
    /// Already evaluated when it was sparked.
    Dud,
    /// Dropped at a full pool.
    Overflowed,
}

impl Fate {
    /// The counter that it adds to. `sparks.fizzled` includes the inlined ones too.
    pub fn counter(self) -> Counter {
        match self {
            Self::Converted => Counter::SparksConverted,
            Self::Inlined => Counter::SparksInlined,
            Self::Fizzled => Counter::SparksFizzled,
            Self::Pruned => Counter::SparksPruned,
            Self::Dud => Counter::SparksDud,
            Self::Overflowed => Counter::SparksOverflowed,
        }
    }
}

/// Estimates that help to choose a cut-off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SparkProfile {
    /// The time that went to making sparks: their number times the measured cost of one.
    pub making_ns: u64,
    /// By the call of `join` or `Thunk::spark`, in order of name.
    #[serde(deserialize_with = "lenient::list")]
    pub sites: Vec<SparkSite>,
    /// By the number of joins and thunks around the call, shallowest first.
    #[serde(deserialize_with = "lenient::list")]
    pub depths: Vec<SparkDepth>,
}

/// The sparks made at one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SparkSite {
    /// `file:line`.
    pub site: Arc<str>,
    /// How many samples `fates` rests on.
    pub samples: u64,
    /// The estimated number of sparks with each fate. Zeros are left out.
    #[serde(deserialize_with = "read_fates")]
    pub fates: BTreeMap<Fate, u64>,
    /// How long their work took.
    pub sizes: Sizes,
}

impl SparkSite {
    /// A site with no samples yet.
    pub fn named(site: Arc<str>) -> Self {
        Self { site, ..Self::default() }
    }

    /// Counts sparks that met this fate.
    pub fn add_fate(&mut self, fate: Fate, weight: u64) {
        self.samples += 1;
        *self.fates.entry(fate).or_default() += weight;
    }
}

/// The sparks made at one depth.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SparkDepth {
    /// From 0. The last one, 63, stands for all deeper ones too.
    pub depth: usize,
    /// How long their work took.
    pub sizes: Sizes,
}

impl SparkDepth {
    /// Depths are counted up to this.
    pub const DEEPEST: usize = 63;
}

/// How long sparks' work took, wherever it ran, including the sparks inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sizes {
    /// How many were timed.
    pub samples: u64,
    /// The estimated number of sparks under 100 ns, under 1 µs, and so on by tens. The last class
    /// is 100 ms and over.
    pub decades: [u64; Self::DECADES],
    /// The estimated sum of the sizes of all those sparks.
    pub total_ns: u64,
}

impl Sizes {
    /// The number of size classes.
    pub const DECADES: usize = 8;

    /// Adds one sample that stands for `weight` sparks.
    pub fn add(&mut self, size_ns: u64, weight: u64) {
        self.samples += 1;
        self.decades[(size_ns.max(10).ilog10() as usize - 1).min(Self::DECADES - 1)] += weight;
        self.total_ns = self.total_ns.saturating_add(size_ns.saturating_mul(weight));
    }
}

fn read_fates<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Fate, u64>, D::Error> {
    let mut fates = BTreeMap::new();
    lenient::numbers(from, lenient::known::<Fate>, |fate, count| _ = fates.insert(fate, count))?;
    Ok(fates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_fall_into_decades() {
        let mut sizes = Sizes::default();
        for (size_ns, weight) in [(0, 1), (99, 2), (100, 4), (99_999_999, 8), (u64::MAX, 16)] {
            sizes.add(size_ns, weight);
        }
        assert_eq!((sizes.samples, sizes.decades), (5, [3, 4, 0, 0, 0, 0, 8, 16]));
    }
}
