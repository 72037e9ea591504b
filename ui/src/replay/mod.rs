//! Playing a recording back. Unlike a live source it can wait, and can go back.

mod indexer;
mod lines;
mod screen;

use std::sync::Arc;

pub use lines::print;
pub use screen::show;
use sparktop::Frame;
use sparktop_model::finding::Finding;
use sparktop_model::findings::RunFindings;
use sparktop_tools::sources::recording::Zone;

use crate::source::{Caption, Update};

/// How a replay ended.
pub struct Played {
    /// The last frame that was shown.
    pub frame: Arc<Frame>,
    /// What was left out of the recording.
    pub notes: Vec<String>,
    /// The findings of that frame's source, up to it.
    run: RunFindings,
    /// One of each kind that the sources before it had.
    pub of_earlier_runs: Vec<Finding>,
}

impl Played {
    fn new(first: Frame) -> Self {
        let mut run = RunFindings::starting_at(&first);
        run.log.follow(&first.findings);
        Self { frame: Arc::new(first), notes: Vec::new(), run, of_earlier_runs: Vec::new() }
    }

    fn advance(&mut self, frame: Frame) {
        if frame.source.id != self.frame.source.id {
            for finding in &self.summed_up().findings {
                if self.of_earlier_runs.iter().all(|it| it.kind != finding.kind) {
                    self.of_earlier_runs.push(finding.clone());
                }
            }
            self.run = RunFindings::starting_at(&frame);
        }
        self.run.log.follow(&frame.findings);
        self.frame = Arc::new(frame);
    }

    /// The last frame that was shown, with all findings up to it.
    pub fn summed_up(&self) -> Frame {
        let mut frame = Frame::clone(&self.frame);
        self.run.conclude(&mut frame);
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
