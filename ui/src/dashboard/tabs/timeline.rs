//! What each processor did when.
//!
//! ```text
//! ╭ timeline · 1.20s of 1.20s ───────────────────────╮
//! │ all      ▃▅▇███▇▅▃▁▁▃▅▇███                       │
//! │ steals     ⣀⣤   ⣀                                │
//! │          ├0s ──────├0.5s ──────├1.0s ─────────── │
//! │ #0       ▇▇▇▇╍···▓▓▓▓▇▇▇                         │
//! │ what is under the cursor                         │
//! ╰────────────────────────────────────────── legend ╯
//! ```

use std::io;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use sparktop_model::units;
use sparktop_model::units::printable;
use sparktop_tools::timeline::{Chart, Coarse, LaneSummary};

use crate::control::Playback;
use crate::dashboard::panels::timeline::{TimelineScene, axis, cursor, lanes, stack};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::{Events, View};
use crate::dashboard::widgets::{Canvas, FINDING_MARK, indent, last_row};
use crate::look::palette::{ACCENT, AMBER, MUTED, RED};

const TALLEST_LANE: u16 = 6;
const SHORTEST_WITH_COUNTS: u16 = 15;
/// The columns for a share or a count beside a name.
const FIGURE: u16 = 6;

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    scene: &Scene,
    view: &mut View,
    replay: Option<Playback>,
) {
    let timeline = view.timeline();
    let coarse = timeline.is_none().then(|| Coarse::new(scene.frame, scene.trend())).flatten();
    let chart = timeline.as_deref().map(|it| it as &dyn Chart);
    let chart = chart.or(coarse.as_ref().map(|it| it as &dyn Chart)).filter(|it| it.lanes() > 0);
    let mut title = vec!["timeline".bold()];
    title.extend(progress(view));
    let Some(chart) = chart else {
        view.plot = Rect::ZERO;
        let inner = canvas.panel(area, title);
        let lack = match (&timeline, scene.trend().next()) {
            (Some(_), _) => "This log has no scheduler events.",
            (None, None) => "Waiting for the second frame…",
            (None, Some(_)) => "This source does not tell when its processors are busy.",
        };
        return canvas.centre(inner, lack.fg(MUTED));
    };
    view.learn(chart);
    let [shown, whole] = [view.window(), chart.span()].map(|it| units::time(it.end - it.start));
    let origin = match &timeline {
        Some(timeline) => format!("{} events", units::count(timeline.events)),
        None => "coarse, from frames".to_owned(),
    };
    title.push(format!(" · {origin} · {shown} of {whole}").fg(MUTED));
    let inner = canvas.panel(area, title);

    let names = (0..chart.lanes()).map(|lane| chart.name(lane).chars().count()).max().unwrap_or(0);
    view.plot = indent(inner, (names.clamp(6, 15) as u16 + FIGURE + 1).min(inner.width / 2));
    if view.plot.is_empty() {
        return;
    }
    let sheet = TimelineScene { chart, events: timeline.as_deref(), edges: view.edges() };
    canvas.footnote(area, cursor::legend(&sheet));
    if let Err(error) = draw_sheet(canvas, inner, &sheet, scene, view, replay) {
        canvas.alert(area, RED, &format!("cannot read the index: {error}"));
    }
}

fn progress(view: &View) -> Option<Span<'static>> {
    let text = match view.events.as_ref()? {
        Events::Ready(timeline) if timeline.missing == 0 => return None,
        Events::Ready(timeline) => format!("{} events are missing", units::count(timeline.missing)),
        Events::Failed(why) => format!("no index: {}", printable(why)),
        Events::Indexing(share) => format!("indexing events: {}", units::percent(*share)),
    };
    Some(format!(" · {text}").fg(AMBER))
}

fn draw_sheet(
    canvas: &mut Canvas,
    inner: Rect,
    sheet: &TimelineScene,
    scene: &Scene,
    view: &mut View,
    replay: Option<Playback>,
) -> io::Result<()> {
    let (chart, plot, window) = (sheet.chart, view.plot, view.window());
    let has_room = inner.height >= SHORTEST_WITH_COUNTS;
    let counts = u16::from(has_room && sheet.events.is_some());
    let has_markers = sheet.events.map_or(Ok(None), |it| it.marker_from(0))?.is_some();
    let (markers, words) = (u16::from(has_markers && inner.height > 7), (inner.height / 3).min(2));
    let free = inner.height.saturating_sub(2 * counts + markers + 2 + words);
    let for_lanes = free - (free / 4).min(8);
    let lane_height =
        (for_lanes / chart.lanes().min(u16::MAX.into()) as u16).clamp(1, TALLEST_LANE);
    let lanes_height = (usize::from(lane_height) * chart.lanes()).min(for_lanes.into()) as u16;
    let rows = [counts, counts, markers, 1, lanes_height, 1, words].map(Length);
    let [graph, steals, wakes, marks, scale, body, pointer, text] =
        Layout::vertical([Fill(1)].into_iter().chain(rows)).areas(inner);
    let plotted = |row: Rect| Rect { x: plot.x, width: plot.width, ..row };
    let heading = |canvas: &mut Canvas, row: Rect, name: Line, figure: String| {
        let gutter = Rect { width: (plot.x - row.x).saturating_sub(1), ..row };
        let figure = canvas.right(gutter, figure.fg(MUTED));
        canvas.left(Rect { width: gutter.width.saturating_sub(figure.width + 1), ..gutter }, name);
    };
    let busy = |ns: f64, lanes: usize| {
        units::percent(ns / (window.end - window.start).max(1) as f64 / lanes.max(1) as f64)
    };

    let all = chart.tallies(None, &sheet.edges)?;
    stack::draw(canvas, plotted(graph), &all, &sheet.edges, chart.processors());
    let busy_ns = all.iter().map(|it| it.busy_ns() as f64).sum();
    heading(canvas, last_row(graph), "all".into(), busy(busy_ns, chart.processors()));
    let count = |of: fn(&LaneSummary) -> u64| Vec::from_iter(all.iter().map(of));
    for (row, name, counts, (_, colour)) in [
        (steals, "steals", count(|it| it.steals), lanes::STEAL),
        (wakes, "wakes", count(|it| it.wakes), lanes::WAKE),
    ] {
        if !row.is_empty() {
            heading(canvas, row, name.into(), units::count(counts.iter().sum()));
            axis::draw_counts(canvas, plotted(row), &counts, colour);
        }
    }
    if let Some(timeline) = sheet.events.filter(|_| !marks.is_empty()) {
        heading(canvas, marks, "marks".into(), units::count(count(|it| it.markers).iter().sum()));
        axis::draw_markers(canvas, plotted(marks), &all, &sheet.edges, timeline)?;
    }
    axis::draw(canvas, plotted(scale), view);
    for column in scene
        .findings
        .iter()
        .chain(scene.findings_ahead())
        .filter_map(|it| view.column_of(it.from_ns))
    {
        canvas.mark_border(plot.x + column, scale.y, FINDING_MARK, RED);
    }
    if let Some(column) =
        replay.and_then(|it| view.column_of(it.now_ns.min(chart.span().end.saturating_sub(1))))
    {
        canvas.put(plot.x + column, scale.y, '▶', ACCENT);
    }

    let shown = view.fit(body, lane_height);
    let cursor_x = plot.x + view.column_of(view.cursor_ns()).unwrap_or(0);
    for (y, lane) in (body.y..body.bottom()).step_by(lane_height.into()).zip(shown.clone()) {
        let area = Rect { y, height: lane_height, ..body };
        let busy_ns = lanes::draw(canvas, plotted(area), sheet, lane)?;
        let bars = Rect { height: (lane_height - 1).max(1), ..area };
        let mut name = Line::from(printable(&chart.name(lane)));
        if lane == view.lane {
            name = name.fg(ACCENT).bold();
            canvas.put(inner.x - 1, bars.bottom() - 1, '▌', ACCENT);
            for y in bars.top()..bars.bottom() {
                canvas.left(Rect::new(cursor_x, y, 1, 1), "│".bold());
            }
        }
        heading(canvas, last_row(bars), name, busy(busy_ns as f64, 1));
    }
    if shown.len() < chart.lanes() {
        let note = format!("↑↓ {}-{} of {}", shown.start + 1, shown.end, chart.lanes());
        canvas.left(pointer, note.fg(MUTED));
    }
    if let Some(found) = &view.found {
        let (before, after) = (cursor_x - plot.x, plot.right() - cursor_x);
        let side = match plotted(pointer) {
            row if before > after => Rect { width: before - 1, ..row },
            row => indent(row, before + 2),
        };
        canvas.right(side, found.as_str().fg(AMBER));
    }
    canvas.left(Rect { x: cursor_x, width: 1, ..pointer }, "↑".fg(ACCENT).bold());
    canvas.lines(text, cursor::describe(sheet, view)?);
    Ok(())
}
