//! Upright bars side by side, with numbers beneath.

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};

use super::{Canvas, indent, meter};
use crate::look::palette::{FAINT, MUTED};

const WIDEST_PITCH: u16 = 8;
/// Room for a number of three digits and a space.
const LABEL_PITCH: u16 = 4;

/// Where some number of items go. If they are too many, neighbours share a bar.
#[derive(Clone, Copy)]
pub struct Bars {
    /// How many items make a bar. It is a power of two, so that bars begin at round numbers.
    pub group: usize,
    pitch: u16,
}

impl Bars {
    pub fn fitting(items: usize, width: u16) -> Self {
        let group = items.div_ceil(width.max(1).into()).next_power_of_two();
        let bars = items.div_ceil(group).max(1) as u16;
        Self { group, pitch: (width / bars).clamp(1, WIDEST_PITCH) }
    }

    /// Heights are from 0 to 1. A bar without one is a dot.
    pub fn draw(
        self,
        canvas: &mut Canvas,
        area: Rect,
        bars: impl Iterator<Item = Option<(f64, Color)>>,
    ) {
        for (index, bar) in (0..).zip(bars) {
            let column = indent(area, index * self.pitch);
            let column = Rect { width: (self.pitch - 1).max(1).min(column.width), ..column };
            for place in column.positions() {
                let below = f64::from(area.bottom() - 1 - place.y);
                match bar.map(|(height, colour)| (height * f64::from(area.height) - below, colour))
                {
                    Some((fill, colour)) if fill > 0.0 || below == 0.0 => {
                        canvas.put(place.x, place.y, meter::level(fill), colour);
                    }
                    None if below == 0.0 => canvas.put(place.x, place.y, '·', FAINT),
                    _ => {}
                }
            }
        }
    }

    /// Writes as many of the bars' numbers as fit.
    pub fn label(self, canvas: &mut Canvas, row: Rect, numbers: impl Iterator<Item = usize>) {
        let stride = LABEL_PITCH.div_ceil(self.pitch);
        for (index, number) in (0..).zip(numbers).step_by(stride.into()) {
            let (place, number) = (indent(row, index * self.pitch), number.to_string());
            if number.len() <= place.width.into() {
                canvas.left(place, number.fg(MUTED));
            }
        }
    }
}
