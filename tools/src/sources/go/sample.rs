//! One sample of a trace.

use sparktop_model::frame::State;

use super::line::SchedLine;

/// The scheduler at one moment.
pub(super) struct SchedSample {
    pub(super) header: SchedLine,
    pub(super) envelope: Envelope,
    /// Of each P, in a detailed sample.
    pub(super) states: Vec<State>,
    pub(super) goroutines: Option<u64>,
}

/// What is known of a line apart from its text.
#[derive(Clone, Debug, Default)]
pub(super) struct Envelope {
    pub(super) unix_ms: Option<u64>,
    pub(super) name: Option<String>,
    pub(super) pid: Option<u32>,
}
