//! The scheduler. `docs/architecture.md` is the guide to it.
//!
//! - A *cluster* is a set of processors, their queues and one timer thread.
//! - A *processor* is a thread with a ready queue of its own.
//! - A *stand-in* is a temporary thread with no queue, for when every processor is held.
//! - A *worker* is either of the two, and its *seat* is what other threads may know about it.

mod activity;
mod builder;
mod cluster;
mod context;
mod hints;
mod monitor;
mod queue;
mod seat;
mod shared;
mod shutdown;
mod sleep;
mod spark;
mod sync;
mod task;
mod tracing;
mod worker;

#[cfg(feature = "tools")]
pub(crate) use self::builder::default_audience;
pub use builder::Builder;
#[cfg(feature = "tools")]
pub use builder::{MAX_PROCESSORS, TALLY_INTERVALS, check_environment};
pub use cluster::{Cluster, Handle, spawn};
pub use hints::{Labelled, checkpoint, label, no_preempt, yield_now};
pub use spark::{Thunk, join};
pub use task::{JoinError, JoinHandle};
#[cfg(feature = "tools")]
pub use tracing::{TRACE_VARIABLE, trace_path};
