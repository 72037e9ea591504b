//! What the source says that a reader should know, above every tab.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop_model::units::printable;

use crate::dashboard::scene::Scene;
use crate::dashboard::widgets::{Canvas, indent, text};
use crate::look::palette::AMBER;

const LABEL: &str = "note ";
/// The label, the margins, and what wrapping wastes at the end of a row.
const LOST_COLUMNS: u16 = 14;
/// The notes get at most one row in so many.
const ROWS_PER_NOTE_ROW: u16 = 11;

/// It follows the longest notes so far, so that the panels stay put when a note comes and goes.
pub fn height(scene: &Scene, screen: Rect) -> u16 {
    let rows = scene.shape.notes.div_ceil((screen.width - LOST_COLUMNS).into());
    rows.min((screen.height / ROWS_PER_NOTE_ROW).into()) as u16
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let notes = Vec::from_iter(scene.frame.all_notes().cloned());
    if notes.is_empty() {
        return;
    }
    let room = indent(area, canvas.left(area, LABEL.fg(AMBER).bold()).width);
    canvas.lines(room, text::wrap_within(&printable(&notes.join(" ")), room));
}
