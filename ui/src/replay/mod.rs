//! Playing a recording back. Unlike a live source it can wait, and can go back.

mod indexer;
mod lines;
mod player;
mod screen;

use std::sync::Arc;

pub use lines::print;
pub use player::{Control, Playback, SPEEDS};
pub use screen::show;
use sparktop::Frame;
use sparktop::tools::recording::Zone;
use sparktop::tools::{Finding, FindingLog};

use crate::source::{Caption, Update};

/// How a replay ended.
pub struct Played {
    /// The last frame that was shown.
    pub frame: Arc<Frame>,
    /// What was left out of the recording.
    pub notes: Vec<String>,
    /// The findings of that frame's source, up to it.
    log: FindingLog,
    /// One of each kind that the sources before it had.
    pub of_earlier_runs: Vec<Finding>,
}

impl Played {
    fn new(first: Frame) -> Self {
        let (notes, mut log, of_earlier_runs) = (Vec::new(), FindingLog::default(), Vec::new());
        log.follow(&first.findings);
        Self { frame: Arc::new(first), notes, log, of_earlier_runs }
    }

    fn advance(&mut self, frame: Frame) {
        if frame.source.id != self.frame.source.id {
            for finding in std::mem::take(&mut self.log).findings() {
                if self.of_earlier_runs.iter().all(|it| it.kind != finding.kind) {
                    self.of_earlier_runs.push(finding.clone());
                }
            }
        }
        self.log.follow(&frame.findings);
        self.frame = Arc::new(frame);
    }

    /// The last frame that was shown, with all findings up to it.
    pub fn summed_up(&self) -> Frame {
        let mut frame = Frame::clone(&self.frame);
        frame.findings = self.log.findings().to_vec();
        frame
    }
}

/// With a zone, the caption gives the frame's time of day.
fn update(frame: &Arc<Frame>, zone: Option<&Zone>) -> Update {
    let caption = zone.and_then(|zone| {
        let since = zone.time(frame.source.started_unix_ms?);
        let text = format!("{}; totals are since {since}", zone.name());
        Some(Caption { title: zone.time(frame.unix_ms()?), step: None, text })
    });
    Update { frame: Arc::clone(frame), caption }
}
