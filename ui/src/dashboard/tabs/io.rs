//! Sockets, timers and blocking calls. A kind that the program has never used has no row.
//!
//! ```text
//! ╭ operations/s ─╮╭ waiting ──────╮╭ read/s ───────╮╭ written/s ────╮
//! ╰───────────────╯╰───────────────╯╰───────────────╯╰───────────────╯
//! ╭ timer late ───╮╭ fired/s ──────╮╭ cancelled/s ──╮╭ pending ──────╮
//! ╰───────────────╯╰───────────────╯╰───────────────╯╰───────────────╯
//! ╭ blocking/s ───╮╭ queued ───────╮╭ threads ──────╮╭ idle ─────────╮
//! ╰───────────────╯╰───────────────╯╰───────────────╯╰───────────────╯
//! ╭ the driver, by processor ────────────────────────────────────────╮
//! ╰──────────────────────────────────────────────────────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::{Counter, Gauge, Route};
use sparktop_model::window::LatencyKind;

use crate::dashboard::panels::percentiles;
use crate::dashboard::panels::processor_table::ProcessorRow;
use crate::dashboard::panels::trend::Trend;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table, table_height};
use crate::look::palette::{AMBER, DELAY, FLOW, LOAD};

const NARROWEST_GRAPH: u16 = 25;
const SHORTEST_GRAPH: u16 = 4;

enum Graph {
    Trend(Trend),
    Lateness,
}

/// For sockets, timers and blocking calls, whether there has been any.
fn in_use(scene: &Scene) -> [bool; 3] {
    let has = |counter| scene.frame.total.get(counter) > Some(0);
    let has_pool = scene.frame.gauges.get(Gauge::BlockingThreads) > Some(0);
    [has(IoOpsStarted), has(TimersSet), has(BlockingSpawned) || has_pool]
}

pub fn lack(scene: &Scene) -> Option<&'static str> {
    (in_use(scene) == [false; 3]).then(|| match scene.shape.total.counts(&[IoOpsStarted]) {
        true => "No sockets, timers or blocking calls yet. To see some: sparktop watch echo",
        false => "This source does not count sockets or timers.",
    })
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let [has_sockets, has_timers, has_pool] = in_use(scene);
    let counter = |noun, counter, gradient| Trend::counter(scene, noun, &[counter], gradient);
    let gauge = |noun, gauge, gradient| Trend::gauge(scene, noun, gauge, gradient);
    let row =
        |trends: Vec<Trend>| Vec::from_iter(Trend::present(trends).into_iter().map(Graph::Trend));
    let sockets = row(vec![
        counter("socket ops", IoOpsCompleted, LOAD),
        counter("read", IoBytesRead, FLOW),
        counter("written", IoBytesWritten, FLOW),
        gauge("ops waiting", Gauge::IoWaiting, DELAY),
    ]);
    let mut timers = row(vec![
        counter("timers fired", TimersFired, LOAD),
        counter("cancelled", TimersCancelled, FLOW),
        gauge("timers pending", Gauge::TimersPending, DELAY),
    ]);
    timers.insert(timers.len().min(1), Graph::Lateness);
    let pool = row(vec![
        counter("blocking calls", BlockingCompleted, LOAD),
        gauge("calls queued", Gauge::BlockingQueued, DELAY),
        gauge("pool threads", Gauge::BlockingThreads, FLOW),
        gauge("idle threads", Gauge::BlockingIdle, FLOW),
    ]);
    let rows = [(has_sockets, sockets), (has_timers, timers), (has_pool, pool)];
    let rows = Vec::from_iter(rows.into_iter().filter(|it| it.0).map(|it| it.1));

    let spare = area.height.saturating_sub(SHORTEST_GRAPH * rows.len() as u16).min(area.height / 2);
    let has_table = (has_sockets || has_timers) && spare >= table_height(1);
    let table = if has_table { table_height(scene.frame.processors.len()).min(spare) } else { 0 };
    let [graphs, table] = Layout::vertical([Fill(1), Length(table)]).areas(area);
    let rows = &rows[..rows.len().min(usize::from(graphs.height / SHORTEST_GRAPH).max(1))];
    for (row, &place) in
        rows.iter().zip(Layout::vertical(vec![Fill(1); rows.len()]).split(graphs).iter())
    {
        let columns = usize::from(area.width / NARROWEST_GRAPH).max(1).min(row.len());
        for (graph, &place) in
            row.iter().zip(Layout::horizontal(vec![Fill(1); columns]).split(place).iter())
        {
            match graph {
                Graph::Trend(trend) => trend.draw(canvas, place, scene),
                Graph::Lateness => {
                    percentiles::draw_brief(canvas, place, scene, LatencyKind::TimerLate)
                }
            }
        }
    }
    driver_table(scene, has_sockets, has_timers).draw(canvas, table, list);
}

fn driver_table<'a>(
    scene: &'a Scene,
    has_sockets: bool,
    has_timers: bool,
) -> Table<'a, ProcessorRow<'a>> {
    let figure =
        |counter: Counter| move |(_, change): &ProcessorRow| scene.figure(change, &[counter]);
    let sockets =
        |noun, counter| Column::number(&scene.title(noun), figure(counter)).only_if(has_sockets);
    let timers =
        |noun, counter| Column::number(&scene.title(noun), figure(counter)).only_if(has_timers);
    let hit = |(_, change): &ProcessorRow| Figure::percent(change.hit_rate(&[Route::IO_DRAIN]));
    let pending = |(it, _): &ProcessorRow| Figure::count(it.gauges.get(Gauge::TimersPending));
    let columns = vec![
        Column::text("#", 3, |(processor, _): &ProcessorRow| Cell::Id(processor.id)),
        sockets("ops", IoOpsStarted),
        sockets("waited", IoOpsWaited).ranked(3),
        sockets("looks", IoDrainAttempt).ranked(2),
        Column::number("hit", hit).only_if(has_sockets).ranked(2),
        sockets("events", IoEvents).ranked(1),
        sockets("sleeps", IoSleeps).ranked(4),
        Column::tinted_number(&scene.title("helped"), AMBER, figure(IoHelped)).only_if(has_sockets),
        timers("set", TimersSet).ranked(3),
        timers("fired", TimersFired),
        timers("cancelled", TimersCancelled).ranked(5),
        Column::number("pending", pending).only_if(has_timers).ranked(5),
    ];
    Table { title: "the driver, by processor", columns, rows: scene.window.processors().collect() }
}
