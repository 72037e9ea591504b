//! The sparks in each processor's pool, and the waits for those that others took.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop_model::catalogue::{Counter, Gauge};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Bars, Canvas, Cell, graph, meter};
use crate::look::palette::{BLUE, FLOW, MUTED, VIOLET};

const SHORTEST_GRAPH: u16 = 3;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let all = Figure::count(scene.frame.gauges.get(Gauge::SparksRemaining)).text;
    let inner = canvas.panel(area, vec!["in pools ".bold(), all.fg(BLUE).bold()]);
    let waits = [
        (scene.title("waits"), scene.figure(&scene.total, &[Counter::SparksWaits])),
        ("time waiting".into(), Figure::percent(scene.total.share_of_time(Counter::SparksWait))),
        ("mean wait".into(), Figure::time(scene.total.mean_spark_wait_ns())),
    ];
    let processors = &scene.frame.processors;
    let is_roomy = usize::from(inner.height) >= processors.len().min(6) + waits.len();
    let has_waits = scene.shape.total.counts(&[Counter::SparksWaits]);
    let lower = if has_waits { 2 + u16::from(is_roomy) } else { 0 };
    let [pools, lower] = Layout::vertical([Fill(1), Length(lower)]).areas(inner);
    for ((name, figure), row) in waits.into_iter().zip(lower.rows()) {
        canvas.left(row, name);
        Cell::Number(figure, VIOLET).draw(canvas, row);
    }

    let depths = Vec::from_iter(processors.iter().map(|it| it.gauges.get(Gauge::SparksRemaining)));
    let deepest = depths.iter().copied().max().flatten();
    let top = graph::round_up(deepest.unwrap_or(0) as f64);
    if depths.len() > pools.height.into() {
        let [plot, ids] = Layout::vertical([Fill(1), Length(1)]).areas(pools);
        let bars = Bars::fitting(depths.len(), plot.width);
        let heights = depths.chunks(bars.group).map(|group| {
            let height = group.iter().max()?.filter(|&depth| depth > 0)? as f64 / top;
            Some((height, FLOW.at(height)))
        });
        bars.draw(canvas, plot, heights);
        bars.label(canvas, ids, processors.iter().step_by(bars.group).map(|it| it.id as usize));
        return canvas.footnote(area, format!("deepest {}", Figure::count(deepest).text).fg(MUTED));
    }
    let [meters, history] = Layout::vertical([Length(depths.len() as u16), Fill(1)]).areas(pools);
    for ((processor, depth), row) in processors.iter().zip(depths).zip(meters.rows()) {
        let [id, bar, number] = Layout::horizontal([Length(4), Fill(1), Length(6)]).areas(row);
        canvas.left(id, format!("#{}", processor.id).fg(MUTED));
        meter::bar(canvas, bar, depth.map(|depth| depth as f64 / top), FLOW);
        Cell::Number(Figure::count(depth), Color::Reset).draw(canvas, number);
    }
    if history.height >= SHORTEST_GRAPH {
        let series = scene.series(|it| Some(it.gauges.get(Gauge::SparksRemaining)? as f64));
        graph::spark(canvas, history, &series, FLOW);
    }
}
