//! One figure, and its graph over time. The graph is always of intervals, also in total mode.

use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::catalogue::{Counter, Gauge, Metric, Unit};
use sparktop_model::units;
use sparktop_model::units::ABSENT;
use sparktop_model::window::Change;

use crate::dashboard::scene::{Figure, Scene, Series};
use crate::dashboard::widgets::{Canvas, FINDING_MARK, graph};
use crate::look::palette::{DELAY, FLOW, Gradient, LOAD, MUTED, RED};

const SHORTEST_WITH_MIDDLE_LABEL: u16 = 7;
const SHORTEST_IN_GRID: u16 = 6;
const NARROWEST_IN_GRID: u16 = 26;

pub struct Trend {
    pub title: String,
    pub figure: Figure,
    pub series: Series,
    pub gradient: Gradient,
    pub(super) scale: AxisScale,
    /// Whether the source has it at all.
    pub(super) is_present: bool,
}

#[derive(Clone, Copy)]
pub(super) enum AxisScale {
    /// It always ends at 100%.
    Share,
    /// 100% is one core, and it ends there or above.
    Cores,
    Amount(Unit),
}

impl Trend {
    /// Those that the source has.
    pub fn present(trends: impl IntoIterator<Item = Self>) -> Vec<Self> {
        trends.into_iter().filter(|trend| trend.is_present).collect()
    }

    pub fn counter(scene: &Scene, noun: &str, counters: &[Counter], gradient: Gradient) -> Self {
        Self {
            title: scene.title(noun),
            figure: scene.figure(&scene.total, counters),
            series: scene.series(|digest| digest.total.rate(counters)),
            gradient,
            scale: AxisScale::Amount(
                counters.first().map_or(Unit::Count, |counter| counter.unit()),
            ),
            is_present: scene.shape.total.counts(counters),
        }
    }

    pub fn gauge(scene: &Scene, noun: &str, gauge: Gauge, gradient: Gradient) -> Self {
        Self {
            title: noun.to_owned(),
            figure: Figure::amount(scene.frame.gauges.get(gauge), gauge.unit()),
            series: scene.series(|digest| Some(digest.gauges.get(gauge)? as f64)),
            gradient,
            scale: AxisScale::Amount(gauge.unit()),
            is_present: scene.shape.total.gauges(gauge),
        }
    }

    pub fn time_share(scene: &Scene, noun: &str, counter: Counter, gradient: Gradient) -> Self {
        Self::of_time(scene, noun, counter, gradient, AxisScale::Share, Change::share_of_time)
    }

    pub fn cores(scene: &Scene, noun: &str, counter: Counter, gradient: Gradient) -> Self {
        Self::of_time(scene, noun, counter, gradient, AxisScale::Cores, Change::cores)
    }

    /// A counter of nanoseconds, as a percentage.
    fn of_time(
        scene: &Scene,
        noun: &str,
        counter: Counter,
        gradient: Gradient,
        scale: AxisScale,
        read: fn(&Change, Counter) -> Option<f64>,
    ) -> Self {
        Self {
            title: noun.to_owned(),
            figure: Figure::percent(read(&scene.total, counter)),
            series: scene.series(|digest| read(&digest.total, counter)),
            gradient,
            scale,
            is_present: scene.shape.total.counts(&[counter]),
        }
    }

    /// That of the whole process.
    pub fn cpu(scene: &Scene) -> Self {
        Self {
            title: "cpu".to_owned(),
            figure: Figure::percent(scene.window.cpu_share()),
            series: scene.series(|digest| digest.cpu_share),
            gradient: LOAD,
            scale: AxisScale::Cores,
            is_present: scene.shape.process,
        }
    }

    pub fn memory(scene: &Scene) -> Self {
        Self {
            title: "memory".to_owned(),
            figure: Figure::amount(
                scene.frame.process.as_ref().and_then(|it| it.rss_bytes),
                Unit::Bytes,
            ),
            series: scene.series(|digest| Some(digest.rss_bytes? as f64)),
            gradient: DELAY,
            scale: AxisScale::Amount(Unit::Bytes),
            is_present: scene.shape.process,
        }
    }

    pub fn throttled(scene: &Scene) -> Self {
        Self {
            title: "throttled".to_owned(),
            figure: Figure::percent(scene.window.throttled_share()),
            series: scene.series(|digest| digest.throttled_share),
            gradient: Gradient(&[RED]),
            scale: AxisScale::Cores,
            is_present: scene.shape.throttled,
        }
    }

    /// The share of busy time that goes to making sparks. The `~` marks it as an estimate.
    pub fn making(scene: &Scene) -> Self {
        let mut figure = Figure::percent(scene.window.making_share());
        if figure.text.starts_with(|first: char| first.is_ascii_digit()) {
            figure.text.insert(0, '~');
        }
        let series = scene.series(|digest| digest.making_share);
        let (title, is_present) = ("making sparks".to_owned(), scene.frame.sparks.is_some());
        Self { title, figure, series, gradient: FLOW, scale: AxisScale::Share, is_present }
    }

    pub fn busy(scene: &Scene) -> Self {
        Self::time_share(scene, "busy", Counter::TimeBusy, LOAD)
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, scene: &Scene) {
        let inner = self.draw_frame(canvas, area, scene);
        let plot = self.draw_plot(canvas, inner);
        draw_findings(canvas, Rect { y: area.bottom().saturating_sub(1), ..plot }, scene);
    }

    pub fn draw_frame(&self, canvas: &mut Canvas, area: Rect, scene: &Scene) -> Rect {
        let figure = self.figure.text.as_str().fg(self.gradient.at(0.5)).bold();
        let inner = canvas.panel(area, vec![self.title.as_str().bold(), " ".into(), figure]);
        draw_span(canvas, area, scene);
        inner
    }

    /// Gives the part that is the graph itself.
    pub fn draw_plot(&self, canvas: &mut Canvas, area: Rect) -> Rect {
        if self.series.iter().all(Option::is_none) {
            canvas.centre(area, ABSENT.fg(MUTED));
            return Rect::ZERO;
        }
        let peak = graph::peak(&self.series);
        let top = match self.scale {
            AxisScale::Share => 1.0,
            // A reading a hair over a whole core must not change the scale.
            AxisScale::Cores => graph::round_up((peak * 97.0).max(100.0)) / 100.0,
            AxisScale::Amount(Unit::Bytes) => {
                let unit = 1024_f64.powf(peak.max(1.0).log(1024.0).floor());
                graph::round_up(peak / unit) * unit
            }
            AxisScale::Amount(_) => graph::round_up(peak),
        };
        let label = |height: f64| match self.scale {
            AxisScale::Amount(_) if height == 0.0 => "0".to_owned(),
            AxisScale::Amount(unit) => graph::round_label(
                units::amount((height * top) as u64, unit).trim_end_matches("iB"),
            ),
            AxisScale::Share | AxisScale::Cores => units::percent(height * top),
        };
        let middle = (area.height >= SHORTEST_WITH_MIDDLE_LABEL).then_some(0.5);
        let labels = middle.into_iter().chain([0.0, 1.0]).map(|height| (height, label(height)));
        let plot = graph::axis(canvas, area, labels);
        graph::area(canvas, plot, &self.series, top, self.gradient);
        plot
    }
}

/// Marks where each finding began, on the border that is a graph's axis of time.
fn draw_findings(canvas: &mut Canvas, axis: Rect, scene: &Scene) {
    let points = scene.trend().count();
    let mut from_ns = scene.frame.elapsed_ns.saturating_sub(scene.series_span_ns());
    for (point, digest) in scene.trend().enumerate().filter(|_| !axis.is_empty()) {
        let span = from_ns..from_ns.saturating_add(digest.elapsed_ns);
        if scene.findings.iter().any(|it| span.contains(&it.from_ns)) {
            canvas.mark_border(
                axis.x + graph::column_of(point, points, axis.width),
                axis.y,
                FINDING_MARK,
                RED,
            );
        }
        from_ns = span.end;
    }
}

/// Says on a graph's border how much time it covers.
pub fn draw_span(canvas: &mut Canvas, panel: Rect, scene: &Scene) {
    let span = match scene.series_span_ns() {
        0 => return,
        ns @ ..1_000_000_000 => units::time(ns),
        ns => format!("{:.0}s", ns as f64 / 1e9),
    };
    canvas.footnote(panel, format!("last {span}").fg(MUTED));
}

/// As many as fit, in up to two rows of three, which they fill between them.
pub fn draw_grid(canvas: &mut Canvas, area: Rect, scene: &Scene, trends: &[Trend]) {
    let rows = usize::from((area.height / SHORTEST_IN_GRID).clamp(1, 2));
    let columns = usize::from((area.width / NARROWEST_IN_GRID).clamp(1, 3));
    let trends = &trends[..trends.len().min(rows * columns)];
    let rows = trends.rchunks(trends.len().div_ceil(rows).max(1)).rev();
    let places = Layout::vertical(vec![Fill(1); rows.len()]).split(area);
    for (row, &place) in rows.zip(places.iter()) {
        let places = Layout::horizontal(vec![Fill(1); row.len()]).split(place);
        row.iter().zip(places.iter()).for_each(|(trend, &place)| trend.draw(canvas, place, scene));
    }
}
