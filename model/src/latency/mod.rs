//! Latency histograms and their form in frames.

mod parsed;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer as _, V2DeflateSerializer};
use serde::ser::{Error, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};

use self::parsed::ParsedLatency;

/// Values are kept to within 1%.
const SIGNIFICANT_FIGURES: u8 = 2;

/// The latencies that a source measures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Latencies {
    /// From a task's becoming ready to the start of its poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_wait: Option<Latency>,
    /// The length of one poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Latency>,
    /// The length of one garbage collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gc_pause: Option<Latency>,
    /// From a timer's deadline to the wake of whoever waits for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer_late: Option<Latency>,
}

impl Latencies {
    /// Each of them, in the order of the fields.
    pub fn all(&self) -> [Option<&Latency>; 4] {
        [&self.ready_wait, &self.run, &self.gc_pause, &self.timer_late].map(Option::as_ref)
    }
}

/// A distribution of sampled times, in nanoseconds. Clones share it until one records.
#[derive(Clone, Debug)]
pub struct Latency(Form);

#[derive(Clone, Debug)]
enum Form {
    Measured(Arc<Histogram<u64>>),
    Parsed(Arc<ParsedLatency>),
}

impl Default for Latency {
    fn default() -> Self {
        empty_histogram().into()
    }
}

/// One that grows to fit its samples.
pub fn empty_histogram() -> Histogram<u64> {
    Histogram::new(SIGNIFICANT_FIGURES).expect("the precision is valid")
}

impl Latency {
    /// Adds a sample. One that was parsed from a frame is of the past, and stays as it is.
    pub fn record(&mut self, ns: u64) {
        match &mut self.0 {
            Form::Measured(histogram) => {
                // It grows to fit, and refuses only times of more than a century.
                let _ = Arc::make_mut(histogram).record(ns);
            }
            Form::Parsed(_) => {}
        }
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        match &self.0 {
            Form::Measured(histogram) => histogram.len(),
            Form::Parsed(parsed) => parsed.count(),
        }
    }

    /// The time within which this share of the samples fall (1.0 is the maximum), if it is known.
    pub fn quantile_ns(&self, share: f64) -> Option<u64> {
        match (self.histogram(), &self.0) {
            (Some(all), _) => (!all.is_empty()).then(|| all.value_at_quantile(share)),
            (None, Form::Parsed(parsed)) => parsed.stated_ns(share),
            (None, _) => None,
        }
    }

    /// The longest sample. It unpacks nothing if the frame states it.
    pub fn max_ns(&self) -> Option<u64> {
        match &self.0 {
            Form::Parsed(parsed) => parsed.stated_ns(1.0).or_else(|| self.quantile_ns(1.0)),
            Form::Measured(_) => self.quantile_ns(1.0),
        }
    }

    /// The histogram itself, unless this came from a frame without a usable one.
    pub fn histogram(&self) -> Option<&Histogram<u64>> {
        match &self.0 {
            Form::Measured(histogram) => Some(histogram),
            Form::Parsed(parsed) => parsed.histogram(),
        }
    }
}

impl From<Histogram<u64>> for Latency {
    fn from(histogram: Histogram<u64>) -> Self {
        Self(Form::Measured(Arc::new(histogram)))
    }
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Form::Measured(histogram) => {
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("count", &self.count())?;
                for (key, share) in [("p50_ns", 0.5), ("p99_ns", 0.99), ("max_ns", 1.0)] {
                    if let Some(ns) = self.quantile_ns(share) {
                        map.serialize_entry(key, &ns)?;
                    }
                }
                let mut bytes = Vec::new();
                V2DeflateSerializer::new()
                    .serialize(histogram, &mut bytes)
                    .map_err(Error::custom)?;
                map.serialize_entry("hdr", &BASE64_STANDARD.encode(bytes))?;
                map.end()
            }
            Form::Parsed(parsed) => parsed.serialize(serializer),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Latency {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Arc::deserialize(deserializer).map(Form::Parsed).map(Self)
    }
}
