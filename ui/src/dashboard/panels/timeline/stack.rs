//! A column of time as its shares, piled up. Each activity has its own symbols as well as a colour.

use ratatui::layout::Rect;
use ratatui::style::Color;
use sparktop_tools::timeline::{LaneState, LaneSummary};

use crate::dashboard::widgets::Canvas;
use crate::dashboard::widgets::meter::LEVELS;
use crate::look::palette::{AMBER, GREEN, LOAD, MUTED, PINK, VIOLET};

const SHADES: [char; 3] = ['░', '▒', '▓'];

/// `fill` is the share of the cell that is work.
pub fn look(activity: LaneState, fill: f64) -> (char, Color) {
    let pick = |of: &[char]| of[((fill * of.len() as f64).round() as usize).clamp(1, of.len()) - 1];
    match activity {
        LaneState::Running => (pick(&LEVELS), GREEN),
        LaneState::Spark => (pick(&SHADES), VIOLET),
        LaneState::Gc => (if fill < 0.5 { '▖' } else { '═' }, PINK),
        LaneState::Searching => ('╍', AMBER),
        LaneState::Halted => ('·', MUTED),
    }
}

/// The area's height stands for the time of so many `lanes`.
pub fn draw(canvas: &mut Canvas, area: Rect, tallies: &[LaneSummary], edges: &[u64], lanes: usize) {
    for ((x, tally), cell) in (area.x..).zip(tallies).zip(edges.windows(2)) {
        // The work of stand-ins can exceed the time of the processors.
        let whole = ((cell[1] - cell[0]) as f64 * lanes as f64).max(tally.busy_ns().max(1) as f64);
        let heights = tally.spent_ns.map(|ns| ns as f64 / whole * f64::from(area.height));
        for row in 0..area.height {
            let Some((activity, fill)) = band(heights, row) else { continue };
            let (mut symbol, mut colour) = look(activity, fill);
            if activity == LaneState::Running {
                colour = LOAD.at(0.35 + (f64::from(row) + fill) / f64::from(area.height) * 0.3);
            }
            // Lanes of one row would run into each other.
            if area.height == 1 && symbol == '█' {
                symbol = '▇';
            }
            canvas.put(x, area.bottom() - 1 - row, symbol, colour);
        }
    }
}

/// What most of one row of the pile is, and how much of it is work. Any work at all shows.
fn band(heights: [f64; 5], row: u16) -> Option<(LaneState, f64)> {
    let mut top = -f64::from(row);
    let parts = heights.map(|height| {
        let bottom = top;
        top += height;
        top.clamp(0.0, 1.0) - bottom.clamp(0.0, 1.0)
    });
    let part = |activity: &LaneState| parts[*activity as usize];
    let of_kind = |idle| LaneState::ALL.into_iter().filter(move |it| it.is_idle() == idle);
    let fill: f64 = of_kind(false).map(|it| part(&it)).sum();
    let is_idle = fill <= if row == 0 { 0.0 } else { 1.0 / 16.0 };
    let most = of_kind(is_idle).max_by(|one, other| part(one).total_cmp(&part(other)))?;
    let shows = match most {
        _ if row == 0 || !is_idle => part(&most) > 0.0,
        LaneState::Searching => part(&most) >= 0.5,
        _ => false,
    };
    shows.then_some((most, fill))
}
