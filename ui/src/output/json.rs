//! `--format json`: one frame per line.

use std::borrow::Cow;

use sparktop::Frame;
use sparktop_model::stack_table::StackTable;

use super::Output;
use crate::console::Console;
use crate::source::Update;

pub struct JsonOutput<'a> {
    console: &'a Console,
    stacks: StackTable,
}

impl<'a> JsonOutput<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self { console, stacks: StackTable::with_whole_findings() }
    }
}

impl Output for JsonOutput<'_> {
    fn show(&mut self, Update { frame, .. }: Update) {
        self.aside(&frame);
    }

    fn aside(&mut self, frame: &Frame) {
        // Frames are cumulative, so one that a slow reader misses loses only detail.
        if frame.last || !self.console.is_backed_up() {
            // The last line is often read alone.
            let frame = if frame.last { Cow::Borrowed(frame) } else { self.stacks.abridge(frame) };
            self.console
                .print(serde_json::to_string(&frame).expect("a frame always has a JSON form"));
        }
    }

    fn dump(&mut self, report: String) {
        self.console.dump(report);
    }
}
