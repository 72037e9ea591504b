//! The findings of frames that were saved.

use std::ops::RangeInclusive;

use super::log::FindingLog;
use super::tracker::Tracker;
use crate::frame::FrameData;

/// Gives one source's saved frames their findings: those of the live run if a tool judged it, and
/// else worked out anew. A span of time has those that reach into it, wherever they were noticed.
#[derive(Default)]
pub struct Recall {
    tracker: Tracker,
    log: FindingLog,
    reached_ns: u64,
}

impl Recall {
    /// Takes the next frame, inside `span` or not, and leaves it the findings that concern `span`.
    pub fn follow(&mut self, frame: &mut FrameData, span: &RangeInclusive<u64>) {
        if frame.judged {
            // The daemon moves a source's start when the clock is set.
            frame.findings.iter_mut().for_each(|it| it.date(&frame.source));
        } else {
            self.tracker.annotate(frame);
        }
        frame.findings.retain(|it| it.until_ns >= *span.start() && it.from_ns <= *span.end());
        if frame.last && (*span.start() > 0 || *span.end() < frame.elapsed_ns) {
            // What only the whole run shows need not be true of a part.
            frame.findings.retain(|it| it.active || it.until_ns < frame.elapsed_ns);
        }
        if frame.elapsed_ns >= self.reached_ns {
            self.reached_ns = frame.elapsed_ns;
            self.log.follow(&frame.findings);
        }
    }

    /// All that concern the span so far.
    pub fn log(&self) -> &FindingLog {
        &self.log
    }
}
