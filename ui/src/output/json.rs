//! `--format json`: one frame per line.

use sparktop::Frame;

use super::Output;
use crate::console::Console;
use crate::source::Update;

pub struct Json<'a>(pub &'a Console);

impl Output for Json<'_> {
    fn show(&mut self, Update { frame, .. }: Update) {
        self.aside(&frame);
    }

    fn aside(&mut self, frame: &Frame) {
        // Frames are cumulative, so one that a slow reader misses loses only detail.
        if frame.last || !self.0.is_backed_up() {
            self.0.print(serde_json::to_string(frame).expect("a frame always has a JSON form"));
        }
    }

    fn dump(&mut self, report: String) {
        self.0.dump(report);
    }
}
