//! Prometheus's text format, version 0.0.4.
//!
//! prometheus-client writes only OpenMetrics, whose counters `promtool check metrics` misreads.

use std::fmt::{self, Display, Formatter, Write};
use std::sync::Arc;

use super::buckets::{BOUNDS_NS, Buckets};

pub(in crate::daemon) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MetricType {
    Counter,
    Gauge,
    Histogram,
}

pub(super) enum Value {
    Whole(u64),
    Real(f64),
    /// Shown in seconds.
    Nanoseconds(u64),
    Histogram(Box<Buckets>),
}

/// Pairs of name and value, already escaped. All the series of a source share one.
#[derive(Clone, Default)]
pub(super) struct MetricLabels(Arc<str>);

impl MetricLabels {
    pub(super) fn with(&self, name: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!("{}{comma}{name}=\"{value}\"", self.0).into())
    }
}

struct Family {
    name: String,
    kind: MetricType,
    help: String,
    series: Vec<(MetricLabels, Value)>,
}

/// The answer to one scrape.
#[derive(Default)]
pub(in crate::daemon) struct Exposition(Vec<Family>);

impl Exposition {
    /// `name` gets the prefix, and a counter's suffix. A family without series is left out.
    pub(super) fn add(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (MetricLabels, Value)>,
    ) {
        let series = Vec::from_iter(series);
        if !series.is_empty() {
            let suffix = if kind == MetricType::Counter { "_total" } else { "" };
            let help = help.replace('\\', r"\\").replace('\n', r"\n");
            self.0.push(Family { name: format!("sparktop_{name}{suffix}"), kind, help, series });
        }
    }
}

impl Display for Exposition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for Family { name, kind, help, series } in &self.0 {
            let kind = match kind {
                MetricType::Counter => "counter",
                MetricType::Gauge => "gauge",
                MetricType::Histogram => "histogram",
            };
            writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            for (labels, value) in series {
                match value {
                    Value::Whole(number) => line(f, [name, ""], labels, number)?,
                    Value::Real(number) => line(f, [name, ""], labels, number)?,
                    Value::Nanoseconds(ns) => line(f, [name, ""], labels, &seconds(*ns))?,
                    Value::Histogram(buckets) => histogram(f, name, labels, buckets)?,
                }
            }
        }
        Ok(())
    }
}

fn histogram(
    f: &mut Formatter<'_>,
    name: &str,
    labels: &MetricLabels,
    of: &Buckets,
) -> fmt::Result {
    let comma = if labels.0.is_empty() { "" } else { "," };
    let bounds = BOUNDS_NS.map(seconds);
    let bounded = bounds.iter().map(|bound| bound as &dyn Display).zip(of.at_most);
    for (bound, count) in bounded.chain([(&"+Inf" as &dyn Display, of.count)]) {
        writeln!(f, "{name}_bucket{{{}{comma}le=\"{bound}\"}} {count}", labels.0)?;
    }
    line(f, [name, "_sum"], labels, &(of.sum_ns / 1e9))?;
    line(f, [name, "_count"], labels, &of.count)
}

fn line(
    f: &mut Formatter<'_>,
    name: [&str; 2],
    labels: &MetricLabels,
    of: &dyn Display,
) -> fmt::Result {
    name.iter().try_for_each(|part| f.write_str(part))?;
    if !labels.0.is_empty() {
        write!(f, "{{{}}}", labels.0)?;
    }
    write!(f, " {of}")?;
    f.write_char('\n')
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}
