//! A long hold of a worker, as the program itself has timed it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::lenient;
use crate::words::words;

/// One stretch in which a worker did nothing else. Its ends are right to a tick, and lie within it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hold {
    /// `None` for a kind that this release does not know.
    #[serde(deserialize_with = "lenient::word")]
    pub kind: Option<HoldKind>,
    /// Absent for a stand-in, and where the runtime does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processor: Option<u32>,
    /// The kernel's id for the thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u32>,
    /// The label or spawn site that took most of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Arc<str>>,
    /// The source's time at which it began.
    pub from_ns: u64,
    /// So far, if it has not ended.
    pub length_ns: u64,
    /// Whether it is over.
    pub ended: bool,
    /// What its thread did, over the part of it for which the kernel was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<ThreadTimes>,
}

/// Where a thread's time went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadTimes {
    /// On a CPU.
    pub cpu_ns: u64,
    /// Waiting for one.
    pub wait_ns: u64,
    /// Neither.
    pub asleep_ns: u64,
}

words! {
    /// What held the worker.
    HoldKind {
        /// One poll.
        Poll "poll",
        /// The part of one poll since it last made or awaited a spark.
        Join "join",
        /// Something that kept it from telling of progress: one poll, or many.
        Silence "silence",
    }
}

impl Hold {
    /// No shorter one is a hog.
    pub const LONG_NS: u64 = 250_000_000;

    /// The latest time at which it was seen.
    pub fn until_ns(&self) -> u64 {
        self.from_ns.saturating_add(self.length_ns)
    }
}

impl ThreadTimes {
    /// All three.
    pub fn total_ns(self) -> u64 {
        self.cpu_ns.saturating_add(self.wait_ns).saturating_add(self.asleep_ns)
    }

    /// Whether it slept for three quarters of the time.
    pub fn is_asleep(self) -> bool {
        self.asleep_ns > self.total_ns() / 4 * 3
    }
}
