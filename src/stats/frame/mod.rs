//! The frame: everything known about one source at one moment. `docs/frames.md` has its JSON.

mod processor;
mod site;
mod source;
mod words;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub use self::processor::{Doing, OsState, ProcessorData, State};
pub use self::site::Site;
pub use self::source::{Process, Source};
pub(super) use self::words::words;
use super::finding::Finding;
use super::latency::Latencies;
#[cfg(feature = "tools")]
use super::parse;
use super::sparks::SparkProfile;
use super::summary::Summary;
use super::values::{Counters, Gauges};

/// The version of the frame format.
pub(crate) const FRAME_VERSION: u32 = 1;

/// A cluster's counters at one moment. Values are cumulative, so rates come from two frames.
///
/// `Display` gives the summary that SIGUSR1 prints, and `Serialize` the documented JSON.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Frame(pub(crate) FrameData);

impl Frame {
    /// The total of the counter or gauge with this name, such as `tasks.spawned`. It is `None`
    /// for a name that is unknown or that this system cannot measure.
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.total.named(name).or_else(|| self.0.gauges.named(name))
    }

    /// The same moment for each processor.
    pub fn processors(&self) -> &[ProcessorFrame] {
        &self.0.processors
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Summary(&self.0).fmt(f)
    }
}

/// One processor's part of a [`Frame`].
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct ProcessorFrame(pub(crate) ProcessorData);

impl ProcessorFrame {
    /// This processor's reading of a counter or gauge. See [`Frame::get`].
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.counters.named(name).or_else(|| self.0.gauges.named(name))
    }
}

/// Opens the private fields of the two public types to the tools.
macro_rules! open_to_tools {
    ($public:ident, $data:ident) => {
        #[cfg(feature = "tools")]
        #[doc(hidden)]
        impl std::ops::Deref for $public {
            type Target = $data;

            fn deref(&self) -> &$data {
                &self.0
            }
        }

        #[cfg(feature = "tools")]
        #[doc(hidden)]
        impl std::ops::DerefMut for $public {
            fn deref_mut(&mut self) -> &mut $data {
                &mut self.0
            }
        }

        #[cfg(feature = "tools")]
        #[doc(hidden)]
        impl From<$data> for $public {
            fn from(data: $data) -> Self {
                Self(data)
            }
        }
    };
}
open_to_tools!(Frame, FrameData);
open_to_tools!(ProcessorFrame, ProcessorData);

/// The fields of a [`Frame`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize))]
pub struct FrameData {
    /// The version of the format that it was made in.
    pub version: u32,
    /// Who made it.
    pub source: Arc<Source>,
    /// Rises with each frame of a source. A stream may skip numbers.
    #[cfg_attr(feature = "tools", serde(default))]
    pub seq: u64,
    /// Time since the source started.
    pub elapsed_ns: u64,
    /// The planned time between frames. Rates use `elapsed_ns` instead.
    #[cfg_attr(feature = "tools", serde(default))]
    pub interval_ns: u64,
    /// Whether the source ended with this frame.
    #[cfg_attr(feature = "tools", serde(default))]
    pub last: bool,
    /// The sum of `processors` and `outside`.
    #[cfg_attr(feature = "tools", serde(default))]
    pub total: Counters,
    /// Levels of the whole source.
    #[cfg_attr(feature = "tools", serde(default))]
    pub gauges: Gauges,
    /// A row per processor.
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "parse::processors"))]
    pub processors: Vec<ProcessorFrame>,
    /// What no listed processor did: other threads, stand-ins, shutdown.
    #[cfg_attr(feature = "tools", serde(default))]
    pub outside: Counters,
    /// The whole process, which the tools add for a live program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// Sampled latencies.
    #[cfg_attr(feature = "tools", serde(default))]
    pub latency: Latencies,
    /// Where the work came from, most sampled first.
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "parse::list"))]
    pub sites: Vec<Site>,
    /// The sizes and fates of sampled sparks, once there have been sparks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparks: Option<SparkProfile>,
    /// What a reader should know to judge these numbers, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "parse::list"))]
    pub notes: Vec<String>,
    /// What is wrong now. A last frame has those of the whole run.
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "parse::findings"))]
    pub findings: Vec<Finding>,
}

impl FrameData {
    /// A frame with no readings, at the start of `source`.
    pub fn empty(source: Arc<Source>) -> Self {
        Self {
            version: FRAME_VERSION,
            source,
            seq: 0,
            elapsed_ns: 0,
            interval_ns: 0,
            last: false,
            total: Counters::default(),
            gauges: Gauges::default(),
            processors: Vec::new(),
            outside: Counters::default(),
            process: None,
            latency: Latencies::default(),
            sites: Vec::new(),
            sparks: None,
            notes: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Sets `total` to the sum of the processors and `outside`.
    pub fn add_up(&mut self) {
        self.total = self.outside.clone();
        for processor in &self.processors {
            self.total.add_all(&processor.0.counters);
        }
    }
}
