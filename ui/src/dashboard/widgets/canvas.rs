//! A buffer that clips whatever is drawn on it, and remembers what can be clicked.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect, Size};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::text;
use crate::dashboard::state::Action;
use crate::look::palette::FAINT;

/// Below this there is only a message.
const SMALLEST: Size = Size::new(40, 10);

pub struct Canvas<'a> {
    /// The colour of panels' borders.
    pub border: Color,
    buffer: &'a mut Buffer,
    targets: Targets,
}

#[derive(Default)]
pub struct Targets(Vec<(Rect, Action)>);

impl Targets {
    /// What was drawn last is on top.
    pub fn at(&self, x: u16, y: u16) -> Option<Action> {
        self.0.iter().rfind(|(area, _)| area.contains(Position { x, y })).map(|&(_, action)| action)
    }
}

impl Canvas<'_> {
    /// Draws a whole screen, if there is room for one.
    pub fn paint(buffer: &mut Buffer, draw: impl FnOnce(&mut Canvas, Rect)) -> Targets {
        let area = buffer.area;
        let mut canvas = Canvas { border: FAINT, buffer, targets: Targets::default() };
        if area.width >= SMALLEST.width && area.height >= SMALLEST.height {
            draw(&mut canvas, area);
        } else {
            let message = format!("Window too small: sparktop needs {SMALLEST}. q quits.");
            canvas.lines(area, text::wrap(&message, area.width));
        }
        canvas.targets
    }

    pub fn on_click(&mut self, area: Rect, action: Action) {
        self.targets.0.push((area, action));
    }

    pub fn put(&mut self, x: u16, y: u16, symbol: char, style: impl Into<Style>) {
        if let Some(cell) = self.buffer.cell_mut((x, y)) {
            cell.set_char(symbol).set_style(style);
        }
    }

    /// Like [`Self::put`], but it spares the words on a border by moving to the left of them.
    pub fn mark_border(&mut self, x: u16, y: u16, symbol: char, style: impl Into<Style>) {
        let is_free = |&x: &u16| {
            self.buffer.cell((x, y)).is_some_and(|it| it.symbol().starts_with(['─', symbol]))
        };
        if let Some(x) = (0..=x).rev().find(is_free) {
            self.put(x, y, symbol, style);
        }
    }

    pub fn restyle(&mut self, area: Rect, style: impl Into<Style>) {
        self.buffer.set_style(area, style);
    }

    pub fn clear(&mut self, area: Rect) {
        Clear.render(area.intersection(self.buffer.area), self.buffer);
    }

    /// Writes on the area's first row, with an ellipsis if it is cut. Gives the part that it took.
    pub fn left<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) -> Rect {
        let (area, line) = (area.intersection(self.buffer.area), line.into());
        if area.is_empty() {
            return Rect { width: 0, ..area };
        }
        let is_cut = line.width() > area.width.into();
        let mut row = Rect { height: 1, ..area };
        row.width = text::width(&line).min(area.width);
        // Whatever lies beneath, such as a border, must not lend its colour.
        self.clear(row);
        self.buffer.set_line(row.x, row.y, &line, row.width - u16::from(is_cut));
        if is_cut {
            self.put(
                row.right() - 1,
                row.y,
                '…',
                line.spans.last().map_or(line.style, |it| it.style),
            );
        }
        row
    }

    pub fn right<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) -> Rect {
        let line = line.into();
        self.left(indent(area, area.width.saturating_sub(text::width(&line))), line)
    }

    /// Writes in the very middle of the area.
    pub fn centre<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        let line = line.into();
        let area = indent(area, area.width.saturating_sub(text::width(&line)) / 2);
        if let Some(row) = area.rows().nth(usize::from(area.height.saturating_sub(1) / 2)) {
            self.left(row, line);
        }
    }

    pub fn lines<'t>(&mut self, area: Rect, lines: impl IntoIterator<Item: Into<Line<'t>>>) {
        for (row, line) in area.rows().zip(lines) {
            self.left(row, line);
        }
    }

    /// Draws a rounded border with a title, and gives the room inside.
    pub fn panel<'t>(&mut self, area: Rect, title: impl Into<Line<'t>>) -> Rect {
        if area.width < 5 || area.height < 2 {
            return Rect::ZERO;
        }
        let block = Block::bordered().border_type(BorderType::Rounded);
        block.border_style(self.border).render(area, self.buffer);
        self.left(area.inner(Margin::new(1, 0)), padded(title.into()));
        area.inner(Margin::new(2, 1))
    }

    /// Writes on a panel's lower border, at the right.
    pub fn footnote<'t>(&mut self, panel: Rect, note: impl Into<Line<'t>>) {
        if panel.height >= 2 {
            self.right(last_row(panel).inner(Margin::new(1, 0)), padded(note.into()));
        }
    }

    /// Writes a warning on a panel's lower border, at the left.
    pub fn alert(&mut self, panel: Rect, colour: Color, text: &str) {
        let badge = format!(" {text} ").fg(colour).reversed().bold();
        self.left(last_row(panel).inner(Margin::new(2, 0)), badge);
    }
}

/// The area without its first columns.
pub fn indent(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

pub fn last_row(area: Rect) -> Rect {
    Rect { y: area.bottom().saturating_sub(1), height: area.height.min(1), ..area }
}

fn padded(mut line: Line) -> Line {
    line.spans.insert(0, " ".into());
    line.spans.push(" ".into());
    line
}
