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
use sparktop_model::catalogue::{Counter, Metric};
use sparktop_model::window::{Change, TheftKind};

use crate::dashboard::panels::trend::{self, Trend};
use crate::dashboard::panels::{
    groups, held, processor_detail, processor_table, thefts, thread_table,
};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::PRESSURE;

const SHORTEST_WITH_DETAIL: u16 = 14;
const SHORTEST_DETAIL: u16 = 12;
const SHORTEST_GRAPH: u16 = 6;
const NARROWEST_WITH_MATRIX: u16 = 64;
const DETAIL_WIDTH: u16 = 48;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    if scene.shape.threads {
        return draw_threads(canvas, area, scene, list);
    }
    let count = scene.frame.processors.len();
    let table = match area.height {
        ..SHORTEST_WITH_DETAIL => area.height,
        height if !scene.shape.victims => table_height(count).min(height * 3 / 5),
        height => table_height(count).min(height * 2 / 5 + 1),
    };
    let [table, lower] = Layout::vertical([Length(table), Fill(1)]).areas(area);
    let selected = held::framed(canvas, table, scene, |canvas| {
        processor_table::table(scene).draw(canvas, table, list)
    });

    list.stack =
        selected.as_ref().and_then(|(it, _)| groups::stack_of_threads(scene, it.tid.as_slice()));
    if !scene.shape.victims {
        return selected.into_iter().for_each(|row| draw_one(canvas, lower, scene, &row));
    }
    let matrix = if area.width >= NARROWEST_WITH_MATRIX { area.width * 2 / 5 } else { 0 };
    let [left, right] = Layout::horizontal([Fill(1), Length(matrix)]).areas(lower);
    let detail_height = (lower.height * 3 / 5).max(SHORTEST_DETAIL);
    let [graphs, detail] = graph_above(left, detail_height);
    if let Some((processor, change)) = selected {
        let places: [Rect; 2] = Layout::horizontal([Fill(1); 2]).areas(graphs);
        for (trend, place) in Trend::of_processor(scene, processor, &change).iter().zip(places) {
            trend.draw(canvas, place, scene);
        }
        processor_detail::draw(canvas, detail, scene, processor, &change);
    }
    let [steals, matrix] = graph_above(right, table_height(count).max(detail_height));
    Trend::counter(scene, "all steals", &Change::STEALS, PRESSURE).draw(canvas, steals, scene);
    thefts::draw(canvas, matrix, scene, TheftKind::All);
}

/// With no matrix to show, the selected processor has all the room.
fn draw_one(canvas: &mut Canvas, area: Rect, scene: &Scene, row: &processor_table::ProcessorRow) {
    let (processor, change) = row;
    let detail = match area.width {
        _ if !scene.shape.rows.counts(Counter::ALL) => 0,
        ..NARROWEST_WITH_MATRIX => area.width,
        _ => DETAIL_WIDTH,
    };
    let [detail, graphs] = Layout::horizontal([Length(detail), Fill(1)]).areas(area);
    processor_detail::draw(canvas, detail, scene, processor, change);
    trend::draw_grid(canvas, graphs, scene, &Trend::of_processor(scene, processor, change));
}

/// The layout takes no account of their number, which keeps changing.
fn draw_threads(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let graphs = match area.height {
        ..SHORTEST_WITH_DETAIL => 0,
        height => (height / 4).clamp(SHORTEST_GRAPH, 2 * SHORTEST_GRAPH - 1),
    };
    let [table, graphs] = Layout::vertical([Fill(1), Length(graphs)]).areas(area);
    if let Some(row) = thread_table::draw(canvas, table, scene, list) {
        trend::draw_grid(canvas, graphs, scene, &Trend::of_threads(scene, &row));
    }
}

/// Gives a graph what a panel of this height leaves, if that is enough for one.
fn graph_above(area: Rect, panel: u16) -> [Rect; 2] {
    let graph = Some(area.height.saturating_sub(panel)).filter(|&rest| rest >= SHORTEST_GRAPH);
    Layout::vertical([Length(graph.unwrap_or(0)), Fill(1)]).areas(area)
}
