//! The parts of the Timeline tab.

pub mod axis;
pub mod cursor;
pub mod lanes;
pub mod stack;

use sparktop::tools::timeline::{Activity, Chart, Timeline};

/// What all the parts draw from.
pub struct Sheet<'a> {
    pub chart: &'a dyn Chart,
    /// `None` if the chart is from frames.
    pub events: Option<&'a Timeline>,
    /// Where each column begins, and where the last one ends.
    pub edges: Vec<u64>,
}

impl Sheet<'_> {
    /// `None` for what the source cannot tell.
    pub fn word(&self, activity: Activity) -> Option<&'static str> {
        Some(match (activity, self.events.map(Timeline::is_native)) {
            (Activity::Running, None) => "busy",
            (Activity::Halted, None) => "not busy",
            (_, None) | (Activity::Gc, Some(true)) | (Activity::Searching, Some(false)) => {
                return None;
            }
            (Activity::Running, _) => "running",
            (Activity::Spark, _) => "spark",
            (Activity::Gc, _) => "GC",
            (Activity::Searching, _) => "searching",
            (Activity::Halted, Some(true)) => "halted",
            (Activity::Halted, _) => "idle",
        })
    }
}
