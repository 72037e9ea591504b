//! Graphs over time, with the findings marked.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, html};
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::finding::Finding;
use sparktop_model::frame::FrameData;
use sparktop_model::units::{bytes, count, percent, rate, time};

/// A longer run keeps fewer of its frames. They are cumulative, so a rate between two is still true.
const MOST_POINTS: usize = 480;
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
const SECOND_NS: f64 = 1e9;

struct Graph {
    title: &'static str,
    read: fn(&FrameData) -> Option<u64>,
    /// For a running total, the time that its rate is per. A level has none.
    per_ns: Option<f64>,
    show: fn(f64) -> String,
    /// The scale reaches at least this.
    least_top: f64,
}

const fn cores(title: &'static str, read: fn(&FrameData) -> Option<u64>) -> Graph {
    Graph { title, read, per_ns: Some(1.0), show: percent, least_top: 1.0 }
}

const fn level(title: &'static str, read: fn(&FrameData) -> Option<u64>) -> Graph {
    Graph { title, read, per_ns: None, show: |it| count(it as u64), least_top: 1.0 }
}

const fn events(title: &'static str, read: fn(&FrameData) -> Option<u64>) -> Graph {
    Graph { title, read, per_ns: Some(SECOND_NS), show: rate, least_top: 1.0 }
}

const GRAPHS: [Graph; 10] = [
    cores("CPU", |it| {
        it.process.as_ref().and_then(|it| it.cpu_ns).or(it.total.get(Counter::OsCpu))
    }),
    Graph { show: |it| bytes(it as u64), ..level("Memory", |it| it.process.as_ref()?.rss_bytes) },
    cores("Busy workers", |it| it.total.get(Counter::TimeBusy)),
    cores("Waiting for a CPU", |it| it.total.get(Counter::OsWait)),
    cores("Throttled", |it| it.process.as_ref()?.throttled_ns),
    cores("Collecting garbage", |it| it.total.get(Counter::TimeGc)),
    level("Tasks", |it| it.gauges.get(Gauge::TasksAlive)),
    level("Ready tasks", |it| it.gauges.get(Gauge::TasksReady)),
    events("Polls a second", |it| it.total.get(Counter::TasksRuns)),
    events("Sparks a second", |it| it.total.sum(Counter::SPARK_CALLS).filter(|&it| it > 0)),
];

/// The source's time, and a reading for each graph.
type Point = (u64, [Option<u64>; GRAPHS.len()]);

#[derive(Default)]
pub(super) struct Series {
    points: Vec<Point>,
    /// The least time between two points, but for the last.
    spacing_ns: u64,
}

impl Series {
    pub(super) fn add(&mut self, frame: &FrameData) {
        if let [.., (before_ns, _), (last_ns, _)] = self.points[..]
            && last_ns - before_ns < self.spacing_ns.max(100_000_000)
        {
            self.points.pop();
        }
        self.points.pop_if(|it| it.0 == frame.elapsed_ns);
        if self.points.len() == MOST_POINTS {
            self.spacing_ns =
                (self.span_ns().end - self.span_ns().start) / (MOST_POINTS as u64 / 2);
            self.points = self.points.iter().step_by(2).copied().collect();
        }
        self.points.push((frame.elapsed_ns, GRAPHS.each_ref().map(|it| (it.read)(frame))));
    }

    pub(super) fn span_ns(&self) -> Range<u64> {
        self.points.first().map_or(0, |it| it.0)..self.points.last().map_or(0, |it| it.0)
    }

    /// The stretches for which a graph has a value.
    fn steps(&self, graph: usize) -> Vec<(Range<u64>, f64)> {
        let step = |pair: &[Point]| {
            let ((from_ns, was), (until_ns, now)) = (pair[0], pair[1]);
            let value = match GRAPHS[graph].per_ns {
                Some(per_ns) => {
                    now[graph]?.checked_sub(was[graph]?)? as f64 / (until_ns - from_ns) as f64
                        * per_ns
                }
                None => now[graph]? as f64,
            };
            Some((from_ns..until_ns, value))
        };
        self.points.windows(2).filter_map(step).collect()
    }
}

pub(super) fn section(series: &Series, findings: &[Finding]) -> Markup {
    let figures = Vec::from_iter((0..GRAPHS.len()).filter_map(|graph| {
        figure(&GRAPHS[graph], &series.steps(graph), series.span_ns(), findings)
    }));
    html! {
        @if !figures.is_empty() {
            section {
                h2 { "Over time" }
                p.muted { "100% is one core." @if !findings.is_empty() { " The red bands are the findings." } }
                div.graphs { @for figure in figures { (figure) } }
            }
        }
    }
}

/// `None` if there is nothing to draw, as with a time that has been zero throughout.
fn figure(
    graph: &Graph,
    steps: &[(Range<u64>, f64)],
    span: Range<u64>,
    findings: &[Finding],
) -> Option<Markup> {
    let peak = steps
        .iter()
        .map(|it| it.1)
        .reduce(f64::max)
        .filter(|&it| it > 0.0 || graph.title == GRAPHS[0].title)?;
    let top = peak.max(graph.least_top) * 1.05;
    let x = |ns: u64| {
        (ns.clamp(span.start, span.end) - span.start) as f64 / (span.end - span.start) as f64
            * WIDTH
    };
    let mut area = String::new();
    for unbroken in steps.chunk_by(|one, next| one.0.end == next.0.start) {
        let _ = write!(area, "M{:.0} {HEIGHT}", x(unbroken[0].0.start));
        for (stretch, value) in unbroken {
            let _ = write!(area, "V{:.1}H{:.0}", HEIGHT * (1.0 - value / top), x(stretch.end));
        }
        let _ = write!(area, "V{HEIGHT}Z");
    }
    // One path for all, so that bands that overlap are no darker.
    let bands = String::from_iter(findings.iter().map(|it| {
        let from = x(it.from_ns).min(WIDTH - 4.0);
        format!("M{from:.0} 0H{:.0}V{HEIGHT}H{from:.0}Z", x(it.until_ns).max(from + 4.0))
    }));
    let peak = (graph.show)(peak);
    Some(html! {
        figure {
            figcaption { strong { (graph.title) } span.muted { "peak " (peak) } }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label={ (graph.title) ", with a peak of " (peak) } {
                path.bands d=(bands) {}
                path.area d=(area) {}
            }
            div.axis.muted { span { "0s" } span { (time((span.end - span.start) / 2)) } span { (time(span.end - span.start)) } }
        }
    })
}
