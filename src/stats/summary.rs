//! The report that SIGUSR1 and the exit summary print. It always has the same rows and labels.

use std::fmt::{self, Display, Formatter};

use super::catalogue::{Counter, Gauge, Metric, Route};
use super::frame::{FrameData, ProcessorData};
use super::units::{self, bytes, count, or_absent, percent, printable, share, time};
use super::values::Counters;

/// The width of a row's label, and of each number after it.
const LABEL: usize = 13;
const CELL: usize = 10;

const PERCENTILES: [(&str, f64); 5] =
    [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];

pub(crate) struct Summary<'a>(pub(crate) &'a FrameData);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.heading(f)?;
        self.routes(f, "push", &Route::PUSHES)?;
        self.routes(f, "pop", &Route::POPS)?;
        self.groups(f)?;
        self.sparks(f)?;
        self.latencies(f)?;
        self.processors(f)
    }
}

impl Summary<'_> {
    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let frame = self.0;
        let process = frame.process.clone().unwrap_or_default();
        let processors = frame.processors.len();
        writeln!(
            f,
            "sparktop summary: {} · pid {} · {processors} processor{}",
            printable(&frame.source.name),
            or_absent(frame.source.pid, |pid| pid.to_string()),
            if processors == 1 { "" } else { "s" },
        )?;
        pairs(
            f,
            "process",
            [
                ("elapsed", time(frame.elapsed_ns)),
                ("cpu", or_absent(process.cpu_ns, time)),
                ("rss", or_absent(process.rss_bytes, bytes)),
            ],
        )
    }

    fn routes(&self, f: &mut Formatter<'_>, title: &str, routes: &[Route]) -> fmt::Result {
        writeln!(f)?;
        row(f, title, ["attempts", "successes", "hit rate"])?;
        for route in routes {
            let attempts = self.0.total.get(route.attempt);
            let successes = self.0.total.get(route.success);
            row(
                f,
                &format!("  {}", route.name),
                [
                    or_absent(attempts, count),
                    or_absent(successes, count),
                    or_absent(share(successes, attempts), percent),
                ],
            )?;
        }
        Ok(())
    }

    fn groups(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use Counter::*;

        let (counter, gauge) = (|it| self.counter(it), |it| self.gauge(it));
        for (name, value) in [PopMoved, PopDropped].map(counter) {
            row(f, &format!("  {name}"), [String::new(), value])?;
        }
        writeln!(f)?;
        pairs(f, "sleep", [SleepHalts, SleepCancels, SleepExits].map(counter))?;
        pairs(f, "", [SleepWakes, SleepEarly, SleepSeen].map(counter))?;
        pairs(f, "preempt", [PreemptYield, PreemptRollforward, PreemptHandoff].map(counter))?;
        pairs(
            f,
            "tasks",
            [counter(TasksSpawned), gauge(Gauge::TasksAlive), gauge(Gauge::TasksReady)],
        )?;
        pairs(f, "", Counter::TASK_ENDINGS.map(counter))?;
        pairs(f, "", [TasksRuns, TasksMigrations, TasksExternWakes].map(counter))?;
        pairs(f, "time", [TimeBusy, TimeSearch, TimeHalted].map(counter))?;
        pairs(f, "os", [OsCpu, OsWait, OsMigrations].map(counter))?;
        pairs(f, "os switches", [OsSwitchesVoluntary, OsSwitchesForced].map(counter))
    }

    /// The first line is in the form and the words of GHC's `+RTS -s`, with exact numbers.
    fn sparks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        use Counter::*;

        let exact = |value: Option<u64>| or_absent(value, |value| value.to_string());
        let total = exact(self.0.total.sum(Counter::SPARK_CALLS));
        let [converted, overflowed, dud, pruned, fizzled] =
            [SparksConverted, SparksOverflowed, SparksDud, SparksPruned, SparksFizzled]
                .map(|counter| exact(self.0.total.get(counter)));
        writeln!(
            f,
            "\nSPARKS: {total} ({converted} converted, {overflowed} overflowed, {dud} dud, \
             {pruned} GC'd, {fizzled} fizzled)",
        )?;
        let counter = |it| self.counter(it);
        let remaining = self.gauge(Gauge::SparksRemaining);
        pairs(f, "sparks", [counter(SparksCreated), counter(SparksPruned), remaining])?;
        pairs(f, "", [SparksStolen, SparksInlined, SparksThunks].map(counter))?;
        pairs(f, "", [SparksWaits, SparksWait].map(counter))
    }

    fn counter(&self, counter: Counter) -> (&'static str, String) {
        reading(counter, self.0.total.get(counter))
    }

    fn gauge(&self, gauge: Gauge) -> (&'static str, String) {
        reading(gauge, self.0.gauges.get(gauge))
    }

    fn latencies(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        row(f, "latency", ["samples"].into_iter().chain(PERCENTILES.map(|(name, _)| name)))?;
        let latencies = &self.0.latency;
        for (label, latency) in [("  ready wait", &latencies.ready_wait), ("  run", &latencies.run)]
        {
            let latency = latency.as_ref();
            let samples = or_absent(latency, |latency| count(latency.count()));
            let percentiles = PERCENTILES
                .map(|(_, share)| or_absent(latency.and_then(|it| it.quantile_ns(share)), time));
            row(f, label, [samples].into_iter().chain(percentiles))?;
        }
        Ok(())
    }

    fn processors(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let titles = ["busy", "search", "halted", "runs", "steals", "halts", "rolled", "cpu"];
        write!(f, "\n{:<LABEL$}", "processor")?;
        titles.iter().try_for_each(|title| write!(f, "{title:>8}"))?;
        for processor in &self.0.processors {
            let processor = &processor.0;
            write!(f, "\n{:<LABEL$}", format!("  {}", processor.id))?;
            let cells = self.processor_cells(&processor.counters);
            cells.iter().try_for_each(|cell| write!(f, "{cell:>8}"))?;
            held(f, processor)?;
        }
        Ok(())
    }

    fn processor_cells(&self, counters: &Counters) -> [String; 8] {
        let of_elapsed =
            |part| or_absent(share(counters.get(part), Some(self.0.elapsed_ns)), percent);
        let thefts =
            [Route::POP_HELP, Route::POP_STEAL, Route::POP_SEARCH].map(|route| route.success);
        [
            of_elapsed(Counter::TimeBusy),
            of_elapsed(Counter::TimeSearch),
            of_elapsed(Counter::TimeHalted),
            or_absent(counters.get(Counter::TasksRuns), count),
            or_absent(counters.sum(thefts.into_iter().chain([Counter::SparksStolen])), count),
            or_absent(counters.get(Counter::SleepHalts), count),
            or_absent(counters.get(Counter::PreemptRollforward), count),
            or_absent(counters.get(Counter::OsCpu), time),
        ]
    }
}

/// Names the culprit, which is what someone who dumps a stuck program wants to know.
fn held(f: &mut Formatter<'_>, processor: &ProcessorData) -> fmt::Result {
    let Some(held_ns) = processor.held_ns else { return Ok(()) };
    write!(f, "  held {}", time(held_ns))?;
    if let Some(site) = &processor.site {
        write!(f, " by {}", printable(site))?;
    }
    processor.os_state.map_or(Ok(()), |state| write!(f, ", {}", state.word()))
}

/// The last part of a metric's name, and its value in its own unit.
fn reading(metric: impl Metric, value: Option<u64>) -> (&'static str, String) {
    let name = metric.name().rsplit('.').next().unwrap_or_default();
    (name.trim_end_matches("_ns"), or_absent(value, |value| units::amount(value, metric.unit())))
}

fn row(f: &mut Formatter<'_>, label: &str, cells: impl IntoIterator<Item: Display>) -> fmt::Result {
    write!(f, "{label:<LABEL$}")?;
    cells.into_iter().try_for_each(|cell| write!(f, "{cell:>CELL$}"))?;
    writeln!(f)
}

fn pairs<const N: usize>(
    f: &mut Formatter<'_>,
    label: &str,
    pairs: [(&str, String); N],
) -> fmt::Result {
    write!(f, "{label:<width$}", width = LABEL - 2)?;
    pairs.iter().try_for_each(|(name, value)| write!(f, "  {name:<12}{value:>8}"))?;
    writeln!(f)
}
