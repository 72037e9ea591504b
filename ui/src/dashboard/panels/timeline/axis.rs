//! The scale of time, and the rows of what happens at an instant.

use std::io;

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use sparktop_model::units::printable;
use sparktop_tools::timeline::{LaneSummary, Timeline};

use crate::dashboard::state::View;
use crate::dashboard::widgets::{Canvas, indent};
use crate::look::palette::{AMBER, FAINT, MUTED};

pub const MARKER: char = '●';

/// A time with the digits that tell it from one `step_ns` later, in the unit that suits `scale_ns`.
pub fn instant(ns: u64, step_ns: u64, scale_ns: u64) -> String {
    let power = (scale_ns.max(1).ilog10() / 3).min(3);
    let (unit, size) = (["ns", "µs", "ms", "s"][power as usize], 1000_u64.pow(power));
    match (power * 3).saturating_sub(step_ns.max(1).ilog10()) {
        0 => format!("{}{unit}", ns / size),
        digits => {
            let fraction = ns % size / 10_u64.pow(power * 3 - digits);
            format!("{}.{fraction:0digits$}{unit}", ns / size, digits = digits as usize)
        }
    }
}

pub fn draw(canvas: &mut Canvas, row: Rect, view: &View) {
    let window = view.window();
    (row.left()..row.right()).for_each(|x| canvas.put(x, row.y, '─', FAINT));
    let column_ns = (window.end - window.start) as f64 / f64::from(row.width.max(1));
    let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|it| it * 10_u64.pow(power)));
    let fits = |&step: &u64| {
        step as f64 / column_ns >= (instant(window.end, step, window.end).len() + 5) as f64
    };
    let Some(step) = steps.find(fits) else { return };
    for ns in (window.start.div_ceil(step)..=window.end / step).map(|tick| tick * step) {
        let Some(column) = view.column_of(ns) else { continue };
        let (room, label) = (indent(row, column + 1), instant(ns, step, window.end) + " ");
        canvas.put(row.x + column, row.y, '├', FAINT);
        if label.chars().count() <= room.width.into() {
            canvas.left(room, label.fg(MUTED));
        }
    }
}

/// Each column's count, as a share of the highest.
pub fn draw_counts(canvas: &mut Canvas, row: Rect, counts: &[u64], colour: Color) {
    let most = counts.iter().copied().max().unwrap_or(0);
    for (x, &count) in (row.x..).zip(counts).filter(|(_, count)| **count > 0) {
        let symbol = ['⣀', '⣤', '⣶', '⣿'][(count * 4).div_ceil(most) as usize - 1];
        canvas.put(x, row.y, symbol, colour);
    }
}

/// The first marker of each column, with as much of its text as there is room for.
pub fn draw_markers(
    canvas: &mut Canvas,
    row: Rect,
    tallies: &[LaneSummary],
    edges: &[u64],
    timeline: &Timeline,
) -> io::Result<()> {
    let mut end = row.width;
    for column in (0..row.width).rev().filter(|&it| tallies[usize::from(it)].markers > 0) {
        canvas.put(row.x + column, row.y, MARKER, AMBER);
        let room = indent(Rect { width: end, ..row }, column + 1);
        if room.width > 3
            && let Some((_, text)) = timeline.marker_from(edges[usize::from(column)])?
        {
            canvas.left(room, printable(&text).fg(AMBER));
        }
        end = column;
    }
    Ok(())
}
