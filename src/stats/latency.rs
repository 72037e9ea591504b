//! Latency histograms and their form in frames.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer as _, V2DeflateSerializer};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};

/// Values are kept to within 1%.
const SIGNIFICANT_FIGURES: u8 = 2;

/// The latencies that a source measures.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Latencies {
    /// From a task's becoming ready to the start of its poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_wait: Option<Latency>,
    /// The length of one poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Latency>,
}

/// A distribution of sampled times, in nanoseconds. Clones share it until one records.
#[derive(Clone, Debug)]
pub struct Latency(Arc<Histogram<u64>>);

impl Default for Latency {
    fn default() -> Self {
        Self(Arc::new(Histogram::new(SIGNIFICANT_FIGURES).expect("the precision is valid")))
    }
}

impl Latency {
    /// Adds a sample.
    pub fn record(&mut self, ns: u64) {
        // It grows to fit, and refuses only times of more than a century.
        let _ = Arc::make_mut(&mut self.0).record(ns);
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The time within which this share of the samples fall (1.0 is the maximum), if there are any.
    pub fn quantile_ns(&self, share: f64) -> Option<u64> {
        (self.count() > 0).then(|| self.0.value_at_quantile(share))
    }

    /// The histogram itself.
    pub fn histogram(&self) -> &Histogram<u64> {
        &self.0
    }
}

impl From<Histogram<u64>> for Latency {
    fn from(histogram: Histogram<u64>) -> Self {
        Self(Arc::new(histogram))
    }
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("count", &self.count())?;
        for (key, share) in [("p50_ns", 0.5), ("p99_ns", 0.99), ("max_ns", 1.0)] {
            if let Some(ns) = self.quantile_ns(share) {
                map.serialize_entry(key, &ns)?;
            }
        }
        let mut bytes = Vec::new();
        V2DeflateSerializer::new()
            .serialize(self.histogram(), &mut bytes)
            .map_err(Error::custom)?;
        map.serialize_entry("hdr", &BASE64_STANDARD.encode(bytes))?;
        map.end()
    }
}
