//! Where tasks wait, if they could be listed, and which take the time, by spawn site or label.
//!
//! ```text
//! ╭ sites ───────────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//! ╭ alive ────────╮╭ ready ────────╮╭ spawned/s ─────╮
//! ╰───────────────╯╰───────────────╯╰────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop_model::catalogue::{Counter, Gauge};

use crate::dashboard::panels::trend::{self, Trend};
use crate::dashboard::panels::{groups, site_table};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height};
use crate::look::palette::{DELAY, FLOW, LOAD, PRESSURE};

const SHORTEST_WITH_GRAPHS: u16 = 14;
const SHORTEST_WITH_BOTH: u16 = 18;

pub fn lack(scene: &Scene) -> Option<&'static str> {
    (scene.frame.tasks.is_none() && !scene.shape.sites && trends(scene).is_empty())
        .then_some("This source does not count tasks.")
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let trends = trends(scene);
    if let Some(tasks) = &scene.frame.tasks {
        let below =
            if area.height >= SHORTEST_WITH_BOTH && (scene.shape.sites || !trends.is_empty()) {
                area.height / 3
            } else {
                0
            };
        let [table, below] = Layout::vertical([Fill(1), Length(below)]).areas(area);
        groups::draw(canvas, table, scene, tasks, list);
        return match scene.shape.sites {
            true => {
                site_table::table(scene, "tasks by spawn site or label").draw_still(canvas, below)
            }
            false => trend::draw_grid(canvas, below, scene, &trends),
        };
    }
    let table = match area.height {
        _ if !scene.shape.sites => 0,
        height if height < SHORTEST_WITH_GRAPHS || trends.is_empty() => height,
        height => table_height(scene.frame.sites.len()).min(height * 2 / 3),
    };
    let [table, graphs] = Layout::vertical([Length(table), Fill(1)]).areas(area);
    site_table::table(scene, "tasks by spawn site or label").draw(canvas, table, list);
    trend::draw_grid(canvas, graphs, scene, &trends);
}

fn trends(scene: &Scene) -> Vec<Trend> {
    Trend::present([
        Trend::gauge(scene, "alive", Gauge::TasksAlive, FLOW),
        Trend::gauge(scene, "ready", Gauge::TasksReady, PRESSURE),
        Trend::counter(scene, "spawned", &[Counter::TasksSpawned], LOAD),
        Trend::counter(scene, "migrations", &[Counter::TasksMigrations], DELAY),
        Trend::counter(scene, "outside wakes", &[Counter::TasksExternWakes], DELAY),
        Trend::counter(scene, "ended", &Counter::TASK_ENDINGS, LOAD),
        Trend::gauge(scene, "global queue", Gauge::QueueGlobal, DELAY),
        Trend::gauge(scene, "blocking threads", Gauge::BlockingThreads, FLOW),
        Trend::gauge(scene, "blocking queue", Gauge::BlockingQueued, PRESSURE),
        Trend::counter(scene, "runs", &[Counter::TasksRuns], FLOW),
    ])
}
