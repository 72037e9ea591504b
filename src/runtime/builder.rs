//! A cluster's settings: the defaults, then the environment, then the builder's calls.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use sparktop_model::units::parse_size_limit;

use super::cluster::Cluster;
use super::tracing;
use crate::environment::{BuildError, program_name, switch, variable, within};
use crate::publish::{Reporting, ReportingCalls};

/// The most processors that a cluster can have.
pub const MAX_PROCESSORS: usize = 256;
const PROCESSORS: RangeInclusive<usize> = 1..=MAX_PROCESSORS;
const STAND_INS: RangeInclusive<usize> = 0..=1024;
const BLOCKING_THREADS: RangeInclusive<usize> = 1..=1 << 16;
const SPARK_POOLS: RangeInclusive<usize> = 1..=1 << 20;
const STACK_SIZES: RangeInclusive<usize> = 64 << 10..=1 << 30;
const TIME_SLICES: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_hours(24);

/// Configures a [`Cluster`]. A call here beats the environment, which beats the default.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    name: Option<String>,
    processors: Option<usize>,
    time_slice: Option<Duration>,
    max_stand_ins: Option<usize>,
    max_blocking_threads: Option<usize>,
    thread_keep_alive: Option<Duration>,
    spark_pool: Option<usize>,
    shutdown_timeout: Option<Duration>,
    stack_size: Option<usize>,
    reporting: ReportingCalls,
    trace: Option<PathBuf>,
}

/// What a builder resolves to.
pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) processors: usize,
    /// How many threads the machine can run at once.
    pub(crate) cores: usize,
    pub(crate) time_slice: Duration,
    pub(crate) stack_size: usize,
    pub(crate) max_stand_ins: usize,
    pub(crate) max_blocking_threads: usize,
    pub(crate) thread_keep_alive: Duration,
    pub(crate) spark_pool: usize,
    /// Whether we may ask the kernel for it. See Note "Asymmetric".
    pub(crate) membarrier: bool,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) reporting: Reporting,
    pub(crate) trace: Option<tracing::TraceRequest>,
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
    pub fn tally_interval(mut self, interval: Duration) -> Self {
        self.reporting.tally_interval = Some(interval);
        self
    }

    /// How many extra threads may run tasks while every processor is held by a long poll. From 0
    /// to 1,024; the default is 16.
    pub fn max_stand_ins(self, stand_ins: usize) -> Self {
        Self { max_stand_ins: Some(stand_ins), ..self }
    }

    /// How many calls of [`spawn_blocking`](crate::spawn_blocking) may run at once. From 1 to 65,536; the default is 512.
    pub fn max_blocking_threads(self, threads: usize) -> Self {
        Self { max_blocking_threads: Some(threads), ..self }
    }

    /// How long a thread of the blocking pool waits for another call before it ends. The default is 10 s.
    pub fn thread_keep_alive(self, time: Duration) -> Self {
        Self { thread_keep_alive: Some(time), ..self }
    }

    /// How many sparks each processor's pool holds, from 1 to 1,048,576. The default is 4,096.
    /// Thunks that another thread sparks while a processor is deep in joins can overfill it a little.
    pub fn spark_pool(self, sparks: usize) -> Self {
        Self { spark_pool: Some(sparks), ..self }
    }

    /// The bytes of stack for each thread that runs your code, from 64 KiB to 1 GiB. The default is
    /// `SPARKTOP_STACK_SIZE`, or else a main thread's: 8 MiB, or more by `ulimit -s` or `RUST_MIN_STACK`.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// How long shutdown waits for polls in progress before it leaves their threads behind. The
    /// default is 1 s.
    pub fn shutdown_timeout(self, timeout: Duration) -> Self {
        Self { shutdown_timeout: Some(timeout), ..self }
    }

    /// Whether the same user and root can watch the cluster from another process, through a Unix
    /// socket. The default is `SPARKTOP_PUBLISH`, or else on. If the socket cannot be made, the
    /// cluster says why on stderr and runs all the same. `false` also hides it from `sparktop run`.
    pub fn publish(mut self, publish: bool) -> Self {
        self.reporting.publish = Some(publish);
        self
    }

    /// Whether SIGUSR1 prints the summary to stderr. It is on by default, and has no effect if the
    /// program handles or ignores that signal.
    pub fn dump_on_sigusr1(mut self, dump: bool) -> Self {
        self.reporting.dump_on_sigusr1 = Some(dump);
        self
    }

    /// Whether shutdown or [`std::process::exit`] prints the summary to stderr. The default is
    /// `SPARKTOP_SUMMARY`, or else off.
    pub fn summary_on_exit(mut self, summary: bool) -> Self {
        self.reporting.summary_on_exit = Some(summary);
        self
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
        let stack_size = match self.stack_size {
            Some(bytes) => within("stack_size", bytes, STACK_SIZES)?,
            None => stack_size_variable()?.unwrap_or_else(default_stack_size),
        };
        Ok(Settings {
            name: self.name.unwrap_or_else(program_name),
            processors,
            cores,
            time_slice: within("time_slice", time_slice, TIME_SLICES)?,
            stack_size,
            max_stand_ins: within("max_stand_ins", self.max_stand_ins.unwrap_or(16), STAND_INS)?,
            max_blocking_threads: within(
                "max_blocking_threads",
                self.max_blocking_threads.unwrap_or(512),
                BLOCKING_THREADS,
            )?,
            thread_keep_alive: self.thread_keep_alive.unwrap_or(Duration::from_secs(10)),
            spark_pool: within("spark_pool", self.spark_pool.unwrap_or(4096), SPARK_POOLS)?,
            membarrier: switch(None, "SPARKTOP_MEMBARRIER", true)?,
            shutdown_timeout: self.shutdown_timeout.unwrap_or(Duration::from_secs(1)),
            trace: tracing::TraceRequest::resolve(self.trace)?,
            reporting: self.reporting.resolve()?,
        })
    }
}

/// Checks every `SPARKTOP_*` variable that a cluster reads, also those that a builder call hides.
pub fn check_environment() -> Result<(), BuildError> {
    Builder::default().resolve().map(drop)
}

/// Who may watch a source that no builder configures.
pub fn default_audience() -> crate::publish::Audience {
    let settings = Builder::default().resolve();
    settings.map_or(crate::publish::Audience::Nobody, |it| it.reporting.audience)
}

/// A main thread's, so that a recursion which works in `main` works in a `join`.
fn default_stack_size() -> usize {
    let (least, most) = (8 << 20, 256 << 20);
    let of_main =
        getrlimit(Resource::Stack).current.map_or(least, |it| it.min(most as u64) as usize);
    let of_threads = std::env::var("RUST_MIN_STACK").ok().and_then(|it| it.parse().ok());
    of_main.max(least).max(of_threads.unwrap_or(0))
}

fn stack_size_variable() -> Result<Option<usize>, BuildError> {
    variable("SPARKTOP_STACK_SIZE", "a size from 64KiB to 1GiB, such as 64MiB", |text| {
        usize::try_from(parse_size_limit(text)?).ok().filter(|size| STACK_SIZES.contains(size))
    })
}

fn processors_variable() -> Result<Option<usize>, BuildError> {
    let accepted = format!("a whole number from 1 to {MAX_PROCESSORS}");
    variable("SPARKTOP_PROCESSORS", &accepted, |text| {
        text.parse().ok().filter(|processors| PROCESSORS.contains(processors))
    })
}
