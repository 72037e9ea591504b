//! What the reader of text needs of another runtime's log.

use sparktop_model::frame::{Frame, Source};

/// A format whose lines, among any others, make frames.
pub(crate) trait TextLog: Send {
    /// What its lines are, for a note about those that are not.
    fn name(&self) -> &'static str;

    /// Tells whether the line is one of its own.
    fn take(&mut self, line: &[u8]) -> bool;

    /// The text has ended.
    fn finish(&mut self);

    fn next_frame(&mut self) -> Option<Frame>;

    /// A line for the user about each kind of loss so far.
    fn notes(&self) -> Vec<String>;

    /// Why there was no frame, if the text was of this format.
    fn why_empty(&self) -> Option<String>;

    /// Whether the other sources have gone on for some time without this one.
    fn has_left_behind(&self, source: &Source) -> bool;
}
