//! The mean size of the sparks at each depth, on a logarithmic scale, and how many there are.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::sparks::Sizes;
use sparktop_model::window::ProfileChange;

use super::cutoff::size_colour;
use super::percentiles::decade_label;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Bars, Canvas, graph};
use crate::look::palette::MUTED;

/// The scale begins at 10 ns and ends at 100 µs or more.
const LOWEST_DECADE: u32 = 1;
const LEAST_TOP_DECADE: u32 = 5;
const SHORTEST_WITH_COUNTS: u16 = 12;

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, profile: &ProfileChange) {
    let inner = canvas.panel(area, vec!["mean size".bold(), " by depth →".fg(MUTED)]);
    let samples = profile.sizes().samples;
    canvas.footnote(area, format!("{} samples", Figure::count(Some(samples)).text).fg(MUTED));
    if samples == 0 {
        return canvas.centre(inner, "no spark was timed".fg(MUTED));
    }
    let counts = if inner.height >= SHORTEST_WITH_COUNTS { inner.height / 3 } else { 0 };
    let [sizes, numbers, counts] =
        Layout::vertical([Fill(1), Length(1), Length(counts)]).areas(inner);

    let largest = profile.depths.iter().filter_map(Sizes::mean_ns).max().unwrap_or(0);
    let top = (largest.max(1).ilog10() + 1).max(LEAST_TOP_DECADE);
    let height = |decade: f64| (decade - f64::from(LOWEST_DECADE)) / f64::from(top - LOWEST_DECADE);
    let stride = (top - LOWEST_DECADE).div_ceil(u32::from(sizes.height).max(2) - 1);
    let decades = (LOWEST_DECADE..top).step_by(stride as usize).chain([top]);
    let plot = graph::axis(canvas, sizes, decades.map(|it| (height(it.into()), decade_label(it))));

    let bars = Bars::fitting(profile.depths.len(), plot.width);
    let groups: Vec<_> = profile.depths.chunks(bars.group).map(Sizes::sum).collect();
    let bar = |sizes: &Sizes, height: f64| Some((height, size_colour(sizes.mean_ns()?)));
    let means = groups.iter().map(|it| bar(it, height((it.mean_ns()?.max(1) as f64).log10())));
    bars.draw(canvas, plot, means);
    let beneath = |area: Rect| Rect { x: plot.x, width: plot.width, ..area };
    canvas.left(Rect { width: plot.x - numbers.x, ..numbers }, "depth".fg(MUTED));
    bars.label(canvas, beneath(numbers), (0..profile.depths.len()).step_by(bars.group));

    let most = groups.iter().map(Sizes::sparks).max().unwrap_or(0);
    let heights = groups.iter().map(|it| bar(it, it.sparks() as f64 / most as f64));
    let [heading, counts] = Layout::vertical([Length(1), Fill(1)]).areas(counts);
    let peak = format!(" at each depth, up to ~{}", scene.count(Some(most)).text);
    canvas.left(heading, vec![scene.title("sparks").bold(), peak.fg(MUTED)]);
    bars.draw(canvas, beneath(counts), heights);
}
