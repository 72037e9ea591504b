//! Values over time, with the newest at the right.

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};

use super::braille::Dots;
use super::{Canvas, indent};
use crate::dashboard::state::TREND_POINTS;
use crate::look::palette::{FAINT, Gradient, MUTED};

/// A short series is stretched to fill the graph, but no point gets more than this share of it.
const FEWEST_POINTS: usize = TREND_POINTS / 10;
/// Room for a label such as `1.50ms` and a space.
const GUTTER: u16 = 6;
const NARROWEST_WITH_AXIS: u16 = 20;

/// A filled graph from 0 to `top`. Zero is a faint baseline, and an absent value is a gap.
pub fn area(canvas: &mut Canvas, area: Rect, series: &[Option<f64>], top: f64, gradient: Gradient) {
    let mut dots = Dots::new(area);
    let rows = dots.rows();
    let shade = |row: u16| gradient.at((f64::from(row) + 0.5) / f64::from(area.height));
    let shades: Vec<Color> = (0..area.height).map(shade).collect();
    for (x, value) in resample(series, dots.columns()) {
        if value > 0.0 {
            let height = ((value / top * rows as f64).round() as usize).max(1).min(rows);
            (0..height).for_each(|y| dots.set(x, y, shades[y / 4]));
        } else {
            dots.set_behind(x, 0, FAINT);
        }
    }
    dots.draw(canvas);
}

/// A small [`area`] graph, scaled to its own peak. Headroom keeps it apart from the one above.
pub fn spark(canvas: &mut Canvas, place: Rect, series: &[Option<f64>], gradient: Gradient) {
    area(canvas, place, series, peak(series) * 4.0 / 3.0, gradient);
}

/// Lines through values from 0 to 1. Later lines are drawn over earlier ones.
pub fn lines(canvas: &mut Canvas, area: Rect, lines: &[(Vec<Option<f64>>, Color)]) {
    let mut dots = Dots::new(area);
    let highest = dots.rows().saturating_sub(1) as f64;
    for (series, colour) in lines {
        let mut previous = None;
        for (x, value) in resample(series, dots.columns()) {
            let y = (value.clamp(0.0, 1.0) * highest).round() as usize;
            let from = previous.filter(|&(beside, _)| beside + 1 == x).map_or(y, |(_, y)| y);
            let joined = if from < y { from + 1..=y } else { y..=from.saturating_sub(1).max(y) };
            joined.for_each(|y| dots.set(x, y, *colour));
            previous = Some((x, y));
        }
    }
    dots.draw(canvas);
}

/// Writes labels at heights from 0 to 1 if there is room, and gives the rest of the area. Where two
/// fall on one row, the later wins.
pub fn axis(
    canvas: &mut Canvas,
    area: Rect,
    labels: impl IntoIterator<Item = (f64, String)>,
) -> Rect {
    if area.width < NARROWEST_WITH_AXIS || area.height < 2 {
        return area;
    }
    for (height, label) in labels {
        let row = ((height * f64::from(area.height)) as u16).min(area.height - 1);
        let place = Rect::new(area.x, area.bottom() - 1 - row, GUTTER - 1, 1);
        canvas.clear(place);
        canvas.right(place, label.fg(MUTED));
    }
    indent(area, GUTTER)
}

/// Where in a graph of this width one of so many points is.
pub fn column_of(point: usize, points: usize, width: u16) -> u16 {
    let places = points.max(FEWEST_POINTS);
    ((point + places - points) * usize::from(width) / places) as u16
}

pub fn peak(series: &[Option<f64>]) -> f64 {
    series.iter().flatten().copied().fold(0.0, f64::max)
}

/// The next round number, so that the scale does not change with every frame. Its half is round too.
pub fn round_up(peak: f64) -> f64 {
    let decade = 10_f64.powf(peak.max(1.0).log10().floor());
    let steps = [10.0, 12.0, 16.0, 20.0, 30.0, 40.0, 60.0, 80.0].map(|step| step * decade / 10.0);
    let fits = |step: &f64| *step >= peak && step % 2.0 == 0.0;
    steps.into_iter().find(fits).unwrap_or(10.0 * decade)
}

/// A label without the zeros that three significant figures leave on a round number.
pub fn round_label(label: &str) -> String {
    let (number, unit) = label.split_at(label.find(char::is_alphabetic).unwrap_or(label.len()));
    let short = number.trim_end_matches('0').trim_end_matches('.');
    format!("{}{unit}", if number.contains('.') { short } else { number })
}

/// A value for each column that has one. Squeezing keeps peaks, and stretching interpolates.
fn resample(series: &[Option<f64>], columns: usize) -> impl Iterator<Item = (usize, f64)> {
    let points = series.len().max(FEWEST_POINTS);
    let at = move |point: usize| *series.get(point.checked_sub(points - series.len())?)?;
    (0..columns).filter_map(move |x| {
        let value = if columns <= points {
            (x * points / columns..(x + 1) * points / columns).filter_map(at).reduce(f64::max)?
        } else {
            let position = (x * (points - 1)) as f64 / (columns - 1) as f64;
            match (at(position as usize), at(position.ceil() as usize)) {
                (Some(left), Some(right)) => left + (right - left) * position.fract(),
                _ => at(position.round() as usize)?,
            }
        };
        Some((x, value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squeezing_keeps_a_spike_and_leaves_a_gap_empty() {
        let mut series = vec![Some(1.0); 40];
        series[3] = Some(9.0);
        series[20..30].fill(None);
        assert_eq!(Vec::from_iter(resample(&series, 4)), [(0, 9.0), (1, 1.0), (3, 1.0)]);
    }

    #[test]
    fn a_short_series_ends_at_the_right_edge() {
        let drawn = Vec::from_iter(resample(&[Some(2.0), Some(4.0)], 100));
        assert!(drawn[0].0 > 80);
        assert_eq!(drawn.last(), Some(&(99, 4.0)));
    }

    #[test]
    fn scales_are_round() {
        assert_eq!([0.0, 2.5, 9.0, 101.0, 8.1e6].map(round_up), [2.0, 4.0, 10.0, 120.0, 1e7]);
        let labels = ["10.0M", "1.20k", "100µs", "100%", "0", "4.0"].map(round_label);
        assert_eq!(labels, ["10M", "1.2k", "100µs", "100%", "0", "4"]);
    }
}
