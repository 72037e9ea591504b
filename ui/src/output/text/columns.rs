//! The figures on a line, and which of them a source gets.

use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge, Route};
use sparktop_model::sparks::Fate;
use sparktop_model::units;
use sparktop_model::units::{or_absent, percent};
use sparktop_model::window::{Change, LatencyKind, Shape, Window};

/// A title, a width, whether a source has it, and how to fill it. No cell holds a space, so that
/// `awk` can split lines.
pub(super) type TextColumn =
    (&'static str, usize, fn(&Shape) -> bool, fn(&Window, &Change) -> String);

macro_rules! rate {
    ($title:literal, $counters:expr) => {
        ($title, $title.len(), |it| it.total.counts(&$counters), |_, it| rate(it, &$counters))
    };
}

macro_rules! level {
    ($title:literal, $gauge:expr) => {
        ($title, $title.len(), |it| it.total.gauges($gauge), |it, _| level(it, $gauge))
    };
}

#[rustfmt::skip]
const SCHEDULER: &[TextColumn] = &[
    ("busy", 4, |it| it.total.counts(&[TimeBusy]), |_, change| {
        or_absent(change.time_shares().busy, percent)
    }),
    rate!("runs/s", [TasksRuns]),
    rate!("sparks/s", Counter::SPARK_CALLS),
    level!("ready", Gauge::TasksReady),
    level!("alive", Gauge::TasksAlive),
    rate!("steals/s", Change::STEALS),
    ("hit", 4, |it| it.total.counts(&[Route::POP_STEAL.attempt]), |_, change| {
        or_absent(change.hit_rate(&Change::THEFTS), percent)
    }),
    rate!("halts/s", [SleepHalts]),
    rate!("yields/s", [PreemptYield]),
    ("held", 4, |it| it.states && it.rows.counts(&[SleepHalts]), |window, _| {
        let rows = window.frame().processors.iter();
        rows.filter(|it| it.held_by_task_ns().is_some()).count().to_string()
    }),
    ("wait-p99", 8, |it| it.times(LatencyKind::ReadyWait), |window, _| {
        p99(window, LatencyKind::ReadyWait)
    }),
];

/// These take the places of those above that a source lacks.
#[rustfmt::skip]
const SPARE: &[TextColumn] = &[
    ("gc", 4, |it| it.total.counts(&[TimeGc]), |_, it| or_absent(it.time_shares().gc, percent)),
    ("run-p99", 7, |it| it.times(LatencyKind::Run), |window, _| p99(window, LatencyKind::Run)),
    level!("global", Gauge::QueueGlobal),
    level!("blocking", Gauge::BlockingThreads),
    level!("idle-procs", Gauge::ProcessorsIdle),
    level!("threads", Gauge::ThreadsAlive),
    level!("runnable", Gauge::ThreadsRunnable),
    level!("spinning", Gauge::ThreadsSpinning),
    level!("idle-threads", Gauge::ThreadsIdle),
    ("throttled", 9, |it| it.quota, |window, _| or_absent(window.throttled_share(), percent)),
    ("waiting", 7, |it| it.total.counts(&[OsWait]), |_, it| or_absent(it.cores(OsWait), percent)),
    rate!("switches/s", Counter::SWITCHES),
    rate!("forced/s", [OsSwitchesForced]),
    rate!("migrations/s", [OsMigrations]),
    rate!("converted/s", [SparksConverted]),
    ("fizzled/s", 9, |it| it.total.counts(&[SparksFizzled]), |_, change| {
        or_absent(change.fate_rate(Fate::Fizzled), units::rate)
    }),
];

#[rustfmt::skip]
const PROCESS: &[TextColumn] = &[
    ("cpu", 5, |it| it.process, |window, _| or_absent(window.cpu_share(), percent)),
    ("rss", 7, |it| it.process, |window, _| {
        or_absent(window.frame().process.as_ref().and_then(|it| it.rss_bytes), units::bytes)
    }),
];

pub(super) fn columns(shape: &Shape) -> Vec<&'static TextColumn> {
    let is_there = |(_, _, has, _): &&TextColumn| has(shape);
    if SCHEDULER.iter().all(|it| is_there(&it)) {
        return SCHEDULER.iter().chain(PROCESS).collect();
    }
    let first = SCHEDULER.iter().chain(SPARE).filter(is_there).take(SCHEDULER.len());
    first.chain(PROCESS.iter().filter(is_there)).collect()
}

fn p99(window: &Window, kind: LatencyKind) -> String {
    or_absent(window.latency(kind).and_then(|it| it.percentiles()), |it| units::time(it.p99))
}

fn rate(change: &Change, counters: &[Counter]) -> String {
    or_absent(change.rate(counters), units::rate)
}

fn level(window: &Window, gauge: Gauge) -> String {
    or_absent(window.frame().gauges.get(gauge), units::count)
}

#[cfg(test)]
mod tests {
    use sparktop_model::parse::parse_frame;

    use super::*;

    #[test]
    fn columns_follow_what_the_source_has() {
        let titles = |json: &str| {
            let mut shape = Shape::default();
            shape.learn(&parse_frame(json.as_bytes()).unwrap());
            Vec::from_iter(columns(&shape).iter().map(|(title, ..)| *title)).join(" ")
        };
        let cluster = include_str!("../../../tests/fixtures/recording-v1.jsonl");
        assert_eq!(
            titles(cluster.lines().next().unwrap()),
            "busy runs/s sparks/s ready alive steals/s hit halts/s yields/s held wait-p99 cpu rss"
        );
        let queues = r#"{"version":1,"source":{},"elapsed_ns":1,"gauges":{"tasks.ready":0,"queue.global":0}}"#;
        assert_eq!(titles(queues), "ready global");
    }
}
