//! A grid of dots, two across and four down in each cell.

use ratatui::layout::Rect;
use ratatui::style::Color;

use super::Canvas;

/// The bit of each dot in a braille character, by column and then from the bottom up.
const BITS: [[u8; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];

pub(super) struct Dots {
    area: Rect,
    /// Row by row from the bottom. A cell has the colour of the last dot put in it.
    cells: Vec<(u8, Color)>,
}

impl Dots {
    pub(super) fn new(area: Rect) -> Self {
        Self { area, cells: vec![(0, Color::Reset); area.area() as usize] }
    }

    pub(super) fn columns(&self) -> usize {
        usize::from(self.area.width) * 2
    }

    pub(super) fn rows(&self) -> usize {
        usize::from(self.area.height) * 4
    }

    /// `y` counts from the bottom.
    pub(super) fn set(&mut self, x: usize, y: usize, colour: Color) {
        if let Some(cell) = self.cell(x, y) {
            *cell = (cell.0 | BITS[x % 2][y % 4], colour);
        }
    }

    /// Like [`Self::set`], but a cell that has dots keeps their colour.
    pub(super) fn set_behind(&mut self, x: usize, y: usize, colour: Color) {
        let colour = self.cell(x, y).filter(|cell| cell.0 != 0).map_or(colour, |cell| cell.1);
        self.set(x, y, colour);
    }

    fn cell(&mut self, x: usize, y: usize) -> Option<&mut (u8, Color)> {
        self.cells.get_mut(y / 4 * usize::from(self.area.width) + x / 2)
    }

    pub(super) fn draw(self, canvas: &mut Canvas) {
        let places = self.area.rows().rev().flat_map(Rect::positions);
        for (place, (bits, colour)) in places.zip(self.cells).filter(|(_, cell)| cell.0 != 0) {
            let symbol = char::from_u32(0x2800 + u32::from(bits)).unwrap_or(' ');
            canvas.put(place.x, place.y, symbol, colour);
        }
    }
}
