//! Timers, with Tokio's names, on std's [`Instant`].
//!
//! They work in tasks and in [`Cluster::block_on`](crate::Cluster::block_on). None ends early, and on an
//! idle cluster each ends within about a millisecond of its deadline. To drop one is to cancel it.
//!
//! ```
//! use sparktop::time::{Duration, sleep, timeout};
//!
//! let cluster = sparktop::Cluster::builder().build()?;
//! let late = cluster.block_on(timeout(Duration::from_millis(1), sleep(Duration::from_secs(60))));
//! assert!(late.is_err());
//! # Ok::<(), sparktop::BuildError>(())
//! ```

mod interval;
mod sleep;
mod timeout;

#[doc(no_inline)]
pub use std::time::{Duration, Instant};

pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};

/// The error of a timeout.
pub mod error {
    pub use super::timeout::Elapsed;
}
