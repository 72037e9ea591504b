//! Who takes work from whom: a row per thief and a column per victim, in groups when they are many.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop_model::catalogue::Unit;
use sparktop_model::units::ABSENT;
use sparktop_model::window::{TheftKind, TheftMatrix};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::Mode;
use crate::dashboard::widgets::Canvas;
use crate::look::palette::{FAINT, MUTED, PRESSURE};

/// For the thieves' ids.
const GUTTER: u16 = 4;
const NARROWEST_CELL: u16 = 2;
const NARROWEST_WITH_NUMBER: u16 = 5;
const NARROWEST_WITH_WHOLE_KEY: u16 = 29;
const SHADES: [char; 4] = ['░', '▒', '▓', '█'];

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, theft_kind: TheftKind) {
    let noun = if theft_kind == TheftKind::Sparks { "stolen" } else { "steals" };
    let key =
        if area.width >= NARROWEST_WITH_WHOLE_KEY { " thief ↓ victim →" } else { " thief ↓" };
    let inner = canvas.panel(area, vec![scene.title(noun).bold(), key.fg(MUTED)]);
    let (width, height) = (inner.width.saturating_sub(GUTTER), inner.height.saturating_sub(1));
    let room = usize::from((width / NARROWEST_CELL).min(height));
    if room == 0 {
        return;
    }
    // Groups of a power of two begin at round ids.
    let count = scene.frame.processors.len();
    let Some(matrix) =
        scene.window.thefts(theft_kind, count.div_ceil(count.div_ceil(room).next_power_of_two()))
    else {
        return canvas.centre(inner, ABSENT.fg(MUTED));
    };
    let groups = matrix.groups.len() as u16;
    let (across, down) = (width / groups, height / groups);
    let cells = Rect::new(inner.x + GUTTER, inner.y + 1, across, down);
    draw_ids(canvas, inner, cells, &matrix.groups);
    let peak = matrix.peak();
    let mut hottest = (0, 0);
    for (thief, victim) in (0..groups).flat_map(|row| (0..groups).map(move |it| (row, it))) {
        let place = Rect { x: cells.x + victim * across, y: cells.y + thief * down, ..cells };
        let pair = (usize::from(thief), usize::from(victim));
        let count = matrix.count(pair.0, pair.1);
        if count == Some(peak) {
            hottest = pair;
        }
        let heat = count.map(|count| count as f64 / peak.max(1) as f64);
        draw_cell(canvas, place, heat, || figure(scene, &matrix, pair).text);
    }
    let grouping = match matrix.group_size {
        1 => String::new(),
        size if area.width < NARROWEST_WITH_WHOLE_KEY => format!("by {size} · "),
        size => format!("groups of {size} · "),
    };
    canvas.footnote(
        area,
        format!("{grouping}peak {}", figure(scene, &matrix, hottest).text).fg(MUTED),
    );
}

/// Beside and above the cells, of which `first` is the upper left.
fn draw_ids(canvas: &mut Canvas, area: Rect, first: Rect, ids: &[u32]) {
    let stride = GUTTER.div_ceil(first.width);
    for (index, id) in (0..).zip(ids) {
        let id = id.to_string().fg(MUTED);
        let y = first.y + index * first.height + first.height.saturating_sub(2) / 2;
        canvas.right(Rect::new(area.x, y, GUTTER - 1, 1), id.clone());
        let above = Rect::new(first.x + index * first.width, area.y, first.width * stride - 1, 1);
        if stride == 1 {
            canvas.centre(above, id);
        } else if index % stride == 0 {
            canvas.left(above.intersection(area), id);
        }
    }
}

fn figure(scene: &Scene, matrix: &TheftMatrix, (thief, victim): (usize, usize)) -> Figure {
    match scene.mode {
        Mode::Rate => Figure::rate(matrix.rate(thief, victim), Unit::Count),
        Mode::Total => Figure::count(matrix.count(thief, victim)),
    }
}

fn draw_cell(canvas: &mut Canvas, place: Rect, heat: Option<f64>, number: impl FnOnce() -> String) {
    // Larger cells leave a gap to their neighbours.
    let width = place.width - u16::from(place.width > NARROWEST_CELL);
    let cell = Rect { width, height: place.height - u16::from(place.height > 2), ..place };
    let has_number = cell.width >= NARROWEST_WITH_NUMBER;
    let Some(heat) = heat else { return canvas.centre(cell, ABSENT.fg(MUTED)) };
    if heat == 0.0 && !has_number {
        return canvas.centre(cell, "·".fg(FAINT));
    }
    let colour = if heat > 0.0 { PRESSURE.at(heat) } else { FAINT };
    // A number tells the size, and large solid cells would glare.
    let shades = if has_number { &SHADES[..2] } else { &SHADES[..] };
    let shade = shades[((heat * shades.len() as f64) as usize).min(shades.len() - 1)];
    cell.positions().for_each(|place| canvas.put(place.x, place.y, shade, colour));
    if has_number {
        let padding = if cell.width >= NARROWEST_WITH_NUMBER + 2 { " " } else { "" };
        let number = format!("{padding}{}{padding}", number());
        canvas.centre(cell, if heat > 0.0 { number.bold() } else { number.fg(MUTED) });
    }
}
