//! The guard of a watched runtime, and the thread that ticks for it.

use std::sync::Arc;
use std::{fmt, mem, thread};

use crossbeam_channel::{RecvTimeoutError, Sender};
use sparktop_model::frame::Frame;
use tokio::runtime::Handle;

use super::monitor::TokioMonitor;
use crate::environment::BuildError;
use crate::fork::Origin;
use crate::publish::{self, Hooks, Reporter, Reporting};

/// Keeps a runtime published. Dropping it, before or after the runtime, sends the last frame. In a
/// forked child that does nothing.
#[must_use = "the runtime is watched only until this is dropped; bind it with `let _guard = …`"]
pub struct Watch {
    origin: Origin,
    monitor: Arc<TokioMonitor>,
    /// `None` only during drop.
    services: Option<Services>,
}

struct Services {
    /// The timer ends when this is dropped.
    stop: Sender<()>,
    timer: thread::JoinHandle<()>,
    hooks: Hooks,
}

impl Watch {
    pub(super) fn start(
        runtime: &Handle,
        name: String,
        reporting: Reporting,
    ) -> Result<Self, BuildError> {
        let monitor = Arc::new(TokioMonitor::new(runtime, name, reporting));
        let ((stop, stopped), ticking) = (crossbeam_channel::bounded(0), Arc::clone(&monitor));
        let tick =
            move || while stopped.recv_timeout(ticking.tick()) == Err(RecvTimeoutError::Timeout) {};
        let timer = thread::Builder::new()
            .name("sparktop-tokio".into())
            .spawn(tick)
            .map_err(BuildError::Thread)?;
        let hooks = publish::start(Arc::clone(&monitor) as _).map_err(BuildError::Thread)?;
        Ok(Self {
            origin: Origin::here(),
            monitor,
            services: Some(Services { stop, timer, hooks }),
        })
    }

    /// A frame of this moment. It works even while every worker is stuck.
    #[track_caller]
    pub fn snapshot(&self) -> Frame {
        self.origin.refuse_if_inherited("watch");
        self.monitor.snapshot()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.origin.is_inherited() {
            return mem::forget(self.services.take());
        }
        let Some(Services { stop, timer, hooks }) = self.services.take() else { return };
        drop(stop);
        // If it panicked, it has said so itself.
        let _ = timer.join();
        self.monitor.finish();
        drop(hooks);
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}
