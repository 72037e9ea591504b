//! Sampling the sizes and fates of sparks.
//!
//! A worker picks each spark with a probability that follows its load, so that it picks about 4,000
//! a second at most. A sample's *weight* is the inverse of that probability: the number of sparks that
//! it stands for. The gap to the next sample is drawn ahead, so that unfenced joins can skip it.
//! Stolen halves are few and large, so each is a sample of weight one.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sparktop_model::sparks::{Fate, Sizes, SparkDepth, SparkProfile, SparkSite};
use sparktop_model::units::nanoseconds;

use crate::lock::Unpoisoned;
use crate::runtime::spark::{CallSite, join_cost_ns, thunk_cost_ns};
use crate::stats::site::SiteId;

const SPACING: Duration = Duration::from_micros(250);
/// A gap that has lasted this long was drawn for a faster phase, and is drawn again.
const STALE: Duration = Duration::from_millis(5);
/// Each tally empties the buffers. A join may not allocate, so a full one is thinned.
const BUFFERED: usize = 1024;
/// From this many sparks per sample, they come so fast that unfenced joins gain more than their thieves lose.
const DENSE: u64 = 40;

/// A spark that was picked as a sample.
#[derive(Clone, Copy)]
pub(crate) struct Picked {
    pub(crate) site: CallSite,
    pub(crate) weight: u64,
    pub(crate) depth: usize,
}

/// A thunk's fate and its size become known at different times, and so come in two samples.
pub(crate) struct SparkSample {
    spark: Picked,
    fate: Option<Fate>,
    size_ns: Option<u64>,
}

impl Picked {
    pub(crate) fn sample(self, fate: Option<Fate>, size_ns: Option<u64>) -> SparkSample {
        SparkSample { spark: self, fate, size_ns }
    }
}

/// Times work that may be shorter than a clock read, by taking the cost of one read off.
pub(crate) struct Stopwatch {
    start: Instant,
    clock_read: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        // The first read may be slowed by a cold cache.
        let [_, before, start] = [(); 3].map(|()| Instant::now());
        Self { start, clock_read: start - before }
    }

    pub(crate) fn elapsed_ns(&self) -> u64 {
        nanoseconds(self.start.elapsed().saturating_sub(self.clock_read))
    }
}

/// One worker's choice of samples.
pub(crate) struct SparkPicker(Cell<Gap>);

#[derive(Clone, Copy)]
struct Gap {
    mean: u64,
    length: u64,
    /// The worker's count of sparks, and the time, when the gap began.
    made_before: u64,
    since: Instant,
    /// The clock is consulted only once per generation of the notices.
    generation: u64,
}

impl Gap {
    /// The length is geometric, so a gap can be given up at any point without bias.
    fn draw(mean: u64, made_before: u64, generation: u64) -> Self {
        let misses = (1.0 - fastrand::f64()).ln() / (-1.0 / mean as f64).ln_1p();
        Self { mean, length: 1 + misses as u64, made_before, since: Instant::now(), generation }
    }

    /// The mean that suits `sparks` made since this gap began. It rises by doubling, because a few
    /// quick sparks say little.
    fn next_mean(&self, sparks: u64) -> u64 {
        let suiting =
            u128::from(sparks) * SPACING.as_nanos() / self.since.elapsed().as_nanos().max(1);
        suiting.clamp(1, u128::from(2 * self.mean)) as u64
    }
}

impl SparkPicker {
    pub(crate) fn new(made: u64) -> Self {
        Self(Cell::new(Gap::draw(1, made, 0)))
    }

    pub(crate) fn sparks_are_dense(&self) -> bool {
        self.0.get().mean >= DENSE
    }

    /// Decides on the spark that follows the `made` so far. Returns its weight if it is picked, and
    /// how many after it will not be.
    pub(crate) fn pick(&self, made: u64, generation: u64) -> (Option<u64>, u64) {
        let mut gap = self.0.get();
        if std::mem::replace(&mut gap.generation, generation) != generation
            && gap.since.elapsed() > STALE
        {
            gap = Gap::draw(gap.next_mean(made - gap.made_before), made, generation);
        }
        let weight = (made + 1 >= gap.made_before + gap.length).then_some(gap.mean);
        if weight.is_some() {
            gap = Gap::draw(gap.next_mean(gap.length), made + 1, generation);
        }
        self.0.set(gap);
        (weight, gap.made_before + gap.length - made - 2)
    }
}

/// One worker's samples that are not yet in the profile.
#[derive(Default)]
pub(crate) struct SparkSampleBuffer(Mutex<Vec<SparkSample>>);

impl SparkSampleBuffer {
    pub(crate) fn reserve(&self) {
        let mut samples = self.0.lock().unpoisoned();
        let wanted = BUFFERED - samples.len();
        samples.reserve_exact(wanted);
    }

    pub(crate) fn record(&self, sample: SparkSample) {
        let mut samples = self.0.lock().unpoisoned();
        if samples.len() == BUFFERED {
            thin(&mut samples);
        }
        samples.push(sample);
    }
}

/// Keeps one of each pair, chosen by weight, to stand for both.
fn thin(samples: &mut Vec<SparkSample>) {
    // Pairs that are alike lose nothing of their site's totals.
    samples.sort_unstable_by_key(|it| (ptr::from_ref(it.spark.site), it.fate, it.spark.weight));
    for pair in 0..samples.len() / 2 {
        let [first, second] = [0, 1].map(|offset| samples[2 * pair + offset].spark.weight);
        samples.swap(pair, 2 * pair + usize::from(fastrand::u64(..first + second) >= first));
        samples[pair].spark.weight = first + second;
    }
    samples.truncate(samples.len() / 2);
}

/// All spark samples since the cluster began.
#[derive(Default)]
pub(super) struct SparkTotals {
    sites: HashMap<SiteId, SparkSite>,
    depths: BTreeMap<usize, Sizes>,
    making_ns: f64,
    /// How many joins, and how many sparks of thunks, that covers.
    priced: (u64, u64),
    /// Lets a buffer's lock go before its samples are worked through.
    in_hand: Vec<SparkSample>,
}

impl SparkTotals {
    pub(super) fn absorb(&mut self, buffer: &SparkSampleBuffer) {
        self.in_hand.append(&mut buffer.0.lock().unpoisoned());
        for SparkSample { spark, fate, size_ns } in self.in_hand.drain(..) {
            let id = SiteId::of_location(spark.site);
            let site = self.sites.entry(id).or_insert_with(|| SparkSite::named(id.name()));
            if let Some(fate) = fate {
                site.add_fate(fate, spark.weight);
            }
            if let Some(size_ns) = size_ns {
                site.sizes.add(size_ns, spark.weight);
                self.depths.entry(spark.depth).or_default().add(size_ns, spark.weight);
            }
        }
    }

    /// Adds the cost of the sparks since the last call. It is measured anew each time, because a
    /// core's speed changes with its neighbours' load.
    pub(super) fn price(&mut self, joins: u64, thunks: u64, may_skip_fences: bool) {
        let (priced_joins, priced_thunks) = self.priced;
        if joins > priced_joins {
            self.making_ns += (joins - priced_joins) as f64 * join_cost_ns(may_skip_fences);
        }
        if thunks > priced_thunks {
            self.making_ns += (thunks - priced_thunks) as f64 * thunk_cost_ns();
        }
        self.priced = (joins.max(priced_joins), thunks.max(priced_thunks));
    }

    pub(super) fn profile(&self) -> SparkProfile {
        let mut sites = Vec::from_iter(self.sites.values().cloned());
        sites.sort_by(|a, b| a.site.cmp(&b.site));
        let depth = |(&depth, sizes): (&usize, &Sizes)| SparkDepth { depth, sizes: sizes.clone() };
        SparkProfile {
            making_ns: self.making_ns as u64,
            sites,
            depths: self.depths.iter().map(depth).collect(),
        }
    }
}
