//! The end of what a program that we started has written, under every tab.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::dashboard::state::Action;
use crate::dashboard::widgets::Canvas;
use crate::look::palette::MUTED;
use crate::source::Pane;

const MOST_LINES: u16 = 8;

/// It gets up to a quarter of the room, and no more than it has lines for.
pub fn height(pane: &Pane, room: u16) -> u16 {
    let lines = u16::try_from(pane.lines.len()).unwrap_or(u16::MAX);
    (lines.min(MOST_LINES) + 2).min(room / 4).max(2)
}

pub fn draw(canvas: &mut Canvas, area: Rect, pane: &Pane) {
    let title = vec!["output".bold(), format!(" · {}", pane.state).fg(MUTED)];
    let inner = canvas.panel(area, title);
    let hidden = pane.lines.len().saturating_sub(inner.height.into());
    canvas.lines(inner, pane.lines[hidden..].iter().map(String::as_str));
    if hidden > 0 {
        canvas.footnote(area, "o shows more".fg(MUTED));
    }
    canvas.on_click(area, Action::Output);
}
