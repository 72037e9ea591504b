//! One latency's samples in the window, on a logarithmic scale of time.

use std::ops::Range;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop_model::units;
use sparktop_model::units::ABSENT;
use sparktop_model::window::{Distribution, LatencyKind, Percentiles};

use super::percentiles::{self, LANDMARKS, decade_label};
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, indent, meter};
use crate::look::palette::{AMBER, BLUE, FAINT, Gradient, MUTED, PINK, TEAL, VIOLET};

/// The scale is never shorter than this.
const FEWEST_DECADES: u32 = 4;
/// Room for a label such as `100µs` and a space.
const LABEL_WIDTH: u16 = 6;
const SPECTRUM: Gradient = Gradient(&[TEAL, BLUE, VIOLET, PINK, AMBER]);

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, kind: LatencyKind) {
    let distribution = scene.window.latency(kind);
    let samples = Figure::count(distribution.as_ref().map(Distribution::count)).text;
    let title = vec![percentiles::name(kind).bold(), format!(" {samples} samples").fg(MUTED)];
    let inner = canvas.panel(area, title);
    let [numbers, bars, scale] = Layout::vertical([Length(1), Fill(1), Length(2)]).areas(inner);

    let landmarks = distribution.as_ref().and_then(Distribution::percentiles);
    let readings = LANDMARKS.iter().flat_map(|landmark| {
        let time = units::or_absent(landmarks.as_ref().map(landmark.ns), units::time);
        [format!("{} ", landmark.name).fg(MUTED), time.fg(landmark.colour).bold(), "  ".into()]
    });
    canvas.left(numbers, Line::from_iter(readings.take(LANDMARKS.len() * 3 - 1)));
    let decades = decades(scene, kind, landmarks);
    match distribution {
        Some(distribution) if landmarks.is_some() => {
            draw_bars(canvas, bars, &distribution, decades.clone())
        }
        Some(_) if kind == LatencyKind::GcPause => canvas.centre(bars, "no collection".fg(MUTED)),
        Some(_) if kind == LatencyKind::TimerLate => {
            canvas.centre(bars, "no timer fired".fg(MUTED))
        }
        Some(_) => canvas.centre(bars, "no poll was timed".fg(MUTED)),
        None => canvas.centre(bars, ABSENT.fg(MUTED)),
    }
    draw_scale(canvas, scale, decades);
}

/// Powers of ten of nanoseconds. They cover the recent past too, so the scale seldom moves.
fn decades(scene: &Scene, kind: LatencyKind, now: Option<Percentiles>) -> Range<u32> {
    let recent = scene.trend().filter_map(|digest| digest.percentiles(kind)).chain(now);
    let ends = recent.map(|it| (it.min, it.max)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (min, max) = ends.unwrap_or((1000, 1000));
    let lowest = min.max(10).ilog10();
    lowest..(max.max(1).ilog10() + 1).max(lowest + FEWEST_DECADES)
}

fn draw_bars(canvas: &mut Canvas, area: Rect, distribution: &Distribution, decades: Range<u32>) {
    let bins = distribution.log_bins(decades, area.width.into());
    let tallest = bins.iter().copied().max().unwrap_or(0).max(1) as f64;
    for (x, count) in (0..).zip(bins) {
        let height = count as f64 / tallest * f64::from(area.height);
        let colour = SPECTRUM.at(f64::from(x) / f64::from(area.width));
        // Rounding up keeps a single slow sample in sight.
        for row in 0..height.ceil() as u16 {
            canvas.put(
                area.x + x,
                area.bottom() - 1 - row,
                meter::level(height - f64::from(row)),
                colour,
            );
        }
    }
}

fn draw_scale(canvas: &mut Canvas, area: Rect, decades: Range<u32>) {
    let [line, labels] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    line.positions().for_each(|place| canvas.put(place.x, place.y, '─', FAINT));
    let steps = decades.len() as u16;
    let stride = LABEL_WIDTH.div_ceil((area.width / steps).max(1));
    for (step, decade) in (0..).zip(decades).step_by(stride.into()).filter(|_| !line.is_empty()) {
        let offset = step * area.width / steps;
        canvas.put(line.x + offset, line.y, '┬', FAINT);
        canvas.left(indent(labels, offset), decade_label(decade).fg(MUTED));
    }
}
