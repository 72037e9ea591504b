//! Watching a Tokio runtime. `docs/tokio.md` says what each set-up can show.
//!
//! ```
//! let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
//! let watch = sparktop::tokio::watch(runtime.handle())?;
//! runtime.block_on(runtime.spawn(sparktop::label("greeting", async { "hello" })))?;
//! assert_eq!(watch.snapshot().processors().len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocking;
mod builder;
mod census;
mod context;
mod core;
mod hogs;
mod hooks;
mod kernel;
mod label;
mod metrics;
mod monitor;
mod observer;
mod profile;
mod progress;
mod report;
mod reports;
mod watch;
mod worker;

use tokio::runtime::Handle;

pub use self::builder::Builder;
pub use self::hooks::install_hooks;
pub(crate) use self::label::enter_label;
pub use self::watch::Watch;
use crate::environment::BuildError;

/// Publishes a runtime as if it were a [`Cluster`](crate::Cluster), until the guard is dropped.
///
/// It spawns no task there. A thread of its own reads Tokio's metrics, so frames keep coming while
/// every worker is blocked. [`builder()`] has the settings.
///
/// It fails if `SPARKTOP_PUBLISH` or `SPARKTOP_SUMMARY` has a bad value, or a thread is refused.
pub fn watch(runtime: &Handle) -> Result<Watch, BuildError> {
    builder().watch(runtime)
}

/// Starts with the settings of [`watch()`].
pub fn builder() -> Builder {
    Builder::default()
}
