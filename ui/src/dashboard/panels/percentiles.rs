//! One latency's percentiles over time, on a logarithmic scale.

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use sparktop_model::units;
use sparktop_model::units::ABSENT;
use sparktop_model::window::{LatencyKind, Percentiles};

use super::trend::draw_span;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, graph};
use crate::look::palette::{AMBER, BLUE, MUTED, PINK, TEAL};

pub struct Landmark {
    pub name: &'static str,
    pub colour: Color,
    pub ns: fn(&Percentiles) -> u64,
}

const P50: Landmark = Landmark { name: "p50", colour: TEAL, ns: |it| it.p50 };
const P90: Landmark = Landmark { name: "p90", colour: BLUE, ns: |it| it.p90 };
const P99: Landmark = Landmark { name: "p99", colour: PINK, ns: |it| it.p99 };
const MAX: Landmark = Landmark { name: "max", colour: AMBER, ns: |it| it.max };
pub const LANDMARKS: [Landmark; 4] = [P50, P90, P99, MAX];

const NARROWEST_WITH_MEDIAN: u16 = 38;

pub fn name(kind: LatencyKind) -> &'static str {
    match kind {
        LatencyKind::ReadyWait => "ready wait",
        LatencyKind::Run => "run length",
        LatencyKind::GcPause => "gc pause",
        LatencyKind::TimerLate => "timer late",
    }
}

pub fn decade_label(decade: u32) -> String {
    graph::round_label(&units::time(10_u64.saturating_pow(decade)))
}

/// With a key to the colours, for beside the histogram.
pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, kind: LatencyKind) {
    let landmarks = [P50, P99, MAX];
    let key = landmarks.iter().map(|it| format!(" {}", it.name).fg(it.colour).bold());
    let inner = canvas.panel(area, Line::from_iter(["over time".bold()].into_iter().chain(key)));
    draw_span(canvas, area, scene);
    draw_plot(canvas, inner, scene, kind, &landmarks);
}

/// With the present values in the title, and the number of samples that they rest on.
pub fn draw_brief(canvas: &mut Canvas, area: Rect, scene: &Scene, kind: LatencyKind) {
    let distribution = scene.window.latency(kind);
    let now = distribution.as_ref().and_then(|it| it.percentiles());
    let landmarks = [P50, P99];
    let narrow = area.width < NARROWEST_WITH_MEDIAN;
    let readings = landmarks[usize::from(narrow)..].iter().flat_map(|it| {
        let time = Figure::time(now.as_ref().map(it.ns)).text;
        [format!(" {} ", it.name).fg(MUTED), time.fg(it.colour).bold()]
    });
    let name = if narrow { name(kind).trim_start_matches("ready ") } else { name(kind) };
    let inner = canvas.panel(area, Line::from_iter([name.bold()].into_iter().chain(readings)));
    let samples = Figure::count(distribution.map(|it| it.count())).text;
    canvas.footnote(area, format!("{samples} samples").fg(MUTED));
    draw_plot(canvas, inner, scene, kind, &landmarks);
}

fn draw_plot(canvas: &mut Canvas, area: Rect, scene: &Scene, kind: LatencyKind, of: &[Landmark]) {
    let logarithms = |landmark: &Landmark| {
        let ns = |percentiles| (landmark.ns)(&percentiles).max(1) as f64;
        (scene.series(|digest| Some(ns(digest.percentiles(kind)?).log10())), landmark.colour)
    };
    let mut lines: Vec<_> = of.iter().rev().map(logarithms).collect();
    let all = lines.iter().flat_map(|(series, _)| series).flatten().copied();
    let Some((least, most)) = all.clone().reduce(f64::min).zip(all.reduce(f64::max)) else {
        return canvas.centre(area, ABSENT.fg(MUTED));
    };
    let (lowest, highest) = (least as u32, most as u32 + 1);
    let height = |logarithm: f64| (logarithm - f64::from(lowest)) / f64::from(highest - lowest);
    for value in lines.iter_mut().flat_map(|(series, _)| series).flatten() {
        *value = height(*value);
    }
    // Every decade gets a label if they are at least a row apart.
    let stride = (highest - lowest).div_ceil(u32::from(area.height).max(2) - 1);
    let between = (lowest..highest).step_by(stride as usize);
    let labels = between.chain([lowest, highest]).map(|it| (height(it.into()), decade_label(it)));
    let plot = graph::axis(canvas, area, labels);
    graph::lines(canvas, plot, &lines);
}
