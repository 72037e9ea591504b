//! The scheduler. `docs/architecture.md` is the guide to it.
//!
//! - A *cluster* is a set of processors, their queues and one timer thread.
//! - A *processor* is a thread with a ready queue of its own.
//! - A *stand-in* is a temporary thread with no queue, for when every processor is held.
//! - The *driver* has its timers and sockets. The processors run it.
//! - A *worker* is either of the two, and its *remote* is what other threads may know about it.

mod activity;
mod builder;
mod cluster;
mod context;
mod driver;
mod fence;
mod hints;
mod monitor;
mod queue;
mod remote;
mod shared;
mod shutdown;
mod sleep;
mod spark;
mod sync;
mod task;
mod tracing;
mod worker;

pub use builder::{Builder, MAX_PROCESSORS, check_environment, default_audience};
#[cfg(feature = "hyper")]
pub(crate) use cluster::spawn_at;
pub use cluster::{Cluster, Handle, spawn, spawn_blocking};
pub(crate) use context::is_in_a_cluster;
pub(crate) use driver::{Direction, Done, Registration, Timer};
pub use hints::{Labelled, checkpoint, label, no_preempt, yield_now};
pub use spark::halves::next_join_is_unfenced;
pub use spark::{Thunk, join};
pub use task::{JoinError, JoinHandle};
pub use tracing::{TRACE_VARIABLE, trace_path};
