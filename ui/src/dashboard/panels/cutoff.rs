//! What making sparks costs, and how far to raise a cut-off to save it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use sparktop_model::sparks::Sizes;
use sparktop_model::units::or_absent;
use sparktop_model::window::{Cutoff, ProfileChange};

use super::percentiles::decade_label;
use super::trend::Trend;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, Cell, meter, text};
use crate::look::palette::{AMBER, BLUE, Gradient, MUTED, PRESSURE, TEAL, VIOLET};

pub const HEIGHT: u16 = 7;
pub const SIZES_HEIGHT: u16 = Sizes::DECADES as u16 + 2;

/// Sizes under 1 µs, 10 µs and 100 µs, as powers of ten of nanoseconds, and their colours.
const LIMITS: [(u32, Gradient); 3] =
    [(3, Gradient(&[AMBER])), (4, Gradient(&[VIOLET])), (5, Gradient(&[BLUE]))];

const ADVICE: &str = "Raise your cut-off until a leaf, the code that runs sequentially, does so many times the work.";

fn size_gradient(ns: u64) -> Gradient {
    let limit = LIMITS.into_iter().find(|&(decade, _)| ns < 10_u64.pow(decade));
    limit.map_or(Gradient(&[TEAL]), |(_, gradient)| gradient)
}

pub fn size_colour(ns: u64) -> Color {
    size_gradient(ns).at(0.0)
}

/// Such as `making sparks ~40% of busy`.
pub fn cost(scene: &Scene) -> Line<'static> {
    let Figure { value, text } = Trend::making(scene).figure;
    let share = text.fg(value.map_or(MUTED, |share| PRESSURE.at(share))).bold();
    vec!["making sparks ".into(), share, " of busy".fg(MUTED)].into()
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, profile: &ProfileChange) {
    let inner = canvas.panel(area, vec!["cut-off".bold(), " estimated".fg(MUTED)]);
    let [first, table, rest] = Layout::vertical([Length(1), Length(4), Fill(1)]).areas(inner);
    canvas.left(first, cost(scene));
    canvas.footnote(area, "aim for leaves of 10µs".fg(MUTED));
    let advice = text::wrap(ADVICE, rest.width);
    if let Some(spare) = rest.height.checked_sub(advice.len() as u16) {
        let bottom = Rect { y: rest.y + spare, height: rest.height - spare, ..rest };
        canvas.lines(bottom, advice.into_iter().map(|line| line.fg(MUTED)));
    }

    let columns = Layout::horizontal([Length(8), Length(13), Fill(1)]);
    let mut rows = table.rows().map(|row| columns.areas::<3>(row));
    if let Some([size, growth, depth]) = rows.next() {
        canvas.left(size, "to reach".fg(MUTED));
        canvas.right(growth, "grow leaves".fg(MUTED));
        canvas.right(depth, "depth".fg(MUTED));
    }
    for ((decade, gradient), [size, growth, depth]) in LIMITS.into_iter().zip(rows) {
        let (cutoff, colour) = (profile.cutoff(10_u64.pow(decade)), gradient.at(0.0));
        canvas.left(size, decade_label(decade).fg(colour));
        let times = cutoff.and_then(Cutoff::leaf_growth);
        let text = or_absent(times, |times| format!("~{times}×"));
        Cell::Number(Figure { value: times, text }, colour).draw(canvas, growth);
        canvas.right(depth, or_absent(cutoff, |it| it.depth.to_string()));
    }
}

/// The share of the sparks in each size class.
pub fn draw_sizes(canvas: &mut Canvas, area: Rect, profile: &ProfileChange) {
    let inner = canvas.panel(area, "sparks by size".bold());
    let rows = inner.rows().step_by((usize::from(inner.height) / Sizes::DECADES).max(1));
    for ((decade, share), row) in (1..).zip(profile.sizes().shares()).zip(rows) {
        let [label, bar, number] = Layout::horizontal([Length(8), Fill(1), Length(5)]).areas(row);
        let is_last = decade == Sizes::DECADES as u32;
        let (sign, limit) = if is_last { ('>', decade) } else { ('<', decade + 1) };
        canvas.left(label, format!("{sign} {}", decade_label(limit)));
        meter::bar(canvas, bar, share, size_gradient(10_u64.pow(decade)));
        Cell::Number(Figure::percent(share), Color::Reset).draw(canvas, number);
    }
}
