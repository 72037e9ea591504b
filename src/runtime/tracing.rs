//! Where the runtime meets its trace. When there is none, each of these costs one test.

use std::path::{Path, PathBuf};
use std::{env, process};

use sparktop_model::catalogue::Counter;
use sparktop_model::trace::event::SparkCounts;
use sparktop_model::units::{SIZE_LIMITS, parse_size_limit};
use sparktop_model::values::Counters;

use super::builder::Settings;
use super::context::{self, Context};
use super::shared::Shared;
use super::spark::join_cost_ns;
use super::worker::Worker;
use crate::environment::{BuildError, variable};
use crate::stats::block::read_blocks;
use crate::trace::{Lane, Trace, TraceConfig};
use crate::warning::warn;

/// Names the file to trace to.
pub const TRACE_VARIABLE: &str = "SPARKTOP_TRACE";
const DEFAULT_LIMIT: u64 = 1 << 30;

/// A trace that has been asked for.
pub(crate) struct TraceRequest {
    pattern: PathBuf,
    limit: u64,
    /// By the program itself, and not by its environment.
    is_called: bool,
}

impl TraceRequest {
    pub(crate) fn resolve(called: Option<PathBuf>) -> Result<Option<Self>, BuildError> {
        let limit = variable("SPARKTOP_TRACE_LIMIT", SIZE_LIMITS, parse_size_limit)?
            .unwrap_or(DEFAULT_LIMIT);
        let is_called = called.is_some();
        let named = || env::var_os(TRACE_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
        Ok(called.or_else(named).map(|pattern| Self { pattern, limit, is_called }))
    }
}

/// A variable reaches every cluster and child process, so there a file that exists is only a warning.
pub(crate) fn start(settings: &Settings) -> Result<Option<Trace>, BuildError> {
    let Some(request) = &settings.trace else { return Ok(None) };
    let path = trace_path(&request.pattern, process::id(), &settings.name);
    let started = Trace::start(TraceConfig {
        path: path.clone(),
        limit: request.limit,
        name: settings.name.clone(),
        processors: settings.processors,
        workers: settings.processors + settings.max_stand_ins,
        join_cost_ns: [join_cost_ns(settings.membarrier), join_cost_ns(false)],
    });
    match started.map_err(|source| BuildError::Trace { path, source }) {
        Err(error) if !request.is_called => {
            warn(&format!("{error}; going on untraced"));
            Ok(None)
        }
        started => started.map(Some),
    }
}

/// `%p` is the pid, `%n` the name, and `%%` a percent sign.
pub fn trace_path(pattern: &Path, pid: u32, name: &str) -> PathBuf {
    let Some(pattern) = pattern.to_str() else { return pattern.to_owned() };
    // A name must not lead to another folder.
    let name = name.replace(|it: char| it == '/' || it.is_control(), "_").replace("..", "__");
    let pid = pid.to_string();
    let parts = pattern.split("%%").map(|part| part.replace("%p", &pid).replace("%n", &name));
    Vec::from_iter(parts).join("%").into()
}

/// Ends the trace, if there is one.
pub(crate) fn finish(shared: &Shared) {
    if let Some(trace) = &shared.trace {
        trace.finish(|| {
            (0..shared.remotes.len()).map(|index| spark_counts(shared, index)).collect()
        });
    }
}

/// What other threads have done counts for worker 0, so that the sum over all workers is whole.
pub(crate) fn spark_counts(shared: &Shared, index: usize) -> SparkCounts {
    let (pool, mut counters) = (&shared.remotes[index].pool, Counters::default());
    let blocks = [&shared.remotes[index].counters, shared.outside.block()];
    read_blocks(&blocks[..if index == 0 { 2 } else { 1 }])
        .iter()
        .for_each(|it| counters.add_all(it));
    pool.halves.add_counts_to(&mut counters);
    let get = |counter| counters.get(counter).unwrap_or(0);
    SparkCounts {
        created: get(Counter::SparksCreated),
        dud: get(Counter::SparksDud),
        overflowed: get(Counter::SparksOverflowed),
        converted: get(Counter::SparksConverted),
        pruned: get(Counter::SparksPruned),
        fizzled: get(Counter::SparksFizzled),
        remaining: pool.len() as u64,
    }
}

impl Shared {
    /// Writes to the lane of the worker that the caller is, or else to that of outside.
    #[inline]
    pub(crate) fn trace<R>(
        &self,
        worker: Option<&Worker<'_>>,
        action: impl FnOnce(&mut Lane) -> R,
    ) -> Option<R> {
        match worker {
            Some(worker) => worker.trace(action),
            None => self.trace.as_ref().map(|trace| trace.outside(action)),
        }
    }

    /// The same, for a caller that may be any thread.
    pub(crate) fn trace_from_here(&self, action: impl FnOnce(&mut Lane)) {
        context::with(|context| self.trace(context.worker_of(self), action));
    }
}

/// Writes to the trace of the cluster that this thread is in, if any.
pub(crate) fn here<R>(action: impl FnOnce(&mut Lane) -> R) -> Option<R> {
    context::with(|context| match context {
        Context::Worker(worker) => worker.trace(action),
        Context::BlockOn(handle) => handle.home.shared.trace(None, action),
        Context::Outside | Context::Reaper(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_within_the_file_s_name() {
        let expected = format!("/t/{}-___a_%p.100%p", process::id());
        assert_eq!(
            trace_path("/t/%p-%n.100%%p".as_ref(), process::id(), "../a\n%p"),
            Path::new(&expected)
        );
    }
}
