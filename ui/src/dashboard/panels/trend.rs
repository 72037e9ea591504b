//! One figure, and its graph over time. The graph is always of intervals, also in total mode.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use sparktop::tools::units::{self, ABSENT};
use sparktop::tools::{Change, Counter, Digest, Gauge, Load, Metric, Unit};

use crate::dashboard::scene::{Figure, Scene, Series, Work};
use crate::dashboard::widgets::{Canvas, graph};
use crate::look::palette::{FLOW, Gradient, LOAD, MUTED};

const SHORTEST_WITH_MIDDLE_LABEL: u16 = 7;

pub struct Trend {
    pub title: String,
    pub figure: Figure,
    pub series: Series,
    pub gradient: Gradient,
    /// `None` for a share, whose scale always ends at 100%.
    unit: Option<Unit>,
}

impl Trend {
    pub fn counter(scene: &Scene, noun: &str, counters: &[Counter], gradient: Gradient) -> Self {
        Self {
            title: scene.title(noun),
            figure: scene.figure(&scene.total, counters),
            series: scene.series(|digest| digest.total.rate(counters)),
            gradient,
            unit: counters.first().map(|counter| counter.unit()),
        }
    }

    pub fn gauge(scene: &Scene, noun: &str, gauge: Gauge, gradient: Gradient) -> Self {
        Self {
            title: noun.to_owned(),
            figure: Figure::amount(scene.frame.gauges.get(gauge), gauge.unit()),
            series: scene.series(|digest| Some(digest.gauges.get(gauge)? as f64)),
            gradient,
            unit: Some(gauge.unit()),
        }
    }

    pub fn time_share(scene: &Scene, noun: &str, counter: Counter, gradient: Gradient) -> Self {
        Self {
            title: noun.to_owned(),
            figure: Figure::percent(scene.total.share_of_time(counter)),
            series: scene.series(|digest| digest.total.share_of_time(counter)),
            gradient,
            unit: None,
        }
    }

    /// The share of busy time that goes to making sparks. The `~` marks it as an estimate.
    pub fn making(scene: &Scene) -> Self {
        let mut figure = Figure::percent(scene.window.making_share());
        if figure.text.starts_with(|first: char| first.is_ascii_digit()) {
            figure.text.insert(0, '~');
        }
        let series = scene.series(|digest| digest.making_share);
        Self { title: "making sparks".to_owned(), figure, series, gradient: FLOW, unit: None }
    }

    pub fn busy(scene: &Scene) -> Self {
        Self::time_share(scene, "busy", Counter::TimeBusy, LOAD)
    }

    pub fn processor_busy(scene: &Scene, id: u32, change: &Change) -> Self {
        let series = scene.series(|digest| Some(load_of(digest, id)?.busy?.into()));
        let figure = Figure::percent(change.time_shares().busy);
        Self { title: format!("#{id} busy"), figure, series, gradient: LOAD, unit: None }
    }

    /// Its polls, or its sparks if there are no polls.
    pub fn processor_work(scene: &Scene, id: u32, change: &Change) -> Self {
        let of_sparks = scene.work == Work::Sparks;
        let (noun, counters): (_, &[Counter]) = if of_sparks {
            ("sparks", &Counter::SPARK_CALLS)
        } else {
            ("runs", &[Counter::TasksRuns])
        };
        let rate = |load: &Load| if of_sparks { load.sparks } else { load.runs };
        Self {
            title: scene.title(&format!("#{id} {noun}")),
            figure: scene.figure(change, counters),
            series: scene.series(|digest| Some(rate(load_of(digest, id)?)?.into())),
            gradient: FLOW,
            unit: Some(Unit::Count),
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, scene: &Scene) {
        let inner = self.draw_frame(canvas, area, scene);
        self.draw_plot(canvas, inner);
    }

    pub fn draw_frame(&self, canvas: &mut Canvas, area: Rect, scene: &Scene) -> Rect {
        let figure = self.figure.text.as_str().fg(self.gradient.at(0.5)).bold();
        let inner = canvas.panel(area, vec![self.title.as_str().bold(), " ".into(), figure]);
        draw_span(canvas, area, scene);
        inner
    }

    pub fn draw_plot(&self, canvas: &mut Canvas, area: Rect) {
        if self.series.iter().all(Option::is_none) {
            return canvas.centre(area, ABSENT.fg(MUTED));
        }
        let top = self.unit.map_or(1.0, |_| graph::round_up(graph::peak(&self.series)));
        let label = |height: f64| match self.unit {
            Some(_) if height == 0.0 => "0".to_owned(),
            Some(unit) => graph::round_label(&units::amount((height * top) as u64, unit)),
            None => units::percent(height),
        };
        let middle = (area.height >= SHORTEST_WITH_MIDDLE_LABEL).then_some(0.5);
        let labels = middle.into_iter().chain([0.0, 1.0]).map(|height| (height, label(height)));
        let plot = graph::axis(canvas, area, labels);
        graph::area(canvas, plot, &self.series, top, self.gradient);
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

fn load_of(digest: &Digest, id: u32) -> Option<&Load> {
    // Ids are nearly always positions, which saves a search.
    digest.loads.get(id as usize).into_iter().chain(&digest.loads).find(|load| load.id == id)
}
