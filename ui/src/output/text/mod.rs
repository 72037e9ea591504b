//! `--format text`: a line per interval, like `vmstat`.

mod columns;

use std::collections::HashSet;
use std::sync::Arc;

use sparktop::Frame;
use sparktop_model::finding::Finding;
use sparktop_model::units::printable;
use sparktop_model::window::{Shape, Window};
use sparktop_tools::sources::recording::Zone;

use self::columns::columns;
use super::Output;
use crate::console::Console;
use crate::source::Update;

const LINES_PER_HEADER: usize = 20;
const MOST_NOTES: usize = 100;

pub struct TextOutput<'a> {
    console: &'a Console,
    /// With one, lines and findings begin with their time of day.
    zone: Option<&'a Zone>,
    /// Where the next line's window begins.
    previous: Option<Arc<Frame>>,
    lines: usize,
    shape: Shape,
    /// The last one that was printed.
    header: String,
    /// Those that were told, without their numbers: a note that counts something is told once.
    notes: HashSet<String>,
    /// The findings that were told, as long as they last.
    findings: Vec<Finding>,
}

impl<'a> TextOutput<'a> {
    pub fn new(console: &'a Console, zone: Option<&'a Zone>) -> Self {
        let (shape, header, notes) = Default::default();
        Self { console, zone, previous: None, lines: 0, shape, header, notes, findings: Vec::new() }
    }

    fn clock(&self, unix_ms: Option<u64>) -> Option<String> {
        Some(self.zone?.timestamp(unix_ms?))
    }

    fn tell_notes(&mut self, frame: &Frame) {
        for note in frame.all_notes() {
            if self.notes.len() < MOST_NOTES
                && self.notes.insert(note.replace(char::is_numeric, ""))
            {
                self.console.report(format!("sparktop: {}", printable(note)));
            }
        }
    }

    /// They go to stderr, so that every line of stdout has the same columns.
    fn tell_findings(&mut self, frame: &Frame) {
        let told = std::mem::replace(&mut self.findings, frame.findings.clone());
        let is_new = |it: &&Finding| !frame.last && !told.iter().any(|told| told.is_same_as(it));
        for finding in frame.findings.iter().filter(is_new) {
            let began = self.clock(finding.from_unix_ms).map(|it| it + " ").unwrap_or_default();
            let (kind, message) = (finding.kind.word(), printable(&finding.message));
            let place =
                String::from_iter(finding.place_lines().iter().map(|line| format!("\n    {line}")));
            self.console.report(format!("{began}! {kind}: {message}{place}"));
        }
    }
}

impl Output for TextOutput<'_> {
    fn show(&mut self, Update { frame, caption }: Update) {
        // The next line that a slow reader gets covers the time of those that it missed.
        if self.console.is_backed_up() && !frame.last {
            return;
        }
        self.tell_notes(&frame);
        self.tell_findings(&frame);
        self.shape.learn(&frame);
        let previous = self.previous.replace(Arc::clone(&frame));
        let window = match previous.as_ref().filter(|it| it.source.id == frame.source.id) {
            // The latest frame has come again, in place of a last one.
            Some(previous) if previous.elapsed_ns == frame.elapsed_ns && self.lines > 0 => return,
            Some(previous) => Window::between(previous, &frame),
            None if frame.last => Window::since_start(&frame),
            None => return,
        };
        let (title, mut line) = match self.clock(frame.unix_ms()) {
            Some(clock) => ("clock", clock),
            None => ("time", format!("{:7.2}", frame.elapsed_ns as f64 / 1e9)),
        };
        let (mut header, change) = (format!("{title:>0$}", line.len()), window.total());
        for (title, width, _, cell) in columns(&self.shape) {
            header += &format!(" {title:>width$}");
            line += &format!(" {:>width$}", cell(&window, &change));
        }
        let mut text = String::new();
        if self.lines.is_multiple_of(LINES_PER_HEADER) || header != self.header {
            text = format!("{header}\n");
            self.header = header;
        }
        self.lines += 1;
        text += &line;
        if let Some(stage) = caption.filter(|caption| caption.step.is_some()) {
            text += &format!("  {}", printable(&stage.title));
        }
        self.console.print(self.console.look.text(text));
    }

    fn turn_to(&mut self, update: Update) {
        self.previous = Some(update.frame);
    }

    fn dump(&mut self, report: String) {
        self.console.dump(report);
    }
}
