//! A latency as a frame states it. Its histogram is unpacked only if somebody looks.

use std::io::Read;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::ZlibDecoder;
use hdrhistogram::Histogram;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::limits::Limit;

const PLAIN_COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x13];
const DEFLATE_COOKIE: [u8; 4] = [0x1c, 0x84, 0x93, 0x14];
/// Each further figure takes ten times the memory. Three take at most 450 kB.
const MOST_FIGURES: u64 = 3;
/// Keeps sums of values and of counts from overflowing.
const LARGEST: u64 = i64::MAX as u64;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct ParsedLatency {
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p50_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p99_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "bounded")]
    hdr: Option<String>,
    #[serde(skip)]
    unpacked: OnceLock<Option<Histogram<u64>>>,
}

impl ParsedLatency {
    pub(crate) fn count(&self) -> u64 {
        self.count.or_else(|| self.histogram().map(Histogram::len)).unwrap_or(0)
    }

    /// The percentile, if it is one of those that frames spell out.
    pub(crate) fn stated_ns(&self, share: f64) -> Option<u64> {
        let stated = [(0.5, self.p50_ns), (0.99, self.p99_ns), (1.0, self.max_ns)];
        stated.into_iter().find(|&(at, _)| at == share)?.1
    }

    pub(crate) fn histogram(&self) -> Option<&Histogram<u64>> {
        self.unpacked.get_or_init(|| unpack(self.hdr.as_deref()?)).as_ref()
    }
}

fn bounded<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(from)? {
        Some(text) if text.len() > Limit::Histogram.most() => {
            Err(D::Error::custom(Limit::Histogram))
        }
        text => Ok(text),
    }
}

/// hdrhistogram allocates whatever a header asks for, so this inflates and checks it first.
fn unpack(text: &str) -> Option<Histogram<u64>> {
    let mut bytes = BASE64_STANDARD.decode(text).ok()?;
    if bytes.starts_with(&DEFLATE_COOKIE) {
        let mut plain = Vec::new();
        let most = Limit::Histogram.most() as u64;
        ZlibDecoder::new(bytes.get(8..)?).take(most).read_to_end(&mut plain).ok()?;
        bytes = plain;
    }
    let header = bytes.get(..40).filter(|header| header.starts_with(&PLAIN_COOKIE))?;
    let [payload, figures, lowest, highest] = [4..8, 12..16, 16..24, 24..32]
        .map(|field| header[field].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)));
    let sound = payload <= bytes.len() as u64
        && (1..=MOST_FIGURES).contains(&figures)
        && lowest <= u32::MAX.into()
        && highest <= LARGEST;
    let mut reader = sound.then(hdrhistogram::serialization::Deserializer::new)?;
    let histogram: Histogram<u64> = reader.deserialize(&mut bytes.as_slice()).ok()?;
    (histogram.len() <= LARGEST).then_some(histogram)
}
