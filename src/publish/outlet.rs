//! The ways in which frames leave a program, whatever runtime makes them.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use super::{Audience, Hooks, Publisher};
use crate::environment::{BuildError, switch};
use crate::lock::Unpoisoned;
use crate::stats::frame::Frame;

/// The time between frames unless somebody asks for another.
pub(crate) const DEFAULT_INTERVAL: Duration = Duration::from_millis(250);

/// A source of frames in this process.
pub(crate) trait Reporter: Send + Sync {
    fn outlet(&self) -> &Outlet;
    /// A frame of this moment, or the last frame once there is one.
    fn snapshot(&self) -> Frame;
    /// Makes the last frame, and closes the outlet with it. Only the first call does anything.
    fn finish(&self);
}

/// Which of the ways are open.
#[derive(Clone, Copy)]
pub(crate) struct Reporting {
    pub(crate) audience: Audience,
    dump_on_sigusr1: bool,
    summary_on_exit: bool,
}

impl Reporting {
    /// What a call says beats the environment.
    pub(crate) fn resolve(
        publish: Option<bool>,
        dump_on_sigusr1: Option<bool>,
        summary_on_exit: Option<bool>,
    ) -> Result<Self, BuildError> {
        Ok(Self {
            dump_on_sigusr1: dump_on_sigusr1.unwrap_or(true),
            summary_on_exit: switch(summary_on_exit, "SPARKTOP_SUMMARY", false)?,
            audience: Audience::choose(publish, switch(publish, "SPARKTOP_PUBLISH", true)?),
        })
    }
}

/// One source's socket and summary.
pub(crate) struct Outlet {
    reporting: Reporting,
    publisher: Mutex<Option<Publisher>>,
    farewell: Once,
}

impl Outlet {
    pub(crate) fn new(reporting: Reporting) -> Self {
        Self { reporting, publisher: Mutex::default(), farewell: Once::new() }
    }

    pub(super) fn dumps(&self) -> bool {
        self.reporting.dump_on_sigusr1
    }

    /// Sends viewers the last frame and prints the summary. An exit that races with shutdown waits
    /// here until both are out.
    pub(crate) fn close(&self, last: &Frame) {
        self.farewell.call_once(|| {
            let publisher = self.publisher.lock().unpoisoned().take();
            publisher.into_iter().for_each(Publisher::finish);
            if self.reporting.summary_on_exit {
                print(last);
            }
        });
    }
}

/// Serves frames until [`Reporter::finish`]. Having no socket is no reason to stop a program.
pub(crate) fn start(source: Arc<dyn Reporter>, interval: Duration) -> io::Result<Hooks> {
    let hooks = Hooks::install(Arc::clone(&source))?;
    let (outlet, served) = (source.outlet(), Arc::clone(&source));
    let publisher =
        Publisher::start(outlet.reporting.audience, interval, move || served.snapshot());
    *outlet.publisher.lock().unpoisoned() = publisher.ok();
    Ok(hooks)
}

/// One write keeps the summary whole among other output. A closed stderr is no reason to panic.
pub(super) fn print(frame: &Frame) {
    let _ = io::stderr().write_all(format!("{frame}\n").as_bytes());
}
