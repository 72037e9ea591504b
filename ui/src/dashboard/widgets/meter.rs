//! Shares as bars. The parts differ in shape as well as in colour.

use ratatui::layout::Rect;
use sparktop_model::window::TimeShares;

use super::Canvas;
use crate::look::palette::{AMBER, FAINT, Gradient, LOAD, PINK};

pub const FILLED: char = '━';
const HALF_FILLED: char = '╸';
pub const SEARCHING: char = '╍';
const COLLECTING: char = '═';
pub const EMPTY: char = '─';
pub const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// An absent share draws nothing, not even the track.
pub fn bar(canvas: &mut Canvas, area: Rect, share: Option<f64>, gradient: Gradient) {
    let (Some(share), false) = (share, area.is_empty()) else { return };
    let width = f64::from(area.width);
    let halves = ((share * width * 2.0).round() as u16).max(u16::from(share > 0.0));
    for x in 0..area.width {
        let colour = gradient.at(f64::from(x) / width);
        let (symbol, colour) = match halves.saturating_sub(2 * x) {
            0 => (EMPTY, FAINT),
            1 => (HALF_FILLED, colour),
            _ => (FILLED, colour),
        };
        canvas.put(area.x + x, area.y, symbol, colour);
    }
}

/// Busy, then searching or collecting garbage, and the rest is halted.
pub fn time(canvas: &mut Canvas, area: Rect, shares: TimeShares) {
    bar(canvas, area, shares.busy, LOAD);
    let Some(mut before) = shares.busy else { return };
    let column = |share: f64| (share.min(1.0) * f64::from(area.width)).round() as u16;
    for (share, symbol, colour) in
        [(shares.search, SEARCHING, AMBER), (shares.gc, COLLECTING, PINK)]
    {
        let until = before + share.unwrap_or(0.0);
        (column(before)..column(until))
            .for_each(|x| canvas.put(area.x + x, area.y, symbol, colour));
        before = until;
    }
}

/// The block whose height in a cell shows a share.
pub fn level(share: f64) -> char {
    LEVELS[((share * 8.0).ceil() as usize).clamp(1, 8) - 1]
}
