//! Every counter and gauge of the catalogue, those of the source first, and a graph of the selected one.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop_model::catalogue::{Counter, Gauge, Metric, Unit};
use sparktop_model::window::Change;

use crate::dashboard::panels::trend::Trend;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table, text};
use crate::look::palette::{FLOW, MUTED};

const SHORTEST_WITH_GRAPH: u16 = 14;

#[derive(Clone, Copy)]
enum MetricRow {
    Counter(Counter),
    Gauge(Gauge),
}

impl MetricRow {
    fn name(self) -> &'static str {
        match self {
            Self::Counter(counter) => counter.name(),
            Self::Gauge(gauge) => gauge.name(),
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Counter(counter) => counter.meaning(),
            Self::Gauge(gauge) => gauge.meaning(),
        }
    }

    fn is_present(self, scene: &Scene) -> bool {
        match self {
            Self::Counter(counter) => scene.shape.total.counts(&[counter]),
            Self::Gauge(gauge) => scene.shape.total.gauges(gauge),
        }
    }

    fn total(self, scene: &Scene) -> Figure {
        match self {
            Self::Counter(counter) => {
                Figure::amount(scene.frame.total.get(counter), counter.unit())
            }
            Self::Gauge(gauge) => Figure::amount(scene.frame.gauges.get(gauge), gauge.unit()),
        }
    }

    fn rate(self, interval: &Change) -> Figure {
        match self {
            Self::Counter(counter) => Figure::rate(interval.rate(&[counter]), counter.unit()),
            Self::Gauge(_) => {
                Figure { text: "gauge".to_owned(), ..Figure::rate(None, Unit::Count) }
            }
        }
    }

    fn trend(self, scene: &Scene) -> Trend {
        match self {
            Self::Counter(counter) => Trend::counter(scene, self.name(), &[counter], FLOW),
            Self::Gauge(gauge) => Trend::gauge(scene, self.name(), gauge, FLOW),
        }
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let graph = if area.height >= SHORTEST_WITH_GRAPH { (area.height / 4).max(6) } else { 0 };
    let [table, graph] = Layout::vertical([Fill(1), Length(graph)]).areas(area);
    let interval = scene.interval().total();
    let counters = Counter::ALL.iter().copied().map(MetricRow::Counter);
    let mut rows: Vec<MetricRow> =
        counters.chain(Gauge::ALL.iter().copied().map(MetricRow::Gauge)).collect();
    rows.sort_by_key(|row| !row.is_present(scene));
    let longest_name = rows.iter().map(|row| row.name().len()).max().unwrap_or(0) as u16;
    let columns = vec![
        Column::text("name", longest_name, |row: &MetricRow| {
            Cell::text(row.name(), if row.is_present(scene) { Color::Reset } else { MUTED })
        }),
        Column::number("total", |row: &MetricRow| row.total(scene)).at_least(7),
        Column::number("per s", |row: &MetricRow| row.rate(&interval)).at_least(7),
        Column::picture("history", 10, |row: &MetricRow| Cell::Spark(row.trend(scene).series))
            .growing(1)
            .ranked(1),
        Column::text("meaning", 20, |row: &MetricRow| Cell::text(row.meaning(), MUTED))
            .growing(3)
            .ranked(2),
    ];
    let Some(selected) = Table { title: "counters", columns, rows }.draw(canvas, table, list)
    else {
        return;
    };

    // The table cuts the meaning short on a narrow screen, so here it is whole.
    let trend = selected.trend(scene);
    let inner = trend.draw_frame(canvas, graph, scene);
    let meaning = text::wrap(selected.meaning(), inner.width);
    let [words, plot] = Layout::vertical([Length(meaning.len() as u16), Fill(1)]).areas(inner);
    canvas.lines(words, meaning.into_iter().map(|line| line.fg(MUTED)));
    trend.draw_plot(canvas, plot);
}
