//! Which tasks take the time, by spawn site or label.
//!
//! ```text
//! ╭ sites ───────────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//! ╭ alive ────────╮╭ ready ────────╮╭ spawned/s ─────╮
//! ╰───────────────╯╰───────────────╯╰────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop::tools::{Counter, Gauge};

use crate::dashboard::panels::site_table;
use crate::dashboard::panels::trend::Trend;
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

const SHORTEST_WITH_GRAPHS: u16 = 14;
const SHORTEST_GRAPH: u16 = 6;
const NARROWEST_GRAPH: u16 = 26;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let table = match area.height {
        ..SHORTEST_WITH_GRAPHS => area.height,
        height => table_height(scene.frame.sites.len()).min(height * 2 / 3),
    };
    let [table, graphs] = Layout::vertical([Length(table), Fill(1)]).areas(area);
    site_table::table(scene, "tasks by spawn site or label").draw(canvas, table, list);

    let trends = [
        Trend::gauge(scene, "alive", Gauge::TasksAlive, FLOW),
        Trend::gauge(scene, "ready", Gauge::TasksReady, PRESSURE),
        Trend::counter(scene, "spawned", &[Counter::TasksSpawned], LOAD),
        Trend::counter(scene, "migrations", &[Counter::TasksMigrations], DELAY),
        Trend::counter(scene, "outside wakes", &[Counter::TasksExternWakes], DELAY),
        Trend::counter(scene, "ended", &Counter::TASK_ENDINGS, LOAD),
    ];
    let across = |count: u16| vec![Fill(1); count.into()];
    let rows = Layout::vertical(across((graphs.height / SHORTEST_GRAPH).clamp(1, 2))).split(graphs);
    let columns = Layout::horizontal(across((graphs.width / NARROWEST_GRAPH).clamp(1, 3)));
    for (trend, place) in
        trends.iter().zip(rows.iter().flat_map(|&row| columns.split(row).to_vec()))
    {
        trend.draw(canvas, place, scene);
    }
}
