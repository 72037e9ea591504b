//! Everything that the frame says of one processor.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use sparktop_model::catalogue::{Counter, Metric, Route};
use sparktop_model::frame::ProcessorData;
use sparktop_model::units::{or_absent, printable};
use sparktop_model::window::Change;

use super::held;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, Cell, text};
use crate::look::palette::{MUTED, RED};

const ROUTES_WIDTH: u16 = 36;
const COUNTER_WIDTH: u16 = 27;
const GAP: u16 = 4;

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    scene: &Scene,
    processor: &ProcessorData,
    change: &Change,
) {
    let inner = canvas.panel(area, format!("processor {}", processor.id).bold());
    let [status, rest] = Layout::vertical([Length(2), Fill(1)]).areas(inner);
    let has_thread = processor.tid.is_some() || scene.shape.rows.counts(&[Counter::OsCpu]);
    let thread = has_thread.then(|| thread(processor, change));
    canvas.lines(status, [work(processor, status.width)].into_iter().chain(thread));

    let lanes = rest.width.saturating_sub(ROUTES_WIDTH) / (COUNTER_WIDTH + GAP);
    let widths = std::iter::once(ROUTES_WIDTH).chain(vec![COUNTER_WIDTH; lanes.into()]);
    let lanes = Layout::horizontal(widths.map(Fill)).spacing(GAP).split(rest);
    let mut rows = lanes.iter().flat_map(|lane| lane.rows());

    let pops = Route::POPS.map(|route| ("pop", route));
    let mut routes: Vec<_> =
        pops.into_iter().chain(Route::PUSHES.map(|route| ("push", route))).collect();
    // A route without its tries is a counter like any other.
    routes.retain(|(_, route)| scene.shape.rows.counts(&[route.attempt]));
    let routes_heading = usize::from(!routes.is_empty());
    for row in rows.by_ref().take(routes_heading) {
        let titles = [scene.title("tries"), scene.title("tasks"), "hit".to_owned()];
        draw_row(canvas, row, "", titles.map(|text| Figure { value: None, text }));
    }
    for ((verb, route), row) in routes.iter().zip(&mut rows) {
        let [tries, tasks] = [route.attempt, route.success].map(|it| scene.figure(change, &[it]));
        let hit = Figure::percent(change.hit_rate(&[*route]));
        draw_row(canvas, row, &format!("{verb} {}", route.name), [tries, tasks, hit]);
    }
    let in_routes = |counter: &Counter| {
        routes.iter().any(|(_, route)| [route.attempt, route.success].contains(counter))
    };
    let others = processor.counters.iter().map(|(counter, _)| counter).filter(|it| !in_routes(it));
    let mut rows = rows.skip(routes_heading);
    if let Some(row) = rows.next() {
        draw_row(canvas, row, "", [Figure { value: None, text: scene.title("count") }]);
    }
    for (counter, row) in others.zip(rows) {
        draw_row(canvas, row, counter.name(), [scene.figure(change, &[counter])]);
    }
}

fn work(processor: &ProcessorData, width: u16) -> Line<'static> {
    if processor.held_by_task_ns().is_some() {
        return held::describe(processor, width).fg(RED).bold().into();
    }
    let state = format!("{} ", held::occupation(processor));
    let site = processor.site.as_deref().map(printable).unwrap_or_default();
    let site = text::tail(&site, width.saturating_sub(state.len() as u16));
    vec![state.into(), site.fg(MUTED)].into()
}

fn thread(processor: &ProcessorData, change: &Change) -> Line<'static> {
    let share = |counter| Figure::percent(change.share_of_time(counter)).text;
    Line::from(vec![
        "thread ".fg(MUTED),
        or_absent(processor.tid, |tid| tid.to_string()).into(),
        format!(" {}", or_absent(processor.os_state, |state| state.word().to_owned())).into(),
        " · cpu ".fg(MUTED),
        share(Counter::OsCpu).into(),
        " · waiting ".fg(MUTED),
        share(Counter::OsWait).into(),
    ])
}

fn draw_row<const N: usize>(canvas: &mut Canvas, row: Rect, label: &str, figures: [Figure; N]) {
    let width = if N == 1 { 7 } else { 8 };
    let cells = Layout::horizontal([Fill(1)].into_iter().chain([Length(width); N])).split(row);
    canvas.left(cells[0], label.fg(MUTED));
    for (figure, &cell) in figures.into_iter().zip(&cells[1..]) {
        Cell::Number(figure, Color::Reset).draw(canvas, cell);
    }
}
