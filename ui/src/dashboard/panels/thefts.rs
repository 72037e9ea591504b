//! Who takes work from whom: a row per thief and a column per victim, in groups when they are many.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop::tools::units::ABSENT;
use sparktop::tools::{TheftMatrix, Unit};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::Mode;
use crate::dashboard::widgets::Canvas;
use crate::look::palette::{FAINT, MUTED, PRESSURE};

/// For the thieves' ids.
const GUTTER: u16 = 4;
const NARROWEST_CELL: u16 = 2;
const NARROWEST_WITH_NUMBER: u16 = 5;
const SHADES: [char; 4] = ['░', '▒', '▓', '█'];

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let inner =
        canvas.panel(area, vec![scene.title("steals").bold(), " thief ↓ victim →".fg(MUTED)]);
    let (width, height) = (inner.width.saturating_sub(GUTTER), inner.height.saturating_sub(1));
    let room = usize::from((width / NARROWEST_CELL).min(height));
    if room == 0 {
        return;
    }
    // Groups of a power of two begin at round ids.
    let count = scene.frame.processors.len();
    let Some(matrix) =
        scene.window.thefts(count.div_ceil(count.div_ceil(room).next_power_of_two()))
    else {
        return canvas.centre(inner, ABSENT.fg(MUTED));
    };
    let groups = matrix.groups.len() as u16;
    let (across, down) = (width / groups, height / groups);
    let peak = matrix.peak();
    let mut hottest = (0, 0);
    for (thief, id) in (0..).zip(&matrix.groups) {
        let y = inner.y + 1 + thief * down;
        canvas.centre(Rect::new(inner.x, y, GUTTER - 1, down), id.to_string().fg(MUTED));
        let stride = GUTTER.div_ceil(across);
        if thief % stride == 0 {
            let label = Rect::new(inner.x + GUTTER + thief * across, inner.y, across * stride, 1);
            let label = label.intersection(inner);
            match stride {
                1 => canvas.centre(Rect { width: across - 1, ..label }, id.to_string().fg(MUTED)),
                _ => drop(canvas.left(label, id.to_string().fg(MUTED))),
            }
        }
        for victim in 0..groups {
            let place = Rect::new(inner.x + GUTTER + victim * across, y, across, down);
            let pair = (usize::from(thief), usize::from(victim));
            let count = matrix.count(pair.0, pair.1);
            if count == Some(peak) {
                hottest = pair;
            }
            let heat = count.map(|count| count as f64 / peak.max(1) as f64);
            draw_cell(canvas, place, heat, || figure(scene, &matrix, pair).text);
        }
    }
    let grouping = match matrix.group_size {
        1 => String::new(),
        size => format!("groups of {size} · "),
    };
    canvas.footnote(
        area,
        format!("{grouping}peak {}", figure(scene, &matrix, hottest).text).fg(MUTED),
    );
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
    let heat = match heat {
        None => return canvas.centre(cell, ABSENT.fg(MUTED)),
        Some(0.0) => return canvas.centre(cell, "·".fg(FAINT)),
        Some(heat) => heat,
    };
    let colour = PRESSURE.at(heat);
    let shade = SHADES[((heat * SHADES.len() as f64) as usize).min(SHADES.len() - 1)];
    cell.positions().for_each(|place| canvas.put(place.x, place.y, shade, colour));
    if cell.width >= NARROWEST_WITH_NUMBER {
        let padding = if cell.width >= NARROWEST_WITH_NUMBER + 2 { " " } else { "" };
        canvas.centre(cell, format!("{padding}{}{padding}", number()).fg(colour).reversed().bold());
    }
}
