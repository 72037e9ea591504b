//! What is compared. No measure grows with the length of a run.

use serde::Serialize;
use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge, Metric, Route, Unit};
use sparktop_model::units::share;
use sparktop_model::window::{Change, LatencyKind};

use super::checkpoint::RunPart;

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
pub enum DiffUnit {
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

impl DiffUnit {
    /// A smaller difference is of no interest, whatever its ratio.
    pub(super) fn least_difference(self) -> f64 {
        match self {
            Self::Share => 0.01,
            Self::Count => 0.5,
            Self::PerSecond | Self::Ns | Self::Bytes => 1.0,
        }
    }
}

type ReadFn = Box<dyn Fn(&RunPart) -> Option<f64>>;

pub(super) struct DiffMeasure {
    pub(super) group: Group,
    pub(super) name: String,
    pub(super) scale: DiffUnit,
    /// Whether `of` is to be divided by the number of processors.
    pub(super) per_processor: bool,
    pub(super) of: ReadFn,
}

impl DiffMeasure {
    fn new(
        group: Group,
        name: impl Into<String>,
        of: impl Fn(&RunPart) -> Option<f64> + 'static,
    ) -> Self {
        let scale = match group {
            Group::Rates => DiffUnit::PerSecond,
            Group::Ratios => DiffUnit::Share,
            Group::Latencies => DiffUnit::Ns,
            Group::Levels => DiffUnit::Count,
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
fn rates(per_processor: bool) -> Vec<DiffMeasure> {
    let rate = |counter: Counter| {
        let name = format!("{}/s", counter.name());
        DiffMeasure::new(Group::Rates, name, move |it| it.change.rate(&[counter]))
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

fn ratios(per_processor: bool) -> Vec<DiffMeasure> {
    use Group::Ratios;

    let part = |name, part: &'static [Counter], whole: &'static [Counter]| {
        DiffMeasure::new(Ratios, name, |it| share(it.change.delta(part), it.change.delta(whole)))
    };
    let mut ratios = vec![
        DiffMeasure::new(Ratios, "process cpu", |it| it.window.cpu_share())
            .per_processor(per_processor),
        DiffMeasure::new(Ratios, "process throttled", |it| it.window.throttled_share()),
        part("work stolen", &Change::STEALS, &[TasksRuns, SparksConverted]),
        part("runs migrated", &[TasksMigrations], &[TasksRuns]),
        DiffMeasure::new(Ratios, "making sparks", |it| it.window.making_share()),
    ];
    for &counter in Counter::ALL.iter().filter(|it| it.unit() == Unit::Nanoseconds) {
        let name = counter.name().trim_end_matches("_ns");
        ratios.push(if matches!(counter, OsCpu | OsWait) {
            DiffMeasure::new(Ratios, name, move |it| it.change.cores(counter))
                .per_processor(per_processor)
        } else {
            DiffMeasure::new(Ratios, name, move |it| {
                Some((it.change.cores(counter)? / it.processors()?).min(1.0))
            })
        });
    }
    ratios.extend(routes().map(|route| {
        let name = route.attempt.name().replace(".attempt", " hit rate");
        DiffMeasure::new(Ratios, name, move |it| it.change.hit_rate(&[route]))
    }));
    ratios.extend(Change::FATES.map(|fate| {
        let name = fate.counter().name().replace('.', " ");
        DiffMeasure::new(Ratios, name, move |it| it.change.share_of_fates(fate))
    }));
    ratios
}

/// A maximum is left out, since it grows with the length of a run.
fn latencies() -> Vec<DiffMeasure> {
    use Group::Latencies;

    let mut latencies = vec![
        DiffMeasure::new(Latencies, "spark size mean", |it| it.mean_spark_ns()),
        DiffMeasure::new(Latencies, "spark wait mean", |it| {
            it.change.mean_spark_wait_ns().map(|ns| ns as f64)
        }),
    ];
    for (kind, name) in LatencyKind::ALL.into_iter().zip(["ready wait", "run", "gc pause"]) {
        latencies.push(DiffMeasure::new(Latencies, format!("{name} p50"), move |it| {
            Some(it.window.latency(kind)?.percentiles()?.p50 as f64)
        }));
        latencies.push(DiffMeasure::new(Latencies, format!("{name} p99"), move |it| {
            let samples = it.window.latency(kind).filter(|it| it.count() >= FEWEST_FOR_P99)?;
            Some(samples.percentiles()?.p99 as f64)
        }));
    }
    latencies
}
