//! The report that SIGUSR1 and the exit summary print. It leaves out what the source lacks, so one
//! kind of source always has the same rows and labels.
//!
//! Each part begins its own lines, so the report does not end in a newline.

mod date;
mod findings;
pub mod groups;
mod rows;
mod sites;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::fmt::{self, Display, Formatter};

use super::catalogue::Counter::{self, *};
use super::catalogue::{Gauge, Metric, Route};
use super::frame::{Frame, FrameData};
use super::units::{self, bytes, count, or_absent, percent, printable, share, time};

/// The width of a row's label, and of each number after it.
const LABEL: usize = 13;
const CELL: usize = 10;
const PAIRS_PER_LINE: usize = 3;

const PERCENTILES: [(&str, f64); 5] =
    [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];

/// These come first in their groups. Every other metric follows in the order of the catalogue.
const LEADING: &[&str] = &[
    "tasks.spawned",
    "tasks.alive",
    "tasks.ready",
    "sparks.created",
    "sparks.pruned",
    "sparks.remaining",
    "sparks.stolen",
];
/// The line in GHC's form has these.
const ONLY_IN_SPARKS_LINE: [Counter; 5] =
    [SparksConverted, SparksInlined, SparksOverflowed, SparksDud, SparksFizzled];

pub(crate) struct Summary<'a>(pub(crate) &'a FrameData);

/// The summary with the tables of sites and cut-offs, whose rows depend on the program.
pub struct FullSummary<'a>(pub &'a FrameData);

/// The last part of a metric's name, and its value in its own unit.
type NamedValue = (&'static str, String);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.totals(f)?;
        rows::write(f, self.0)
    }
}

impl Display for FullSummary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Summary(self.0).totals(f)?;
        sites::write(f, self.0)?;
        rows::write(f, self.0)
    }
}

impl Summary<'_> {
    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.heading(f)?;
        findings::write(f, &self.0.findings)?;
        self.routes(f, "push", &Route::PUSHES, &[])?;
        self.routes(f, "pop", &Route::POPS, &[PopMoved, PopDropped])?;
        let (sparks, others): (Vec<_>, _) =
            self.groups().into_iter().partition(|(group, _)| *group == "sparks");
        if !others.is_empty() {
            writeln!(f)?;
        }
        for (group, readings) in &others {
            pairs(f, &group.replace('.', " "), readings)?;
        }
        self.sparks(f)?;
        sparks.iter().try_for_each(|(group, readings)| pairs(f, group, readings))?;
        self.latencies(f)
    }

    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let frame = self.0;
        let process = frame.process.clone().unwrap_or_default();
        let rows = frame.processors.len();
        write!(
            f,
            "sparktop summary: {} · pid {} · {rows} {}{}",
            printable(&frame.source.name),
            or_absent(frame.source.pid, |pid| pid.to_string()),
            if frame.rows_are_threads() { "thread" } else { "processor" },
            if rows == 1 { "" } else { "s" },
        )?;
        let date = |elapsed_ns| date::utc(frame.source.unix_ms_at(elapsed_ns)?);
        if frame.source.simulated {
            write!(f, " · simulated")?;
        } else if let Some((from, until)) = date(0).zip(date(frame.elapsed_ns)) {
            write!(f, "\n{:<LABEL$}{from} to {until} UTC", "when")?;
        }
        let usage = [
            ("elapsed", time(frame.elapsed_ns)),
            ("cpu", or_absent(process.cpu_ns, time)),
            ("rss", or_absent(process.rss_bytes, bytes)),
        ];
        pairs(f, "process", &usage)?;
        pairs(f, "children", process.children_cpu_ns.map(|ns| ("cpu", time(ns))).as_slice())?;
        let throttled = if process.throttled_ns > Some(0) { "! THROTTLED" } else { "throttled" };
        let limits = [
            process.cpu_quota.map(|cores| ("cpu quota", percent(cores))),
            process.throttled_ns.map(|ns| (throttled, time(ns))),
            process.allowed_cpus.map(|cpus| ("on cpus", printable(&cpus))),
        ];
        pairs(f, "limits", &Vec::from_iter(limits.into_iter().flatten()))?;
        frame.all_notes().try_for_each(|note| write!(f, "\n{:<LABEL$}{}", "note", printable(note)))
    }

    fn routes(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        routes: &[Route],
        others: &[Counter],
    ) -> fmt::Result {
        let total = &self.0.total;
        let of_route = |route: &Route| {
            let (attempts, successes) = (total.get(route.attempt), total.get(route.success));
            attempts.or(successes)?;
            let hit_rate = or_absent(share(successes, attempts), percent);
            Some((
                route.name,
                vec![or_absent(attempts, count), or_absent(successes, count), hit_rate],
            ))
        };
        let of_counter = |&counter: &Counter| {
            let (_, (name, value)) = reading((counter, total.get(counter)?));
            Some((name, vec![String::new(), value]))
        };
        let lines = routes.iter().filter_map(of_route).chain(others.iter().filter_map(of_counter));
        table(f, title, ["attempts", "successes", "hit rate"], lines)
    }

    /// Every reading that has no place of its own, by the first part of its name.
    fn groups(&self) -> Vec<(&'static str, Vec<NamedValue>)> {
        let routes =
            Route::PUSHES.iter().chain(&Route::POPS).flat_map(|it| [it.attempt, it.success]);
        let placed: Vec<_> =
            routes.chain([PopMoved, PopDropped]).chain(ONLY_IN_SPARKS_LINE).collect();
        let counters = self.0.total.iter().filter(|(counter, _)| !placed.contains(counter));
        // `preempt.handoff` tells of the stand-ins.
        let gauges = self.0.gauges.iter().filter(|&(gauge, _)| gauge != Gauge::PreemptStandIns);

        let mut groups: Vec<(&str, Vec<NamedValue>)> = Vec::new();
        for (group, pair) in counters.map(reading).chain(gauges.map(reading)) {
            match groups.iter_mut().find(|(known, _)| *known == group) {
                Some((_, pairs)) => pairs.push(pair),
                None => groups.push((group, vec![pair])),
            }
        }
        for (group, pairs) in &mut groups {
            let lead =
                |name| LEADING.iter().position(|it| it.split_once('.') == Some((group, name)));
            pairs.sort_by_key(|&(name, _)| lead(name).unwrap_or(LEADING.len()));
        }
        groups
    }

    /// In the form and the words of GHC's `+RTS -s`, with exact numbers. Inlined halves, which
    /// GHC does not have, stand apart from the fizzled sparks: they are no waste.
    fn sparks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let total = &self.0.total;
        if total.sum(ONLY_IN_SPARKS_LINE.into_iter().chain([SparksCreated])).is_none() {
            return Ok(());
        }
        let exact = |value: Option<u64>| or_absent(value, |value| value.to_string());
        let calls = exact(total.sum(Counter::SPARK_CALLS));
        let [converted, overflowed, dud, pruned] =
            [SparksConverted, SparksOverflowed, SparksDud, SparksPruned]
                .map(|counter| exact(total.get(counter)));
        let inlined = total.get(SparksInlined);
        let fizzled =
            exact(total.get(SparksFizzled).map(|all| all.saturating_sub(inlined.unwrap_or(0))));
        write!(f, "\n\nSPARKS: {calls} ({converted} converted, ")?;
        inlined.iter().try_for_each(|inlined| write!(f, "{inlined} inlined, "))?;
        write!(f, "{overflowed} overflowed, {dud} dud, {pruned} GC'd, {fizzled} fizzled)")
    }

    fn latencies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kinds =
            ["ready wait", "run", "gc pause", "timer late"].into_iter().zip(self.0.latency.all());
        let lines = kinds.filter_map(|(label, latency)| {
            let latency = latency?;
            let times = PERCENTILES.map(|(_, share)| or_absent(latency.quantile_ns(share), time));
            Some((label, [count(latency.count())].into_iter().chain(times).collect()))
        });
        table(f, "latency", ["samples"].into_iter().chain(PERCENTILES.map(|(name, _)| name)), lines)
    }
}

/// A metric's group, and its pair.
fn reading((metric, value): (impl Metric, u64)) -> (&'static str, NamedValue) {
    let (group, name) = metric.name().rsplit_once('.').unwrap_or(("", metric.name()));
    (group, (name.trim_end_matches("_ns"), units::amount(value, metric.unit())))
}

/// Writes nothing if there are no lines.
fn table<'a>(
    f: &mut Formatter<'_>,
    title: &str,
    titles: impl IntoIterator<Item = &'a str>,
    lines: impl Iterator<Item = (&'a str, Vec<String>)>,
) -> fmt::Result {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        writeln!(f)?;
        row(f, title, titles)?;
    }
    lines.try_for_each(|(label, cells)| row(f, &format!("  {label}"), cells))
}

fn row(f: &mut Formatter<'_>, label: &str, cells: impl IntoIterator<Item: Display>) -> fmt::Result {
    write!(f, "\n{label:<LABEL$}")?;
    cells.into_iter().try_for_each(|cell| write!(f, "{cell:>CELL$}"))
}

fn pairs(f: &mut Formatter<'_>, mut label: &str, pairs: &[NamedValue]) -> fmt::Result {
    for line in pairs.chunks(PAIRS_PER_LINE) {
        write!(f, "\n{:<width$}", std::mem::take(&mut label), width = LABEL - 2)?;
        line.iter().try_for_each(|(name, value)| write!(f, "  {name:<12}{value:>8}"))?;
    }
    Ok(())
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Summary(self).fmt(f)
    }
}
