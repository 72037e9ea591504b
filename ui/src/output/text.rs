//! `--format text`: a line per interval, like `vmstat`.

use std::collections::HashSet;
use std::sync::Arc;

use sparktop::Frame;
use sparktop::tools::Counter::{self, *};
use sparktop::tools::units::{self, or_absent, percent, printable};
use sparktop::tools::{Change, Finding, Gauge, LatencyKind, Route, Shape, Window};

use super::Output;
use crate::console::Console;
use crate::source::Update;

const LINES_PER_HEADER: usize = 20;
const MOST_NOTES: usize = 100;

/// A title, a width, whether a source has it, and how to fill it. No cell holds a space, so that
/// `awk` can split lines.
type Column = (&'static str, usize, fn(&Shape) -> bool, fn(&Window, &Change) -> String);

macro_rules! rate {
    ($title:literal, $counters:expr) => {
        ($title, $title.len(), |it| it.total.counts(&$counters), |_, it| rate(it, &$counters))
    };
}

macro_rules! level {
    ($title:literal, $gauge:expr) => {
        ($title, $title.len(), |it| it.total.gauges($gauge), |it, _| level(it, $gauge))
    };
}

#[rustfmt::skip]
const SCHEDULER: &[Column] = &[
    ("time", 7, |_| true, |window, _| format!("{:.2}", window.frame().elapsed_ns as f64 / 1e9)),
    ("busy", 4, |it| it.total.counts(&[TimeBusy]), |_, change| {
        or_absent(change.time_shares().busy, percent)
    }),
    rate!("runs/s", [TasksRuns]),
    rate!("sparks/s", Counter::SPARK_CALLS),
    level!("ready", Gauge::TasksReady),
    level!("alive", Gauge::TasksAlive),
    rate!("steals/s", Change::STEALS),
    ("hit", 4, |it| it.total.counts(&[Route::POP_STEAL.attempt]), |_, change| {
        or_absent(change.hit_rate(&Change::THEFTS), percent)
    }),
    rate!("halts/s", [SleepHalts]),
    rate!("yields/s", [PreemptYield]),
    ("held", 4, |it| it.states && it.rows.counts(&[SleepHalts]), |window, _| {
        let rows = window.frame().processors.iter();
        rows.filter(|it| it.held_by_task_ns().is_some()).count().to_string()
    }),
    ("wait-p99", 8, |it| it.times(LatencyKind::ReadyWait), |window, _| {
        p99(window, LatencyKind::ReadyWait)
    }),
];

/// These take the places of those above that a source lacks.
#[rustfmt::skip]
const SPARE: &[Column] = &[
    ("gc", 4, |it| it.total.counts(&[TimeGc]), |_, it| or_absent(it.time_shares().gc, percent)),
    ("run-p99", 7, |it| it.times(LatencyKind::Run), |window, _| p99(window, LatencyKind::Run)),
    level!("global", Gauge::QueueGlobal),
    level!("blocking", Gauge::BlockingThreads),
    level!("idle-procs", Gauge::ProcessorsIdle),
    level!("threads", Gauge::ThreadsAlive),
    level!("runnable", Gauge::ThreadsRunnable),
    level!("spinning", Gauge::ThreadsSpinning),
    level!("idle-threads", Gauge::ThreadsIdle),
    ("throttled", 9, |it| it.quota, |window, _| or_absent(window.throttled_share(), percent)),
    ("waiting", 7, |it| it.total.counts(&[OsWait]), |_, it| or_absent(it.cores(OsWait), percent)),
    rate!("switches/s", Counter::SWITCHES),
    rate!("forced/s", [OsSwitchesForced]),
    rate!("migrations/s", [OsMigrations]),
    rate!("converted/s", [SparksConverted]),
    rate!("fizzled/s", [SparksFizzled]),
];

#[rustfmt::skip]
const PROCESS: &[Column] = &[
    ("cpu", 5, |it| it.process, |window, _| or_absent(window.cpu_share(), percent)),
    ("rss", 7, |it| it.process, |window, _| {
        or_absent(window.frame().process.as_ref().and_then(|it| it.rss_bytes), units::bytes)
    }),
];

fn columns(shape: &Shape) -> Vec<&'static Column> {
    let is_there = |(_, _, has, _): &&Column| has(shape);
    if SCHEDULER.iter().all(|it| is_there(&it)) {
        return SCHEDULER.iter().chain(PROCESS).collect();
    }
    let first = SCHEDULER.iter().chain(SPARE).filter(is_there).take(SCHEDULER.len());
    first.chain(PROCESS.iter().filter(is_there)).collect()
}

fn p99(window: &Window, kind: LatencyKind) -> String {
    or_absent(window.latency(kind).and_then(|it| it.percentiles()), |it| units::time(it.p99))
}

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
    shape: Shape,
    /// The last one that was printed.
    header: String,
    /// Those that were told, without their numbers: a note that counts something is told once.
    notes: HashSet<String>,
    /// The findings that were told, as long as they last.
    findings: Vec<Finding>,
}

impl<'a> Text<'a> {
    pub fn new(console: &'a Console) -> Self {
        let (shape, header, notes) = Default::default();
        Self { console, previous: None, lines: 0, shape, header, notes, findings: Vec::new() }
    }

    fn tell_notes(&mut self, frame: &Frame) {
        for note in &frame.notes {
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
            self.console.report(format!(
                "! {}: {}",
                finding.kind.word(),
                printable(&finding.message)
            ));
        }
    }
}

impl Output for Text<'_> {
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
        let columns = columns(&self.shape);
        let header = row(&columns, |(title, ..)| (*title).to_owned());
        let mut text = String::new();
        if self.lines.is_multiple_of(LINES_PER_HEADER) || header != self.header {
            text = format!("{header}\n");
            self.header = header;
        }
        self.lines += 1;
        let change = window.total();
        text += &row(&columns, |(.., cell)| cell(&window, &change));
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

fn row(columns: &[&Column], cell: impl Fn(&Column) -> String) -> String {
    let cells = columns.iter().map(|column @ (_, width, ..)| format!("{:>width$}", cell(column)));
    cells.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use sparktop::tools::parse_frame;

    use super::*;

    #[test]
    fn columns_follow_what_the_source_has() {
        let titles = |json: &str| {
            let mut shape = Shape::default();
            shape.learn(&parse_frame(json.as_bytes()).unwrap());
            Vec::from_iter(columns(&shape).iter().map(|(title, ..)| *title)).join(" ")
        };
        let cluster = include_str!("../../tests/fixtures/recording-v1.jsonl");
        assert_eq!(
            titles(cluster.lines().next().unwrap()),
            "time busy runs/s sparks/s ready alive steals/s hit halts/s yields/s held wait-p99 cpu rss"
        );
        let queues = r#"{"version":1,"source":{},"elapsed_ns":1,"gauges":{"tasks.ready":0,"queue.global":0}}"#;
        assert_eq!(titles(queues), "time ready global");
    }
}
