//! The pieces that panels are made of. They know nothing of schedulers, and fit any area.

mod bars;
mod braille;
mod canvas;
mod column;
pub mod graph;
pub mod meter;
mod table;
pub mod text;

pub use bars::Bars;
pub use canvas::{Canvas, Targets, indent, last_row};
pub use column::{Cell, Column};
pub use table::{Table, table_height};

/// Where a finding begins on an axis of time.
pub const FINDING_MARK: char = '!';
