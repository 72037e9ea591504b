//! The place in a recording: a bar that can be clicked, and a badge for the header.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop_tools::sources::recording::RecordedFinding;

use super::header::clock;
use crate::control::{Playback, PlaybackControl};
use crate::dashboard::state::Action;
use crate::dashboard::widgets::{Canvas, FINDING_MARK, indent};
use crate::look::palette::{ACCENT, AMBER, FAINT, MUTED, RED, VIOLET};

pub fn badge(playback: &Playback) -> Line<'static> {
    match playback {
        _ if playback.has_ended() => " ■ ENDED ".fg(MUTED).reversed().bold().into(),
        Playback { paused: true, speed, .. } => {
            format!(" ‖ PAUSED {speed}× ").fg(AMBER).reversed().bold().into()
        }
        Playback { speed, .. } => format!("▶ replay {speed}×").fg(VIOLET).bold().into(),
    }
}

pub fn draw(canvas: &mut Canvas, row: Rect, playback: &Playback, findings: &[RecordedFinding]) {
    let &Playback { start_ns, now_ns, end_ns, loading, .. } = playback;
    let end = canvas
        .right(row, format!(" {}{}", clock(end_ns), if loading { "…" } else { "" }).fg(MUTED));
    let room = Rect { width: row.width.saturating_sub(end.width), ..row };
    let now = canvas.left(room, format!("{} ", clock(now_ns)));
    let bar = indent(room, now.width);
    if bar.is_empty() {
        return;
    }
    let last = bar.width - 1;
    let cell_of = |ns: u64| {
        let played = ns.saturating_sub(start_ns) as f64 / (end_ns - start_ns).max(1) as f64;
        (played.min(1.0) * f64::from(last)).round() as u16
    };
    let knob = cell_of(now_ns);
    for (cell, column) in (0..).zip(bar.columns()) {
        let (symbol, colour) = match cell {
            _ if cell < knob => ('━', ACCENT),
            _ if cell == knob => ('●', ACCENT),
            _ => ('─', FAINT),
        };
        canvas.put(column.x, column.y, symbol, colour);
        canvas.on_click(column, Action::Play(PlaybackControl::Jump(cell, last)));
    }
    for place_ns in findings.iter().rev().map(|it| it.place_ns).filter(|&it| cell_of(it) != knob) {
        let mark = Rect { x: bar.x + cell_of(place_ns), width: 1, ..bar };
        canvas.put(mark.x, mark.y, FINDING_MARK, RED);
        canvas.on_click(mark, Action::Play(PlaybackControl::To(place_ns)));
    }
}
