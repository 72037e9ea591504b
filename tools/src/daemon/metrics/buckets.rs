//! A frame's fine histogram in Prometheus's coarse form.

use hdrhistogram::Histogram;

/// 1, 2.5 and 5 in each decade from 1 µs to 10 s. Being the same for all, they can be added up.
pub(super) const BOUNDS_NS: [u64; 22] = {
    let (mut bounds, mut index) = ([0; 22], 0);
    while index < bounds.len() {
        bounds[index] = [1000, 2500, 5000][index % 3] * 10_u64.pow(index as u32 / 3);
        index += 1;
    }
    bounds
};

pub(super) struct Buckets {
    /// The samples up to each bound. One within 1% of a bound may count as above it.
    pub(super) at_most: [u64; BOUNDS_NS.len()],
    pub(super) count: u64,
    pub(super) sum_ns: f64,
}

impl From<&Histogram<u64>> for Buckets {
    fn from(histogram: &Histogram<u64>) -> Self {
        let mut buckets = Self { at_most: Default::default(), count: 0, sum_ns: 0.0 };
        for step in histogram.iter_recorded() {
            let (ns, count) = (step.value_iterated_to(), step.count_at_value());
            let first = BOUNDS_NS.partition_point(|&bound| bound < ns);
            for total in buckets.at_most[first..].iter_mut().chain([&mut buckets.count]) {
                *total = total.saturating_add(count);
            }
            buckets.sum_ns += histogram.median_equivalent(ns) as f64 * count as f64;
        }
        buckets
    }
}
