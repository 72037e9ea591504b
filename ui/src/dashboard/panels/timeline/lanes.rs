//! One lane: its shares of time, the names of its long runs, and its steals and wakes.

use std::io;

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use sparktop_model::units::printable;
use sparktop_tools::timeline::{LaneSpan, LaneSummary, Timeline};

use super::{TimelineScene, stack};
use crate::dashboard::widgets::{Canvas, last_row, text};
use crate::look::palette::{AMBER, BLUE};

pub const STEAL: (char, Color) = ('▼', AMBER);
pub const WAKE: (char, Color) = ('▲', BLUE);
pub const BOTH: (char, Color) = ('◆', AMBER);
/// The columns from which a run bears its name.
const NARROWEST_NAMED: u16 = 8;

/// With more than one row, the last is for steals and wakes. Gives the lane's busy time.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    sheet: &TimelineScene,
    lane: usize,
) -> io::Result<u64> {
    let tallies = sheet.chart.tallies(Some(lane), &sheet.edges)?;
    let bars = Rect { height: (area.height - 1).max(1), ..area };
    stack::draw(canvas, bars, &tallies, &sheet.edges, 1);
    if let Some(timeline) = sheet.events {
        name_runs(canvas, last_row(bars), &tallies, &sheet.edges, (timeline, lane))?;
    }
    for (x, tally) in (area.x..).zip(&tallies).filter(|_| area.height > 1) {
        let (symbol, colour) = match (tally.steals, tally.wakes) {
            (0, 0) => continue,
            (_, 0) => STEAL,
            (0, _) => WAKE,
            _ => BOTH,
        };
        canvas.put(x, bars.bottom(), symbol, colour);
    }
    Ok(tallies.iter().map(LaneSummary::busy_ns).sum())
}

fn name_runs(
    canvas: &mut Canvas,
    row: Rect,
    tallies: &[LaneSummary],
    edges: &[u64],
    (timeline, lane): (&Timeline, usize),
) -> io::Result<()> {
    let mut column = 0;
    for group in tallies.chunk_by(|one, other| one.switches + other.switches == 0) {
        let width = group.len() as u16;
        if width >= NARROWEST_NAMED
            && let Some(LaneSpan { thread: Some(thread), activity: Some(activity), label, .. }) =
                timeline.stretch_at(lane, edges[usize::from(column)])?
        {
            let name = label.map_or_else(|| thread.to_string(), |it| printable(&it));
            let name = format!(" {} ", text::tail(&name, width - 3));
            let room = Rect { x: row.x + column, width, ..row };
            canvas.left(room, name.fg(stack::look(activity, 1.0).1).reversed());
        }
        column += width;
    }
    Ok(())
}
