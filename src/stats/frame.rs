//! The frame: everything known about one source at one moment. `docs/frames.md` has its JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use super::finding::Finding;
use super::latency::Latencies;
use super::sparks::SparkProfile;
use super::summary::Summary;
use super::values::{Counters, Gauges};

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
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "super::parse::processors"))]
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
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "super::parse::list"))]
    pub sites: Vec<Site>,
    /// The sizes and fates of sampled sparks, once there have been sparks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparks: Option<SparkProfile>,
    /// What a reader should know to judge these numbers, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "super::parse::list"))]
    pub notes: Vec<String>,
    /// What is wrong now. A last frame has those of the whole run.
    #[cfg_attr(feature = "tools", serde(default, deserialize_with = "super::parse::findings"))]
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

/// The thing that frames describe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize), serde(default))]
pub struct Source {
    /// Unique to one cluster's life.
    pub id: String,
    /// The kind of scheduler, such as `sparktop`.
    pub runtime: String,
    /// The name that the program gave it.
    pub name: String,
    /// The process, as it knows itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The machine's host name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The wall-clock time at which `elapsed_ns` was zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_unix_ms: Option<u64>,
    /// Whether the run is a prediction, and never took place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
}

impl Source {
    /// A source that starts now, in this process.
    pub fn starting_here(runtime: &str, name: String) -> Self {
        let pid = std::process::id();
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // Each `RandomState` has fresh keys, so equal pids and times still give distinct ids.
        let random = RandomState::new().hash_one((pid, started));
        Self {
            id: format!("{random:016x}"),
            runtime: runtime.to_owned(),
            name,
            pid: Some(pid),
            host: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
            started_unix_ms: u64::try_from(started.as_millis()).ok(),
            simulated: false,
        }
    }
}

/// The fields of a [`ProcessorFrame`].
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize), serde(default))]
pub struct ProcessorData {
    /// Its number within the source.
    pub id: u32,
    /// The kernel's id for its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
    /// That thread's name, where the rows are a process's threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    /// What the scheduler says of it.
    #[cfg_attr(feature = "tools", serde(deserialize_with = "super::parse::state"))]
    pub state: State,
    /// The kind of work in progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "tools", serde(deserialize_with = "super::parse::word"))]
    pub doing: Option<Doing>,
    /// At least how long that one piece of work has held it, once that is a whole slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_ns: Option<u64>,
    /// The label or spawn site of that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Arc<str>>,
    /// What the kernel says of its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "tools", serde(deserialize_with = "super::parse::word"))]
    pub os_state: Option<OsState>,
    /// Its own counters.
    pub counters: Counters,
    /// Its own levels.
    pub gauges: Gauges,
    /// Successful helps, steals, searches and spark thefts, by victim. Zeros are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stolen_from: Option<BTreeMap<u32, u64>>,
    /// Those of them that were of sparks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparks_stolen_from: Option<BTreeMap<u32, u64>>,
}

impl ProcessorData {
    /// How long a task has held it. A spark, an `install` or a wait in a `join` is meant to run to
    /// its end, so their holds do not count.
    pub fn held_by_task_ns(&self) -> Option<u64> {
        self.held_ns.filter(|_| matches!(self.doing, None | Some(Doing::Task)))
    }

    /// The words before the length of its hold, and before the site. Without `doing`, nothing
    /// proves that the hold is one piece of work.
    pub fn hold_words(&self) -> (&'static str, &'static str) {
        if self.doing.is_some() { ("held", "by") } else { ("no progress for", "at") }
    }
}

/// Declares an enum whose variants are single words in frames and on screen.
macro_rules! words {
    ($(#[$doc:meta])* $kind:ident { $($(#[$variant_doc:meta])* $variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[cfg_attr(feature = "tools", derive(serde::Deserialize))]
        pub enum $kind {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $kind {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word in frames.
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    };
}
pub(super) use words;

words! {
    /// What a processor is doing, in the scheduler's view.
    #[derive(Default)]
    State {
        /// Running work.
        Running "running",
        /// Looking for work.
        Searching "searching",
        /// Asleep with nothing to do.
        Halted "halted",
        /// Collecting garbage.
        Gc "gc",
        /// The source cannot tell, or the processor has ended.
        #[default]
        Unknown "unknown",
    }
}

words! {
    /// The kind of work that a processor has in hand.
    Doing {
        /// A poll of a task.
        Task "task",
        /// A spark from a pool.
        Spark "spark",
        /// The closure of an `install`.
        Install "install",
        /// One of those, which is waiting for a stolen half or a thunk.
        Wait "wait",
    }
}

words! {
    /// What a thread is doing, in the kernel's view.
    OsState {
        /// On a CPU, or waiting for one.
        Running "running",
        /// Waiting for an event.
        Sleeping "sleeping",
        /// In a wait that signals cannot end, most often for a disk.
        Blocked "blocked",
        /// Stopped by a signal or a debugger.
        Stopped "stopped",
        /// Ended.
        Ended "ended",
    }
}

/// What the whole process uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize), serde(default))]
pub struct Process {
    /// CPU time of all its threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<u64>,
    /// Resident memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rss_bytes: Option<u64>,
    /// How many cores' worth of time its control group may use, if that is limited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_quota: Option<f64>,
    /// How long that group has been held back by its quota, summed over the CPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_ns: Option<u64>,
    /// The CPUs that it may run on, as the kernel writes them: `0-3,8`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed_cpus: Option<String>,
}

impl Process {
    /// How many CPUs `allowed_cpus` lists.
    pub fn allowed_cpu_count(&self) -> Option<u64> {
        let count = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(u64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
        };
        self.allowed_cpus.as_ref()?.split(',').map(count).sum()
    }
}

/// What is known of the work from one spawn site or label. All of it is sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tools", derive(serde::Deserialize), serde(default))]
pub struct Site {
    /// The label, or `file:line`.
    pub site: Arc<str>,
    /// Timer ticks that found a processor or stand-in running it.
    pub samples: u64,
    /// The longest poll seen, whether it was timed or watched by the timer.
    pub longest_run_ns: u64,
    /// How many of its polls were timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_runs: Option<u64>,
    /// The sum of those polls' lengths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_run_ns: Option<u64>,
    /// The sum of the ready waits before those polls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_wait_ns: Option<u64>,
}

impl Site {
    /// Adds a poll that was timed, with the ready wait before it if that is known.
    pub fn add_timed_run(&mut self, run_ns: u64, wait_ns: Option<u64>) {
        let add = |sum: Option<u64>, more: u64| sum.unwrap_or(0).saturating_add(more);
        self.longest_run_ns = self.longest_run_ns.max(run_ns);
        self.timed_runs = Some(add(self.timed_runs, 1));
        self.timed_run_ns = Some(add(self.timed_run_ns, run_ns));
        self.timed_wait_ns = wait_ns.map(|wait_ns| add(self.timed_wait_ns, wait_ns));
    }
}
