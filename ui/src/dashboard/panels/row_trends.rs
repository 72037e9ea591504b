//! The graphs of one row: a processor, a thread, or a pool of threads.

use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge, Unit};
use sparktop_model::frame::ProcessorData;
use sparktop_model::units::printable;
use sparktop_model::window::{Change, Load, Threads};

use super::trend::{AxisScale, Trend};
use crate::dashboard::scene::{Figure, Scene, Series, WorkKinds};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

type LoadFn = fn(&Load) -> Option<f32>;

/// The sum over those of the rows that were there in each interval.
fn series(scene: &Scene, rows: &[&ProcessorData], of: LoadFn) -> Series {
    scene.series(|digest| {
        rows.iter().filter_map(|row| of(digest.load(row.id)?)).map(f64::from).reduce(|a, b| a + b)
    })
}

impl Trend {
    /// Those that the source has, the most telling first.
    pub fn of_processor(scene: &Scene, processor: &ProcessorData, change: &Change) -> Vec<Self> {
        let rows = &scene.shape.rows;
        let trend = |noun: &str, figure, of: LoadFn, gradient, scale, is_present| Self {
            title: format!("#{} {noun}", processor.id),
            figure,
            series: series(scene, &[processor], of),
            gradient,
            scale,
            is_present,
        };
        let share = |noun, counter, of, gradient| {
            let figure = Figure::percent(change.share_of_time(counter));
            trend(noun, figure, of, gradient, AxisScale::Share, rows.counts(&[counter]))
        };
        let counted = AxisScale::Amount(Unit::Count);
        let rate = |noun, counters: &[Counter], of| {
            let figure = scene.figure(change, counters);
            trend(&scene.title(noun), figure, of, FLOW, counted, rows.counts(counters))
        };
        let ready = Figure::count(processor.gauges.get(Gauge::TasksReady));
        Self::present([
            share("busy", TimeBusy, |it| it.busy, LOAD),
            match scene.work {
                WorkKinds::Sparks => rate("sparks", &Counter::SPARK_CALLS, |it| it.sparks),
                WorkKinds::Tasks | WorkKinds::Both => rate("runs", &[TasksRuns], |it| it.runs),
            },
            trend("ready", ready, |it| it.ready, PRESSURE, counted, rows.gauges(Gauge::TasksReady)),
            share("cpu", OsCpu, |it| it.cpu, LOAD),
            share("waiting", OsWait, |it| it.waiting, PRESSURE),
        ])
    }

    pub fn cpu_of(scene: &Scene, row: &Threads) -> Self {
        Self {
            title: format!("{} cpu", printable(&row.name)),
            figure: Figure::percent(row.change.cores(OsCpu)),
            series: series(scene, &row.members, |it| it.cpu),
            gradient: LOAD,
            scale: AxisScale::Cores,
            is_present: scene.shape.rows.counts(&[OsCpu]),
        }
    }

    pub fn of_threads(scene: &Scene, row: &Threads) -> Vec<Self> {
        let waiting = Self {
            title: "waiting".to_owned(),
            figure: Figure::percent(row.change.cores(OsWait)),
            series: series(scene, &row.members, |it| it.waiting),
            gradient: PRESSURE,
            scale: AxisScale::Cores,
            is_present: scene.shape.rows.counts(&[OsWait]),
        };
        let switches = Self {
            title: scene.title("switches"),
            figure: scene.figure(&row.change, &Counter::SWITCHES),
            series: series(scene, &row.members, |it| it.switches),
            gradient: DELAY,
            scale: AxisScale::Amount(Unit::Count),
            is_present: scene.shape.rows.counts(&Counter::SWITCHES),
        };
        Self::present([Self::cpu_of(scene, row), waiting, switches])
    }
}
