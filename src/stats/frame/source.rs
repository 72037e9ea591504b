//! Whom a frame is about: the source, and the process that it runs in.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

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

    /// The wall-clock time so long after its start, if it knows the date.
    pub(crate) fn unix_ms_at(&self, elapsed_ns: u64) -> Option<u64> {
        self.started_unix_ms?.checked_add(elapsed_ns / 1_000_000)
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
