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
mod board;
mod hooks;
mod kernel;
mod label;
mod metrics;
mod monitor;
mod profile;
mod progress;
mod seat;
mod worker;

use std::sync::Arc;
use std::{fmt, thread};

use crossbeam_channel::{RecvTimeoutError, Sender};
use tokio::runtime::Handle;

pub use self::hooks::install_hooks;
pub(crate) use self::label::enter_label;
use self::monitor::Monitor;
use crate::environment::BuildError;
use crate::publish::{self, DEFAULT_INTERVAL, Hooks, Reporter, Reporting};
use crate::stats::frame::Frame;

/// Publishes a runtime as if it were a [`Cluster`](crate::Cluster), until the guard is dropped.
///
/// It spawns no task. A thread of its own reads Tokio's metrics, so frames keep coming while every
/// worker is blocked. The name in frames is the runtime's, or else the program's file name.
///
/// It fails if `SPARKTOP_PUBLISH` or `SPARKTOP_SUMMARY` has a bad value, or a thread is refused.
pub fn watch(runtime: &Handle) -> Result<Watch, BuildError> {
    let monitor = Arc::new(Monitor::new(runtime, Reporting::resolve(None, None, None)?));
    let (stop, stopped) = crossbeam_channel::bounded(0);
    let ticking = Arc::clone(&monitor);
    let timer = thread::Builder::new()
        .name("sparktop-tokio".into())
        .spawn(
            move || while stopped.recv_timeout(ticking.tick()) == Err(RecvTimeoutError::Timeout) {},
        )
        .map_err(BuildError::Thread)?;
    let hooks =
        publish::start(Arc::clone(&monitor) as _, DEFAULT_INTERVAL).map_err(BuildError::Thread)?;
    Ok(Watch { monitor, timer: Some((stop, timer)), _hooks: hooks })
}

/// Keeps a runtime published. Dropping it, before or after the runtime, sends the last frame.
#[must_use = "the runtime is watched only until this is dropped; bind it with `let _guard = …`"]
pub struct Watch {
    monitor: Arc<Monitor>,
    /// The thread ends when the sender is dropped.
    timer: Option<(Sender<()>, thread::JoinHandle<()>)>,
    _hooks: Hooks,
}

impl Watch {
    /// A frame of this moment. It works even while every worker is stuck.
    pub fn snapshot(&self) -> Frame {
        self.monitor.snapshot()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((stop, timer)) = self.timer.take() {
            drop(stop);
            // If it panicked, it has said so itself.
            let _ = timer.join();
        }
        self.monitor.finish();
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}
