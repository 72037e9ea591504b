//! A run's running totals at one moment, and the stretch between two such moments.

use std::sync::Arc;

use sparktop_model::catalogue::{Gauge, Metric};
use sparktop_model::frame::FrameData;
use sparktop_model::sparks::{Sizes, SparkProfile};
use sparktop_model::window::{Change, Window};

/// Its size does not depend on the number of processors or sites.
#[derive(Clone, Debug)]
pub(super) struct Checkpoint {
    /// Without its rows and sites.
    frame: FrameData,
    /// The number of processors, summed over time.
    processor_ns: f64,
    levels: [Level; Gauge::ALL.len()],
    spark_sizes: Sizes,
}

/// A gauge summed over time, so that its mean does not depend on the interval.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    area: f64,
    known_ns: u64,
}

impl Checkpoint {
    /// The time since `before` is put down to this frame's levels.
    pub(super) fn new(frame: &FrameData, before: Option<&Self>) -> Self {
        let step_ns = frame.elapsed_ns - before.map_or(0, Self::elapsed_ns);
        // Shutdown empties the queues, which says nothing of the time before it.
        let gauges = &before.filter(|_| frame.last).map_or(frame, |it| &it.frame).gauges;
        let mut levels = before.map_or([Level::default(); _], |it| it.levels);
        for (gauge, value) in gauges.iter() {
            let level = &mut levels[gauge.index()];
            level.area += value as f64 * step_ns as f64;
            level.known_ns += step_ns;
        }
        let processors = if frame.rows_are_threads() { 0 } else { frame.processors.len() };
        let depths = frame.sparks.iter().flat_map(|it| &it.depths);
        Self {
            frame: FrameData {
                elapsed_ns: frame.elapsed_ns,
                total: frame.total.clone(),
                gauges: frame.gauges.clone(),
                // A process may be gone by the time that its last frame is read.
                process: frame.process.clone().or_else(|| before?.frame.process.clone()),
                latency: frame.latency.clone(),
                sparks: frame
                    .sparks
                    .as_ref()
                    .map(|it| SparkProfile { making_ns: it.making_ns, ..SparkProfile::default() }),
                ..FrameData::empty(Arc::clone(&frame.source))
            },
            processor_ns: before.map_or(0.0, |it| it.processor_ns)
                + processors as f64 * step_ns as f64,
            levels,
            spark_sizes: Sizes::sum(&Vec::from_iter(depths.map(|it| it.sizes.clone()))),
        }
    }

    pub(super) fn elapsed_ns(&self) -> u64 {
        self.frame.elapsed_ns
    }
}

/// A whole run, or one part of it.
pub(super) struct RunPart<'a> {
    /// `None` is the source's start.
    from: Option<&'a Checkpoint>,
    to: &'a Checkpoint,
    pub(super) window: Window<'a>,
    pub(super) change: Change,
}

impl<'a> RunPart<'a> {
    pub(super) fn new(from: Option<&'a Checkpoint>, to: &'a Checkpoint) -> Self {
        let window = match from {
            Some(from) => Window::between(&from.frame, &to.frame),
            None => Window::since_start(&to.frame),
        };
        Self { from, to, window, change: window.total() }
    }

    fn rise(&self, of: impl Fn(&Checkpoint) -> f64) -> f64 {
        of(self.to) - self.from.map_or(0.0, &of)
    }

    /// Their mean number, unless the rows are threads.
    pub(super) fn processors(&self) -> Option<f64> {
        ratio(self.rise(|it| it.processor_ns), self.window.elapsed_ns()? as f64)
            .filter(|&count| count > 0.0)
    }

    pub(super) fn cpu_ns(&self) -> Option<u64> {
        let read = |mark: &Checkpoint| mark.frame.process.as_ref()?.cpu_ns;
        read(self.to)?.checked_sub(self.from.map_or(Some(0), read)?)
    }

    pub(super) fn mean_level(&self, gauge: Gauge) -> Option<f64> {
        let level = |mark: &Checkpoint| mark.levels[gauge.index()];
        ratio(self.rise(|it| level(it).area), self.rise(|it| level(it).known_ns as f64))
    }

    pub(super) fn mean_spark_ns(&self) -> Option<f64> {
        let sparks = self.rise(|it| it.spark_sizes.sparks() as f64);
        ratio(self.rise(|it| it.spark_sizes.total_ns as f64), sparks)
    }
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0 && part >= 0.0).then(|| part / whole)
}
