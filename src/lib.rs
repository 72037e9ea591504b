//! A work-stealing runtime that counts what it does, exactly and always.
//!
//! Build a [`Cluster`] and spawn futures on it. `kill -USR1` prints its counters, and
//! [`Cluster::snapshot`] and [`Cluster::subscribe`] give them to the program itself.
//! [`join`] and [`Thunk`] add fork-join parallelism on the same processors, which also serve
//! the timers of [`time`] and the sockets of [`net`].
//!
//! ```
//! let cluster = sparktop::Cluster::builder().processors(2).build()?;
//! let answer = cluster.block_on(async { sparktop::spawn(async { 6 * 7 }).await })?;
//! assert_eq!(answer, 42);
//! assert_eq!(cluster.shutdown().get("tasks.completed"), Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu_time;
mod environment;
mod finally;
mod fork;
#[cfg(feature = "hyper")]
pub mod hyper;
#[doc(hidden)]
pub mod internal;
mod lock;
pub mod net;
mod publish;
mod runtime;
mod sigpipe;
mod stats;
mod sys;
pub mod time;
#[cfg(feature = "tokio")]
pub mod tokio;
mod trace;
mod wait;
mod warning;

pub use environment::BuildError;
pub use runtime::{
    Builder, Cluster, Handle, JoinError, JoinHandle, Labelled, Thunk, checkpoint, join, label,
    no_preempt, spawn, spawn_blocking, yield_now,
};
pub use sparktop_model::frame::{Frame, ProcessorFrame};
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
