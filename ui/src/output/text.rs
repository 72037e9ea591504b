//! `--format text`: a line per interval, like `vmstat`.

use std::sync::Arc;

use sparktop::Frame;
use sparktop::tools::Counter::{self, *};
use sparktop::tools::units::{self, or_absent, percent, printable};
use sparktop::tools::{Change, Gauge, LatencyKind, Window};

use super::Output;
use crate::console::Console;
use crate::source::Update;

const LINES_PER_HEADER: usize = 20;

/// A title, a width, and how to fill it. No cell holds a space, so that `awk` can split lines.
type Column = (&'static str, usize, fn(&Window, &Change) -> String);

const COLUMNS: &[Column] = &[
    ("time", 7, |window, _| format!("{:.2}", window.frame().elapsed_ns as f64 / 1e9)),
    ("busy", 4, |_, change| or_absent(change.time_shares().busy, percent)),
    ("runs/s", 6, |_, change| rate(change, &[TasksRuns])),
    ("sparks/s", 8, |_, change| rate(change, &Counter::SPARK_CALLS)),
    ("ready", 5, |window, _| level(window, Gauge::TasksReady)),
    ("alive", 5, |window, _| level(window, Gauge::TasksAlive)),
    ("steals/s", 8, |_, change| rate(change, &Change::STEALS)),
    ("hit", 4, |_, change| or_absent(change.hit_rate(&Change::THEFTS), percent)),
    ("halts/s", 7, |_, change| rate(change, &[SleepHalts])),
    ("yields/s", 8, |_, change| rate(change, &[PreemptYield])),
    ("held", 4, |window, _| {
        window
            .frame()
            .processors
            .iter()
            .filter(|it| it.held_by_task_ns().is_some())
            .count()
            .to_string()
    }),
    ("wait-p99", 8, |window, _| {
        let waits = window.latency(LatencyKind::ReadyWait).and_then(|it| it.percentiles());
        or_absent(waits, |waits| units::time(waits.p99))
    }),
    ("cpu", 5, |window, _| or_absent(window.cpu_share(), percent)),
    ("rss", 7, |window, _| {
        or_absent(window.frame().process.as_ref().and_then(|it| it.rss_bytes), units::bytes)
    }),
];

fn rate(change: &Change, counters: &[Counter]) -> String {
    or_absent(change.rate(counters), units::rate)
}

fn level(window: &Window, gauge: Gauge) -> String {
    or_absent(window.frame().gauges.get(gauge), units::count)
}

pub struct Text<'a> {
    console: &'a Console,
    /// Where the next line's window begins.
    previous: Option<Arc<Frame>>,
    lines: usize,
}

impl<'a> Text<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self { console, previous: None, lines: 0 }
    }
}

impl Output for Text<'_> {
    fn show(&mut self, Update { frame, caption }: Update) {
        // The next line that a slow reader gets covers the time of those that it missed.
        if self.console.is_backed_up() && !frame.last {
            return;
        }
        let previous = self.previous.replace(Arc::clone(&frame));
        let window = match previous.as_ref().filter(|it| it.source.id == frame.source.id) {
            // The latest frame has come again, in place of a last one.
            Some(previous) if previous.elapsed_ns == frame.elapsed_ns && self.lines > 0 => return,
            Some(previous) => Window::between(previous, &frame),
            None if frame.last => Window::since_start(&frame),
            None => return,
        };
        let mut text = String::new();
        if self.lines.is_multiple_of(LINES_PER_HEADER) {
            text = row(|(title, ..)| (*title).to_owned()) + "\n";
        }
        self.lines += 1;
        let change = window.total();
        text += &row(|(.., cell)| cell(&window, &change));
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

fn row(cell: impl Fn(&Column) -> String) -> String {
    let cells = COLUMNS.iter().map(|column @ (_, width, _)| format!("{:>width$}", cell(column)));
    cells.collect::<Vec<_>>().join(" ")
}
