//! Where the runtime meets its trace. When there is none, each of these costs one test.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, process};

use super::builder::Settings;
use super::context::{self, Context};
use super::shared::Shared;
use super::spark::join_cost_ns;
use super::worker::Worker;
use crate::environment::{BuildError, variable};
use crate::stats::block::read_blocks;
use crate::stats::catalogue::Counter;
use crate::stats::units::printable;
use crate::stats::values::Counters;
use crate::trace::event::SparkCounts;
use crate::trace::{Lane, Plan, Trace};

/// Names the file to trace to.
pub const TRACE_VARIABLE: &str = "SPARKTOP_TRACE";
const DEFAULT_LIMIT: u64 = 1 << 30;
const LEAST_LIMIT: u64 = 64 << 10;

/// A trace that has been asked for.
pub(crate) struct Request {
    pattern: PathBuf,
    limit: u64,
    /// By the program itself, and not by its environment.
    is_called: bool,
}

impl Request {
    pub(crate) fn resolve(called: Option<PathBuf>) -> Result<Option<Self>, BuildError> {
        let accepted = "a size of at least 64K, such as 500M or 4G";
        let limit = variable("SPARKTOP_TRACE_LIMIT", accepted, size)?.unwrap_or(DEFAULT_LIMIT);
        let is_called = called.is_some();
        let named = || env::var_os(TRACE_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
        Ok(called.or_else(named).map(|pattern| Self { pattern, limit, is_called }))
    }
}

fn size(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|it| *it == unit.trim_end_matches(['I', 'B']))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * power)).filter(|&size| size >= LEAST_LIMIT)
}

/// A variable reaches every cluster and child process, so there a file that exists is only a warning.
pub(crate) fn start(settings: &Settings) -> Result<Option<Trace>, BuildError> {
    let Some(request) = &settings.trace else { return Ok(None) };
    let path = trace_path(&request.pattern, process::id(), &settings.name);
    let started = Trace::start(Plan {
        path: path.clone(),
        limit: request.limit,
        name: settings.name.clone(),
        processors: settings.processors,
        seats: settings.processors + settings.max_stand_ins,
        join_cost_ns: [join_cost_ns(settings.membarrier), join_cost_ns(false)],
    });
    match started.map_err(|source| BuildError::Trace { path, source }) {
        Err(error) if !request.is_called => {
            let _ = writeln!(
                io::stderr(),
                "sparktop: {}; going on untraced",
                printable(&error.to_string())
            );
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
        trace.finish(|| (0..shared.seats.len()).map(|seat| spark_counts(shared, seat)).collect());
    }
}

/// What other threads have done counts for seat 0, so that the sum over all seats is whole.
pub(crate) fn spark_counts(shared: &Shared, seat: usize) -> SparkCounts {
    let (pool, mut counters) = (&shared.seats[seat].pool, Counters::default());
    let blocks = [&shared.seats[seat].counters, shared.outside.block()];
    read_blocks(&blocks[..if seat == 0 { 2 } else { 1 }])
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
        Context::Visitor(handle) => handle.home.shared.trace(None, action),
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

    #[test]
    fn sizes_have_units_and_a_floor() {
        let sizes = ["65536", "64k", "2 MiB", "1GB", "1000", "1.5G", "9999999999T", "G"].map(size);
        assert_eq!(sizes[..4], [64 << 10, 64 << 10, 2 << 20, 1 << 30].map(Some));
        assert_eq!(sizes[4..], [None; 4]);
    }
}
