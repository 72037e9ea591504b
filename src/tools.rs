//! What the `sparktop` binary needs beyond the library. It may change in any release, which is why
//! the binary pins the library's version.

pub use crate::daemon::{Daemon, LazyStore, store};
pub use crate::export::gr::GrProfile;
pub use crate::export::perfetto::PerfettoWriter;
pub use crate::findings::{Log as FindingLog, Tracker};
pub use crate::runtime::{
    MAX_PROCESSORS, TALLY_INTERVALS, TRACE_VARIABLE, check_environment, trace_path,
};
pub use crate::sources::eventlog;
pub use crate::sources::ghc;
pub use crate::sources::go;
pub use crate::sources::job::job_members;
pub use crate::sources::neighbours::{Neighbour, neighbours};
pub use crate::sources::os::{OsError, OsSampler};
pub use crate::sources::process::ProcessProbe;
pub use crate::sources::recording;
pub use crate::sources::relay::Relay;
pub use crate::sources::socket::{
    Connection, ConnectionError, KeepOpen, Program, Rendezvous, Survey, TargetError, find_program,
};
pub use crate::stats::catalogue::{Counter, Gauge, Metric, Route, Unit};
pub use crate::stats::finding::{Finding, FindingKind, Measure};
pub use crate::stats::frame::{
    Doing, FrameData, OsState, Process, ProcessorData, Site, Source, State,
};
pub use crate::stats::latency::{Latencies, Latency};
pub use crate::stats::parse::{FrameError, parse_frame};
pub use crate::stats::sparks::{Fate, Sizes, SparkDepth, SparkProfile, SparkSite};
pub use crate::stats::units;
pub use crate::stats::values::{Counters, Gauges};
pub use crate::stats::window::{
    Change, Cutoff, Digest, Distribution, LatencyKind, Load, Loot, Percentiles, ProfileChange,
    Shape, SiteChange, TheftMatrix, Threads, TimeShares, Window,
};
pub use crate::sys::processes::{deny_terminal, next_to_end};
pub use crate::trace::event::{self, Event};

/// Two runs side by side.
pub mod diff {
    pub use crate::diff::{Diff, Extent, Fault, Group, Pair, Row, Run, Scale, Verdict};
}

/// What each processor did when.
pub mod timeline {
    pub use crate::timeline::{Activity, Builder, Chart, Coarse, Place, Stretch, Tally, Timeline};
}

/// The simulator.
pub mod sim {
    pub use crate::sim::*;
}
