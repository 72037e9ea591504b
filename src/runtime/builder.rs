//! A cluster's settings: the defaults, then the environment, then the builder's calls.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::cluster::Cluster;
use super::tracing;
use crate::environment::{BuildError, program_name, switch, variable};
use crate::publish::{DEFAULT_INTERVAL, Reporting};

/// The most processors that a cluster can have.
pub const MAX_PROCESSORS: usize = 256;
const PROCESSORS: RangeInclusive<usize> = 1..=MAX_PROCESSORS;
const STAND_INS: RangeInclusive<usize> = 0..=1024;
const SPARK_POOLS: RangeInclusive<usize> = 1..=1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const TIME_SLICES: RangeInclusive<Duration> = Duration::from_micros(100)..=DAY;
/// The accepted times between frames.
pub const TALLY_INTERVALS: RangeInclusive<Duration> = Duration::from_millis(1)..=DAY;

/// Configures a [`Cluster`]. A call here beats the environment, which beats the default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    name: Option<String>,
    processors: Option<usize>,
    time_slice: Option<Duration>,
    tally_interval: Option<Duration>,
    max_stand_ins: Option<usize>,
    spark_pool: Option<usize>,
    shutdown_timeout: Option<Duration>,
    publish: Option<bool>,
    dump_on_sigusr1: Option<bool>,
    summary_on_exit: Option<bool>,
    trace: Option<PathBuf>,
}

/// What a builder resolves to.
pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) processors: usize,
    /// How many threads the machine can run at once.
    pub(crate) cores: usize,
    pub(crate) time_slice: Duration,
    pub(crate) tally_interval: Duration,
    pub(crate) max_stand_ins: usize,
    pub(crate) spark_pool: usize,
    /// Whether we may ask the kernel for it. See Note "Asymmetric".
    pub(crate) membarrier: bool,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) reporting: Reporting,
    pub(crate) trace: Option<tracing::Request>,
}

impl Builder {
    /// The name in frames and summaries. The default is the program's file name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// How many threads run tasks, from 1 to 256. The default is `SPARKTOP_PROCESSORS`, or else
    /// the available parallelism.
    pub fn processors(self, processors: usize) -> Self {
        Self { processors: Some(processors), ..self }
    }

    /// How long one poll may hold a processor before it is asked to yield at its next
    /// [`checkpoint`](crate::checkpoint). From 100 µs to a day; the default is 10 ms.
    pub fn time_slice(self, slice: Duration) -> Self {
        Self { time_slice: Some(slice), ..self }
    }

    /// The time between frames, from 1 ms to a day. The default is 250 ms.
    pub fn tally_interval(self, interval: Duration) -> Self {
        Self { tally_interval: Some(interval), ..self }
    }

    /// How many extra threads may run tasks while every processor is held by a long poll. From 0
    /// to 1,024; the default is 16.
    pub fn max_stand_ins(self, stand_ins: usize) -> Self {
        Self { max_stand_ins: Some(stand_ins), ..self }
    }

    /// How many sparks each processor's pool holds, from 1 to 1,048,576. The default is 4,096.
    /// Thunks that another thread sparks while a processor is deep in joins can overfill it a little.
    pub fn spark_pool(self, sparks: usize) -> Self {
        Self { spark_pool: Some(sparks), ..self }
    }

    /// How long shutdown waits for polls in progress before it leaves their threads behind. The
    /// default is 1 s.
    pub fn shutdown_timeout(self, timeout: Duration) -> Self {
        Self { shutdown_timeout: Some(timeout), ..self }
    }

    /// Whether the same user and root can watch the cluster from another process, through a Unix
    /// socket. The default is `SPARKTOP_PUBLISH`, or else on. If the socket cannot be made, the
    /// cluster runs all the same. `false` also hides it from `sparktop run`.
    pub fn publish(self, publish: bool) -> Self {
        Self { publish: Some(publish), ..self }
    }

    /// Whether SIGUSR1 prints the summary to stderr. It is on by default, and has no effect if the
    /// program already handles or ignores that signal.
    pub fn dump_on_sigusr1(self, dump: bool) -> Self {
        Self { dump_on_sigusr1: Some(dump), ..self }
    }

    /// Whether shutdown or [`std::process::exit`] prints the summary to stderr. The default is
    /// `SPARKTOP_SUMMARY`, or else off.
    pub fn summary_on_exit(self, summary: bool) -> Self {
        Self { summary_on_exit: Some(summary), ..self }
    }

    /// Writes every event to this file, in the format of GHC's eventlog. `%p` in its name is the pid,
    /// and `%n` the cluster's name. The default is `SPARKTOP_TRACE`, or else no trace.
    ///
    /// A file that exists is never overwritten: [`Self::build`] fails.
    pub fn trace(self, file: impl Into<PathBuf>) -> Self {
        Self { trace: Some(file.into()), ..self }
    }

    /// Starts the cluster's threads.
    pub fn build(self) -> Result<Cluster, BuildError> {
        Cluster::start(self.resolve()?)
    }

    fn resolve(self) -> Result<Settings, BuildError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let processors = match self.processors {
            Some(processors) => within("processors", processors, PROCESSORS)?,
            None => processors_variable()?.unwrap_or(cores.min(MAX_PROCESSORS)),
        };
        let time_slice = self.time_slice.unwrap_or(Duration::from_millis(10));
        let tally_interval = self.tally_interval.unwrap_or(DEFAULT_INTERVAL);
        Ok(Settings {
            name: self.name.unwrap_or_else(program_name),
            processors,
            cores,
            time_slice: within("time_slice", time_slice, TIME_SLICES)?,
            tally_interval: within("tally_interval", tally_interval, TALLY_INTERVALS)?,
            max_stand_ins: within("max_stand_ins", self.max_stand_ins.unwrap_or(16), STAND_INS)?,
            spark_pool: within("spark_pool", self.spark_pool.unwrap_or(4096), SPARK_POOLS)?,
            membarrier: switch(None, "SPARKTOP_MEMBARRIER", true)?,
            shutdown_timeout: self.shutdown_timeout.unwrap_or(Duration::from_secs(1)),
            trace: tracing::Request::resolve(self.trace)?,
            reporting: Reporting::resolve(
                self.publish,
                self.dump_on_sigusr1,
                self.summary_on_exit,
            )?,
        })
    }
}

/// Checks every `SPARKTOP_*` variable that a cluster reads, also those that a builder call hides.
#[cfg(feature = "tools")]
pub fn check_environment() -> Result<(), BuildError> {
    Builder::default().resolve().map(drop)
}

/// Who may watch a source that no builder configures.
#[cfg(feature = "tools")]
pub(crate) fn default_audience() -> crate::publish::Audience {
    let settings = Builder::default().resolve();
    settings.map_or(crate::publish::Audience::Nobody, |it| it.reporting.audience)
}

fn within<T>(name: &'static str, value: T, range: RangeInclusive<T>) -> Result<T, BuildError>
where
    T: PartialOrd + Debug,
{
    if range.contains(&value) {
        return Ok(value);
    }
    let accepted = format!("from {:?} to {:?}", range.start(), range.end());
    Err(BuildError::Setting { name, value: format!("{value:?}"), accepted })
}

fn processors_variable() -> Result<Option<usize>, BuildError> {
    let accepted = format!("a whole number from 1 to {MAX_PROCESSORS}");
    variable("SPARKTOP_PROCESSORS", &accepted, |text| {
        text.parse().ok().filter(|processors| PROCESSORS.contains(processors))
    })
}
