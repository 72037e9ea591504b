//! What is compared. No measure grows with the length of a run.

use serde::Serialize;

use super::mark::Stretch;
use crate::stats::catalogue::Counter::{self, *};
use crate::stats::catalogue::{Gauge, Metric, Route, Unit};
use crate::stats::units::share;
use crate::stats::window::{Change, LatencyKind};

/// With fewer samples, the 99th percentile is only the slowest of a handful.
const FEWEST_FOR_P99: u64 = 10;

/// A kind of measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// Events a second.
    Rates,
    /// Shares of time, of work or of attempts.
    Ratios,
    /// Lengths of time.
    Latencies,
    /// The means of gauges.
    Levels,
}

/// The unit of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Events a second.
    PerSecond,
    /// 1.0 is all, or for CPU time one core.
    Share,
    /// Nanoseconds.
    Ns,
    /// A number of things.
    Count,
    /// Memory.
    Bytes,
}

impl Scale {
    /// A smaller difference is of no interest, whatever its ratio.
    pub(super) fn least_difference(self) -> f64 {
        match self {
            Self::Share => 0.01,
            Self::Count => 0.5,
            Self::PerSecond | Self::Ns | Self::Bytes => 1.0,
        }
    }
}

type Reading = Box<dyn Fn(&Stretch) -> Option<f64>>;

pub(super) struct Measure {
    pub(super) group: Group,
    pub(super) name: String,
    pub(super) scale: Scale,
    /// Whether `of` is to be divided by the number of processors.
    pub(super) per_processor: bool,
    pub(super) of: Reading,
}

impl Measure {
    fn new(
        group: Group,
        name: impl Into<String>,
        of: impl Fn(&Stretch) -> Option<f64> + 'static,
    ) -> Self {
        let scale = match group {
            Group::Rates => Scale::PerSecond,
            Group::Ratios => Scale::Share,
            Group::Latencies => Scale::Ns,
            Group::Levels => Scale::Count,
        };
        Self { group, name: name.into(), scale, per_processor: false, of: Box::new(of) }
    }

    fn per_processor(self, wanted: bool) -> Self {
        let name = if wanted { self.name + "/proc" } else { self.name };
        Self { name, per_processor: wanted, ..self }
    }

    /// Whether it scales with the CPU that a run is granted.
    pub(super) fn follows_cpu(&self) -> bool {
        matches!(self.group, Group::Rates | Group::Latencies) || self.name.ends_with("cpu")
    }

    pub(super) fn all(per_processor: bool) -> Vec<Self> {
        let levels = Gauge::ALL
            .iter()
            .map(|&gauge| Self::new(Group::Levels, gauge.name(), move |it| it.mean_level(gauge)));
        let all = rates(per_processor).into_iter().chain(ratios(per_processor));
        all.chain(latencies()).chain(levels).collect()
    }
}

fn routes() -> impl Iterator<Item = Route> {
    Route::PUSHES.into_iter().chain(Route::POPS)
}

/// Attempts are left to the hit rates.
fn rates(per_processor: bool) -> Vec<Measure> {
    let rate = |counter: Counter| {
        let name = format!("{}/s", counter.name());
        Measure::new(Group::Rates, name, move |it| it.change.rate(&[counter]))
    };
    let counters = Counter::ALL.iter().filter(|&&counter| {
        counter.unit() == Unit::Count && routes().all(|route| route.attempt != counter)
    });
    let mut rates = Vec::from_iter(counters.map(|&it| rate(it).per_processor(per_processor)));
    if per_processor {
        // Whether more processors got more done.
        rates.extend([TasksRuns, TasksCompleted, SparksCreated].map(rate));
    }
    rates
}

fn ratios(per_processor: bool) -> Vec<Measure> {
    use Group::Ratios;

    let part = |name, part: &'static [Counter], whole: &'static [Counter]| {
        Measure::new(Ratios, name, |it| share(it.change.delta(part), it.change.delta(whole)))
    };
    let mut ratios = vec![
        Measure::new(Ratios, "process cpu", |it| it.window.cpu_share())
            .per_processor(per_processor),
        Measure::new(Ratios, "process throttled", |it| it.window.throttled_share()),
        part("work stolen", &Change::STEALS, &[TasksRuns, SparksConverted]),
        part("runs migrated", &[TasksMigrations], &[TasksRuns]),
        Measure::new(Ratios, "making sparks", |it| it.window.making_share()),
    ];
    for &counter in Counter::ALL.iter().filter(|it| it.unit() == Unit::Nanoseconds) {
        let name = counter.name().trim_end_matches("_ns");
        ratios.push(if matches!(counter, OsCpu | OsWait) {
            Measure::new(Ratios, name, move |it| it.change.cores(counter))
                .per_processor(per_processor)
        } else {
            Measure::new(Ratios, name, move |it| {
                Some((it.change.cores(counter)? / it.processors()?).min(1.0))
            })
        });
    }
    ratios.extend(routes().map(|route| {
        let name = route.attempt.name().replace(".attempt", " hit rate");
        Measure::new(Ratios, name, move |it| it.change.hit_rate(&[route]))
    }));
    ratios.extend(Change::FATES.map(|fate| {
        let name = fate.counter().name().replace('.', " ");
        Measure::new(Ratios, name, move |it| it.change.share_of_fates(fate))
    }));
    ratios
}

/// A maximum is left out, since it grows with the length of a run.
fn latencies() -> Vec<Measure> {
    use Group::Latencies;

    let mut latencies = vec![
        Measure::new(Latencies, "spark size mean", |it| it.mean_spark_ns()),
        Measure::new(Latencies, "spark wait mean", |it| {
            it.change.mean_spark_wait_ns().map(|ns| ns as f64)
        }),
    ];
    for (kind, name) in LatencyKind::ALL.into_iter().zip(["ready wait", "run", "gc pause"]) {
        latencies.push(Measure::new(Latencies, format!("{name} p50"), move |it| {
            Some(it.window.latency(kind)?.percentiles()?.p50 as f64)
        }));
        latencies.push(Measure::new(Latencies, format!("{name} p99"), move |it| {
            let samples = it.window.latency(kind).filter(|it| it.count() >= FEWEST_FOR_P99)?;
            Some(samples.percentiles()?.p99 as f64)
        }));
    }
    latencies
}
