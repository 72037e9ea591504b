//! Whom a frame is about: the source, and the process that it runs in.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::runtime::Runtime;

/// The thing that frames describe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// Unique to one cluster's life.
    pub id: String,
    /// The kind of scheduler.
    pub runtime: Runtime,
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
    pub fn starting_here(runtime: Runtime, name: String) -> Self {
        let pid = std::process::id();
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // Each `RandomState` has fresh keys, so equal pids and times still give distinct ids.
        let random = RandomState::new().hash_one((pid, started));
        Self {
            id: format!("{random:016x}"),
            runtime,
            name,
            pid: Some(pid),
            host: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
            started_unix_ms: u64::try_from(started.as_millis()).ok(),
            simulated: false,
        }
    }

    /// Whether its frames are made by a sparktop beside the program, and come with `process`.
    pub fn is_relayed(&self) -> bool {
        match self.runtime {
            Runtime::Os | Runtime::Go | Runtime::Ghc => true,
            Runtime::Sparktop | Runtime::Tokio | Runtime::Unknown(_) => false,
        }
    }

    /// The program's process, given the one at the other end of its socket.
    pub fn process_behind(&self, peer: Option<u32>) -> Option<u32> {
        if self.is_relayed() { self.pid } else { peer }
    }

    /// The wall-clock time so long after its start, if it knows the date.
    pub fn unix_ms_at(&self, elapsed_ns: u64) -> Option<u64> {
        self.started_unix_ms?.checked_add(elapsed_ns / 1_000_000)
    }
}

/// What the whole process uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its id as this tool knows it, while it is watched live.
    #[serde(skip)]
    pub local_pid: Option<u32>,
    /// CPU time of all its threads, and in the kernel's view that of its descendants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<u64>,
    /// That of the descendants of a scheduler's process, once they have used any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children_cpu_ns: Option<u64>,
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
