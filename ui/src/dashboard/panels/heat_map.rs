//! How busy each of many processors is, in tiles as large as there is room for.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop_model::frame::ProcessorData;
use sparktop_model::window::Change;

use super::held;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, indent, meter};
use crate::look::palette::{FAINT, LOAD, MUTED};

/// A tile of this width has an id, a meter and a number. Smaller ones are blocks.
const METER_TILE: u16 = 18;
/// Before a row of blocks, for the id of its first.
const GUTTER: u16 = 4;
/// More rows of blocks would only make each block wider.
const ENOUGH_ROWS: u16 = 8;

struct Grid {
    per_row: usize,
    has_meters: bool,
}

impl Grid {
    /// The roomiest grid that takes no more than `rows`, or else the tightest.
    fn fitting(count: usize, width: u16, rows: u16) -> Self {
        let meters = usize::from((width + 1) / METER_TILE).max(1);
        if count.div_ceil(meters) <= rows.into() {
            return Self { per_row: meters, has_meters: true };
        }
        // Multiples of 8 make an id easy to count out from the gutter.
        let most = (usize::from(width.saturating_sub(GUTTER)) / 8 * 8).max(8);
        let needed = count.div_ceil(rows.clamp(1, ENOUGH_ROWS).into()).next_power_of_two().max(16);
        Self { per_row: needed.min(most), has_meters: false }
    }
}

/// The height that the panel needs, given how much it should take at most.
pub fn height(count: usize, width: u16, most: u16) -> u16 {
    let grid = Grid::fitting(count, width.saturating_sub(4), most.saturating_sub(2));
    u16::try_from(count.div_ceil(grid.per_row) + 2).unwrap_or(u16::MAX)
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let processors: Vec<_> = scene.window.processors().collect();
    let title = vec![format!("{} processors", processors.len()).bold(), " busy".fg(MUTED)];
    let inner = canvas.panel(area, title);
    let Grid { per_row, has_meters } = Grid::fitting(processors.len(), inner.width, inner.height);
    for (row, processors) in inner.rows().zip(processors.chunks(per_row)) {
        let tiles = if has_meters { row } else { indent(row, GUTTER) };
        if !has_meters {
            canvas
                .right(Rect { width: GUTTER - 1, ..row }, processors[0].0.id.to_string().fg(MUTED));
        }
        let pitch = ((tiles.width + u16::from(has_meters)) / per_row as u16).max(1);
        for (index, (processor, change)) in (0..).zip(processors) {
            let tile = Rect { width: (pitch - 1).max(1), ..indent(tiles, index * pitch) };
            let draw = if has_meters { draw_meter } else { draw_block };
            draw(canvas, tile, processor, change);
        }
    }
    let shown = per_row * usize::from(inner.height);
    if shown < processors.len() {
        canvas.footnote(area, format!("first {shown}").fg(MUTED));
    }
}

fn draw_meter(canvas: &mut Canvas, tile: Rect, processor: &ProcessorData, change: &Change) {
    canvas.right(Rect { width: 3, ..tile }, processor.id.to_string().fg(MUTED));
    let rest = indent(tile, 4);
    if processor.held_by_task_ns().is_some() {
        let words =
            if processor.doing.is_some() { &held::length(processor) } else { "no progress" };
        canvas.left(rest, format!("! {words}"));
        return canvas.restyle(rest, held::BADGE);
    }
    let shares = change.time_shares();
    meter::time(canvas, Rect { width: rest.width.saturating_sub(5), ..rest }, shares);
    canvas.right(rest, Figure::percent(shares.busy).text);
}

fn draw_block(canvas: &mut Canvas, tile: Rect, processor: &ProcessorData, change: &Change) {
    let (symbol, style) = match change.time_shares().busy {
        _ if processor.held_by_task_ns().is_some() => ('!', held::BADGE),
        None => ('–', MUTED.into()),
        Some(..0.005) => ('·', FAINT.into()),
        // A full block would merge with the row above.
        Some(busy) => (meter::level(busy * 7.0 / 8.0), LOAD.at(busy).into()),
    };
    tile.positions().for_each(|place| canvas.put(place.x, place.y, symbol, style));
}
