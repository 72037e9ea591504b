//! The frame: everything known about one source at one moment. `docs/frames.md` has its JSON.

mod hold;
mod processor;
mod runtime;
mod site;
mod source;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub use self::hold::{Hold, HoldKind, ThreadTimes};
pub use self::processor::{Doing, OsState, ProcessorData, State};
pub use self::runtime::Runtime;
pub use self::site::Site;
pub use self::source::{Process, Source};
use super::finding::Finding;
use super::latency::Latencies;
use super::sparks::SparkProfile;
use super::stack::{Coverage, Group, Profile};
use super::values::{Counters, Gauges};
use crate::lenient;
use crate::limits::Limit;

/// The version of the frame format.
pub const FRAME_VERSION: u32 = 1;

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

/// Opens the private fields of the two public types to sparktop's own crates.
macro_rules! open_fields {
    ($public:ident, $data:ident) => {
        #[doc(hidden)]
        impl std::ops::Deref for $public {
            type Target = $data;

            fn deref(&self) -> &$data {
                &self.0
            }
        }

        #[doc(hidden)]
        impl std::ops::DerefMut for $public {
            fn deref_mut(&mut self) -> &mut $data {
                &mut self.0
            }
        }

        #[doc(hidden)]
        impl From<$public> for $data {
            fn from(public: $public) -> Self {
                public.0
            }
        }

        #[doc(hidden)]
        impl From<$data> for $public {
            fn from(data: $data) -> Self {
                Self(data)
            }
        }
    };
}
open_fields!(Frame, FrameData);
open_fields!(ProcessorFrame, ProcessorData);

/// The fields of a [`Frame`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrameData {
    /// The version of the format that it was made in.
    pub version: u32,
    /// Who made it.
    pub source: Arc<Source>,
    /// Rises with each frame of a source. A stream may skip numbers.
    #[serde(default)]
    pub seq: u64,
    /// Time since the source started.
    pub elapsed_ns: u64,
    /// The planned time between frames. Rates use `elapsed_ns` instead.
    #[serde(default)]
    pub interval_ns: u64,
    /// Whether the source ended with this frame.
    #[serde(default)]
    pub last: bool,
    /// The sum of `processors` and `outside`.
    #[serde(default)]
    pub total: Counters,
    /// Levels of the whole source.
    #[serde(default)]
    pub gauges: Gauges,
    /// A row per processor.
    #[serde(default, deserialize_with = "read_processors")]
    pub processors: Vec<ProcessorFrame>,
    /// What no listed processor did: other threads, stand-ins, shutdown.
    #[serde(default)]
    pub outside: Counters,
    /// The whole process, which the tools add for a live program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Process>,
    /// Sampled latencies.
    #[serde(default)]
    pub latency: Latencies,
    /// Where the work came from, most sampled first.
    #[serde(default, deserialize_with = "lenient::list")]
    pub sites: Vec<Site>,
    /// The latest long holds, oldest first, from a source that keeps them.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_some")]
    pub holds: Option<Vec<Hold>>,
    /// The sizes and fates of sampled sparks, once there have been sparks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparks: Option<SparkProfile>,
    /// The process's threads by stack, where a tool could read them.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_some")]
    pub threads: Option<Vec<Group>>,
    /// The same for its tasks or goroutines.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_some")]
    pub tasks: Option<Vec<Group>>,
    /// Where its threads' time has gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Arc<Profile>>,
    /// Present if a tool has tried to read those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stacks: Option<Coverage>,
    /// What a reader should know to judge these numbers, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(default, deserialize_with = "lenient::list")]
    pub notes: Vec<String>,
    /// What is wrong now. A last frame has those of the whole run.
    #[serde(default, deserialize_with = "read_findings")]
    pub findings: Vec<Finding>,
    /// Whether a tool that watched live worked out `findings`. Later readers then keep them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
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
            holds: None,
            sparks: None,
            threads: None,
            tasks: None,
            profile: None,
            stacks: None,
            notes: Vec::new(),
            findings: Vec::new(),
            judged: false,
        }
    }

    /// The wall-clock time at which it was made, if its source says when it started.
    pub fn unix_ms(&self) -> Option<u64> {
        self.source.unix_ms_at(self.elapsed_ns)
    }

    /// Its notes, and what could not be seen of its stacks.
    pub fn all_notes(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().chain(self.stacks.iter().flat_map(|it| &it.unseen))
    }

    /// Sets `total` to the sum of the processors and `outside`.
    pub fn add_up(&mut self) {
        self.total = self.outside.clone();
        for processor in &self.processors {
            self.total.add_all(&processor.counters);
        }
    }
}

fn read_processors<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<ProcessorFrame>, D::Error> {
    Ok(lenient::bounded(from, Limit::Processors)?.into_iter().map(ProcessorFrame).collect())
}

fn read_some<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<Vec<T>>, D::Error> {
    lenient::list(from).map(Some)
}

/// Those of an unknown kind or form are passed over.
fn read_findings<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
    let entries: Vec<Box<RawValue>> = lenient::list(from)?;
    Ok(entries.iter().filter_map(|it| serde_json::from_str(it.get()).ok()).collect())
}
