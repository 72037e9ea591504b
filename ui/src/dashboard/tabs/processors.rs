//! Each processor, one of them in detail, and who takes work from whom.
//!
//! ```text
//! ╭ processors ──────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//! ╭ busy ──────╮╭ runs/s ────╮╭ steals/s ────────────╮
//! ╰────────────╯╰────────────╯╰──────────────────────╯
//! ╭ processor 0 ─────────────╮╭ steal matrix ────────╮
//! ╰──────────────────────────╯╰──────────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop::tools::{Change, Loot};

use crate::dashboard::panels::trend::Trend;
use crate::dashboard::panels::{held, processor_detail, processor_table, thefts};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::PRESSURE;

const SHORTEST_WITH_DETAIL: u16 = 14;
const SHORTEST_DETAIL: u16 = 12;
const SHORTEST_GRAPH: u16 = 6;
const NARROWEST_WITH_MATRIX: u16 = 64;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let count = scene.frame.processors.len();
    let table = match area.height {
        ..SHORTEST_WITH_DETAIL => area.height,
        height => table_height(count).min(height * 2 / 5 + 1),
    };
    let [table, lower] = Layout::vertical([Length(table), Fill(1)]).areas(area);
    let selected = held::framed(canvas, table, scene, |canvas| {
        processor_table::table(scene).draw(canvas, table, list)
    });

    let matrix = if area.width >= NARROWEST_WITH_MATRIX { area.width * 2 / 5 } else { 0 };
    let [left, right] = Layout::horizontal([Fill(1), Length(matrix)]).areas(lower);
    let detail_height = (lower.height * 3 / 5).max(SHORTEST_DETAIL);
    let [graphs, detail] = graph_above(left, detail_height);
    if let Some((processor, change)) = selected {
        let [busy, runs] = Layout::horizontal([Fill(1); 2]).areas(graphs);
        Trend::processor_busy(scene, processor.id, &change).draw(canvas, busy, scene);
        Trend::processor_work(scene, processor.id, &change).draw(canvas, runs, scene);
        processor_detail::draw(canvas, detail, scene, processor, &change);
    }
    let [steals, matrix] = graph_above(right, table_height(count).max(detail_height));
    Trend::counter(scene, "all steals", &Change::STEALS, PRESSURE).draw(canvas, steals, scene);
    thefts::draw(canvas, matrix, scene, Loot::All);
}

/// Gives a graph what a panel of this height leaves, if that is enough for one.
fn graph_above(area: Rect, panel: u16) -> [Rect; 2] {
    let graph = Some(area.height.saturating_sub(panel)).filter(|&rest| rest >= SHORTEST_GRAPH);
    Layout::vertical([Length(graph.unwrap_or(0)), Fill(1)]).areas(area)
}
