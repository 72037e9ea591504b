//! The settings of a watch.

use std::time::Duration;

use tokio::runtime::Handle;

use super::watch::Watch;
use crate::environment::{BuildError, program_name};
use crate::publish::ReportingCalls;

/// Configures a [`Watch`], as [`sparktop::Builder`](crate::Builder) does a cluster. A call here beats
/// the environment, which beats the default.
///
/// ```
/// let runtime = tokio::runtime::Builder::new_multi_thread().build()?;
/// let _guard = sparktop::tokio::builder().name("api").dump_on_sigusr1(false).watch(runtime.handle())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    name: Option<String>,
    reporting: ReportingCalls,
}

impl Builder {
    /// The name in frames and summaries. The default is the runtime's, or else the program's file name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// As [for a cluster](crate::Builder::tally_interval).
    pub fn tally_interval(mut self, interval: Duration) -> Self {
        self.reporting.tally_interval = Some(interval);
        self
    }

    /// As [for a cluster](crate::Builder::publish).
    pub fn publish(mut self, publish: bool) -> Self {
        self.reporting.publish = Some(publish);
        self
    }

    /// As [for a cluster](crate::Builder::dump_on_sigusr1).
    pub fn dump_on_sigusr1(mut self, dump: bool) -> Self {
        self.reporting.dump_on_sigusr1 = Some(dump);
        self
    }

    /// As [for a cluster](crate::Builder::summary_on_exit). Dropping the guard stands for shutdown.
    pub fn summary_on_exit(mut self, summary: bool) -> Self {
        self.reporting.summary_on_exit = Some(summary);
        self
    }

    /// Starts to [`watch`](super::watch()) with these settings.
    pub fn watch(self, runtime: &Handle) -> Result<Watch, BuildError> {
        let name = self.name.or_else(|| runtime.name().map(str::to_owned));
        Watch::start(runtime, name.unwrap_or_else(program_name), self.reporting.resolve()?)
    }
}
