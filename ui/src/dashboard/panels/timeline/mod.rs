//! The parts of the Timeline tab.

pub mod axis;
pub mod cursor;
pub mod lanes;
pub mod stack;

use sparktop_tools::timeline::{Chart, LaneState, Timeline};

/// What all the parts draw from.
pub struct TimelineScene<'a> {
    pub chart: &'a dyn Chart,
    /// `None` if the chart is from frames.
    pub events: Option<&'a Timeline>,
    /// Where each column begins, and where the last one ends.
    pub edges: Vec<u64>,
}

impl TimelineScene<'_> {
    /// `None` for what the source cannot tell.
    pub fn word(&self, activity: LaneState) -> Option<&'static str> {
        Some(match (activity, self.events.map(Timeline::is_native)) {
            (LaneState::Running, None) => "busy",
            (LaneState::Halted, None) => "not busy",
            (_, None) | (LaneState::Gc, Some(true)) | (LaneState::Searching, Some(false)) => {
                return None;
            }
            (LaneState::Running, _) => "running",
            (LaneState::Spark, _) => "spark",
            (LaneState::Gc, _) => "GC",
            (LaneState::Searching, _) => "searching",
            (LaneState::Halted, Some(true)) => "halted",
            (LaneState::Halted, _) => "idle",
        })
    }
}
