//! Is the scheduler healthy?
//!
//! ```text
//! ╭ runs/s, sparks/s or both ╮╭ where work came from ╮
//! ╰──────────────────────────╯╰──────────────────────╯
//! ╭ busy ──────╮╭ ready wait ╮╭ scheduler ───────────╮
//! ╰────────────╯╰────────────╯╰──────────────────────╯
//! ╭ processors: a table, or a heat map of many ──────╮
//! ╰──────────────────────────────────────────────────╯
//! ╭ busiest sites ───────────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//! ```

use std::cmp::Reverse;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop::tools::{Counter, LatencyKind};

use crate::dashboard::panels::trend::Trend;
use crate::dashboard::panels::{
    activity, heat_map, held, percentiles, processor_table, shares, site_table,
};
use crate::dashboard::scene::{Scene, Work};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::{DELAY, FLOW};

const SHORTEST_WITH_SITES: u16 = 34;
const MOST_SITES: usize = 5;
const SHORTEST_GRAPHS: u16 = 4;
const SHORTEST_WITH_TWO_ROWS_OF_GRAPHS: u16 = 11;
const SHORTEST_WITH_TIME_SHARES: u16 = 20;
const NARROWEST_WITH_SIDEBAR: u16 = 64;
const NARROWEST_WITH_RUNS_AND_SPARKS: u16 = 38;
/// Under a heat map, the table is worth having from this height.
const SHORTEST_TABLE: u16 = 6;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let [map, table] = processor_heights(area, scene.frame.processors.len(), list);
    let sites = match scene.frame.sites.len().min(MOST_SITES) {
        sites @ 1.. if area.height >= SHORTEST_WITH_SITES && map == 0 => table_height(sites),
        _ => 0,
    };
    let rows = [Fill(1), Length(map), Length(table), Length(sites)];
    let [graphs, map, table, sites] = Layout::vertical(rows).areas(area);

    draw_graphs(canvas, graphs, scene);
    let mut processors = processor_table::table(scene);
    if map.is_empty() {
        held::framed(canvas, table, scene, |canvas| processors.draw(canvas, table, list));
    } else {
        held::framed(canvas, map, scene, |canvas| heat_map::draw(canvas, map, scene));
        processors.title = "held longest, then busiest";
        processors.rows.sort_by_key(|(processor, change)| {
            Reverse((processor.held_by_task_ns(), change.delta(&[Counter::TimeBusy])))
        });
        processors.draw(canvas, table, list);
    }
    site_table::table(scene, "busiest sites").draw_still(canvas, sites);
}

/// The heights of the heat map and of the table. Between them they get about half of the area.
fn processor_heights(area: Rect, count: usize, list: &List) -> [u16; 2] {
    let budget = (area.height * 11 / 20).max(table_height(1));
    if table_height(count) <= budget {
        return [0, table_height(count)];
    }
    let map = heat_map::height(count, area.width, budget * 3 / 4).min(budget);
    match budget - map {
        rest @ SHORTEST_TABLE.. => [map, rest],
        // A heat map has no rows to sort or filter, so asking for either brings up the table.
        _ if list.sort().is_some() || !list.filter().is_empty() => [0, budget],
        _ => [map, 0],
    }
}

fn draw_graphs(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    if area.height < SHORTEST_GRAPHS {
        return draw_throughput(canvas, area, scene);
    }
    let sidebar =
        if area.width >= NARROWEST_WITH_SIDEBAR { (area.width * 3 / 10).max(26) } else { 0 };
    let [main, sidebar] = Layout::horizontal([Fill(1), Length(sidebar)]).areas(area);
    let halves = Layout::horizontal([Fill(1); 2]);
    let [runs, waits] = if area.height >= SHORTEST_WITH_TWO_ROWS_OF_GRAPHS {
        let [runs, lower] = Layout::vertical([Fill(1); 2]).areas(main);
        let [busy, waits] = halves.areas(lower);
        Trend::busy(scene).draw(canvas, busy, scene);
        [runs, waits]
    } else {
        halves.areas(main)
    };
    draw_throughput(canvas, runs, scene);
    if scene.work == Work::Sparks {
        Trend::making(scene).draw(canvas, waits, scene);
    } else {
        percentiles::draw_brief(canvas, waits, scene, LatencyKind::ReadyWait);
    }

    let time = if area.height >= SHORTEST_WITH_TIME_SHARES { shares::TIME_HEIGHT } else { 0 };
    let origins = match area.height.saturating_sub(shares::origins_height(scene)) {
        ..3 => area.height,
        _ => shares::origins_height(scene),
    };
    let [origins, time, rest] =
        Layout::vertical([Length(origins), Length(time), Fill(1)]).areas(sidebar);
    shares::draw_origins(canvas, origins, scene);
    shares::draw_time(canvas, time, scene);
    activity::draw(canvas, rest, scene);
}

fn draw_throughput(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let [runs, sparks] = match scene.work {
        Work::Tasks => [area, Rect::ZERO],
        Work::Sparks => [Rect::ZERO, area],
        Work::Both if area.width < NARROWEST_WITH_RUNS_AND_SPARKS => {
            Layout::vertical([Fill(1); 2]).areas(area)
        }
        Work::Both => Layout::horizontal([Fill(1); 2]).areas(area),
    };
    Trend::counter(scene, "runs", &[Counter::TasksRuns], FLOW).draw(canvas, runs, scene);
    Trend::counter(scene, "sparks", &Counter::SPARK_CALLS, DELAY).draw(canvas, sparks, scene);
}
