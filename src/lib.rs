//! A work-stealing runtime that counts what it does, exactly and always.
//!
//! Build a [`Cluster`] and spawn futures on it. `kill -USR1` prints its counters, and
//! [`Cluster::snapshot`] and [`Cluster::subscribe`] give them to the program itself.
//! [`join`] and [`Thunk`] add fork-join parallelism on the same processors.
//!
//! ```
//! let cluster = sparktop::Cluster::builder().processors(2).build()?;
//! let answer = cluster.block_on(async { sparktop::spawn(async { 6 * 7 }).await })?;
//! assert_eq!(answer, 42);
//! assert_eq!(cluster.shutdown().get("tasks.completed"), Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu_time;
#[cfg(feature = "tools")]
mod daemon;
#[cfg(feature = "tools")]
mod diff;
mod environment;
#[cfg(feature = "tools")]
mod export;
mod finally;
#[cfg_attr(not(feature = "tools"), allow(dead_code, reason = "the tools use the rest"))]
mod findings;
mod lock;
mod publish;
mod runtime;
#[cfg(feature = "tools")]
mod sim;
#[cfg(feature = "tools")]
mod sources;
#[cfg_attr(not(feature = "tools"), allow(dead_code, reason = "the tools read the rest"))]
mod stats;
mod sys;
#[cfg(feature = "tools")]
mod timeline;
#[cfg(feature = "tokio")]
pub mod tokio;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod tools;
mod trace;
mod wait;

pub use environment::BuildError;
pub use runtime::{
    Builder, Cluster, Handle, JoinError, JoinHandle, Labelled, Thunk, checkpoint, join, label,
    no_preempt, spawn, yield_now,
};
pub use stats::frame::{Frame, ProcessorFrame};
pub use stats::stream::Subscription;

/// Makes the examples in these pages run as tests.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/library.md"),
    include_str!("../docs/sparks.md"),
    include_str!("../docs/from-tokio.md"),
)]
struct Manual;

#[cfg(all(doctest, feature = "tokio"))]
#[doc = include_str!("../docs/tokio.md")]
struct TokioManual;
