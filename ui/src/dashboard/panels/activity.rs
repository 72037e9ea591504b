//! The scheduler's other vital signs, each with a small graph. The most telling come first.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop::tools::Counter::*;
use sparktop::tools::{Change, Gauge};

use super::trend::Trend;
use crate::dashboard::scene::{Scene, Work};
use crate::dashboard::widgets::{Canvas, Cell, graph, last_row};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let inner = canvas.panel(area, "scheduler".bold());
    let mut signs = vec![
        Trend::gauge(scene, "ready", Gauge::TasksReady, FLOW),
        Trend::gauge(scene, "alive", Gauge::TasksAlive, FLOW),
        Trend::counter(scene, "steals", &Change::STEALS, LOAD),
        Trend::counter(scene, "halts", &[SleepHalts], DELAY),
        Trend::counter(scene, "wakes", &[SleepWakes], DELAY),
        Trend::gauge(scene, "stand-ins", Gauge::PreemptStandIns, PRESSURE),
        Trend::counter(scene, "yields", &[PreemptYield], PRESSURE),
        Trend::counter(scene, "rolled", &[PreemptRollforward], PRESSURE),
        Trend::counter(scene, "spawned", &[TasksSpawned], LOAD),
        Trend::counter(scene, "migrated", &[TasksMigrations], LOAD),
        Trend::counter(scene, "moved", &[PopMoved], FLOW),
        Trend::counter(scene, "extern", &[PushExternSuccess], FLOW),
    ];
    let of_sparks = [
        Trend::counter(scene, "stolen", &[SparksStolen], LOAD),
        Trend::gauge(scene, "in pools", Gauge::SparksRemaining, FLOW),
        Trend::counter(scene, "waits", &[SparksWaits], DELAY),
    ];
    match scene.work {
        Work::Tasks => {}
        // They take the place of the first three, which are of tasks.
        Work::Sparks => drop(signs.splice(..3, of_sparks)),
        Work::Both => drop(signs.splice(3..3, of_sparks)),
    }
    // Taller graphs are worth losing the last few signs for.
    let height = ((inner.height + 9) / signs.len() as u16).max(1);
    let rows =
        (0..inner.height / height).map(|row| Rect { y: inner.y + row * height, height, ..inner });
    for (sign, row) in signs.into_iter().zip(rows) {
        let columns = [Length(10), Length(5), Length(1), Fill(1)];
        let [label, number, _, history] = Layout::horizontal(columns).areas(row);
        canvas.left(last_row(label), sign.title);
        Cell::Number(sign.figure, sign.gradient.at(0.5)).draw(canvas, last_row(number));
        graph::spark(canvas, history, &sign.series, sign.gradient);
    }
}
