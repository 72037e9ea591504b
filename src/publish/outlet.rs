//! The ways in which frames leave a program, whatever runtime makes them.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use sparktop_model::frame::Frame;

use super::{Audience, Hooks, Publisher};
use crate::environment::{BuildError, switch, within};
use crate::lock::Unpoisoned;
use crate::warning::warn;

/// The time between frames unless somebody asks for another.
const DEFAULT_INTERVAL: Duration = Duration::from_millis(250);
/// The accepted times between frames.
pub const TALLY_INTERVALS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_hours(24);

/// A source of frames in this process.
pub(crate) trait Reporter: Send + Sync {
    fn outlet(&self) -> &Outlet;
    /// A frame of this moment, or the last frame once there is one.
    fn snapshot(&self) -> Frame;
    /// Makes the last frame, and closes the outlet with it. Only the first call does anything.
    fn finish(&self);
}

/// What a builder has been told about them.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReportingCalls {
    pub(crate) tally_interval: Option<Duration>,
    pub(crate) publish: Option<bool>,
    pub(crate) dump_on_sigusr1: Option<bool>,
    pub(crate) summary_on_exit: Option<bool>,
}

/// Which of the ways are open.
#[derive(Clone, Copy)]
pub(crate) struct Reporting {
    pub(crate) tally_interval: Duration,
    pub(crate) audience: Audience,
    dump_on_sigusr1: bool,
    summary_on_exit: bool,
}

impl ReportingCalls {
    /// What a call says beats the environment.
    pub(crate) fn resolve(&self) -> Result<Reporting, BuildError> {
        let interval = self.tally_interval.unwrap_or(DEFAULT_INTERVAL);
        Ok(Reporting {
            tally_interval: within("tally_interval", interval, TALLY_INTERVALS)?,
            dump_on_sigusr1: self.dump_on_sigusr1.unwrap_or(true),
            summary_on_exit: switch(self.summary_on_exit, "SPARKTOP_SUMMARY", false)?,
            audience: Audience::choose(
                self.publish,
                switch(self.publish, "SPARKTOP_PUBLISH", true)?,
            ),
        })
    }
}

/// One source's socket and summary.
pub(crate) struct Outlet {
    reporting: Reporting,
    publisher: Mutex<Option<Publisher>>,
    closing: Once,
}

impl Outlet {
    pub(crate) fn new(reporting: Reporting) -> Self {
        Self { reporting, publisher: Mutex::default(), closing: Once::new() }
    }

    pub(super) fn dumps(&self) -> bool {
        self.reporting.dump_on_sigusr1
    }

    /// Has viewers look while something lasts, whatever their interval.
    pub(crate) fn send_at_once(&self) {
        self.publisher.lock().unpoisoned().iter().for_each(Publisher::send_at_once);
    }

    /// Sends viewers the last frame and prints the summary. An exit that races with shutdown waits
    /// here until both are out.
    pub(crate) fn close(&self, last: &Frame) {
        self.closing.call_once(|| {
            let publisher = self.publisher.lock().unpoisoned().take();
            publisher.into_iter().for_each(Publisher::finish);
            if self.reporting.summary_on_exit {
                print(last);
            }
        });
    }
}

/// Serves frames until [`Reporter::finish`]. Having no socket is no reason to stop a program.
pub(crate) fn start(source: Arc<dyn Reporter>) -> io::Result<Hooks> {
    static COMPLAINT: Once = Once::new();

    let hooks = Hooks::install(Arc::clone(&source))?;
    let (outlet, served) = (source.outlet(), Arc::clone(&source));
    let Reporting { audience, tally_interval, .. } = outlet.reporting;
    let remedy = "Set SPARKTOP_DIR to a folder of your own, or SPARKTOP_PUBLISH=0";
    let complain = |why| COMPLAINT.call_once(|| warn(&format!("cannot publish: {why}. {remedy}")));
    let publisher = Publisher::start(audience, tally_interval, move || served.snapshot(), complain);
    *outlet.publisher.lock().unpoisoned() = publisher;
    Ok(hooks)
}

/// One write keeps the summary whole among other output. A closed stderr is no reason to panic.
pub(super) fn print(frame: &Frame) {
    let _ = io::stderr().write_all(format!("{frame}\n").as_bytes());
}
