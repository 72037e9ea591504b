//! A saved capture, as one of the logs that text may be.

use sparktop_model::frame::{Frame, Source};
use sparktop_model::limits::Limit;

use super::capture::Capture;
use super::envelope::{LoggedLine, unwrap};
use super::line::{LONGEST, MARKER};
use super::sample::Envelope;
use crate::sources::text_log::TextLog;

/// A capture as it was saved, with or without a collector's additions.
#[derive(Default)]
pub(crate) struct Schedtrace {
    capture: Capture,
    /// The pieces so far of a line that the collector has split.
    begun: String,
}

impl TextLog for Schedtrace {
    fn name(&self) -> &'static str {
        "Go's trace"
    }

    fn take(&mut self, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        let take = |is_ours: bool, LoggedLine { envelope, text, is_piece, is_stdout }| {
            if is_stdout && !self.begun.is_empty() {
                return is_ours;
            }
            self.begun.push_str(&text);
            if is_piece && self.begun.len() < LONGEST {
                return is_ours | self.begun.contains(MARKER);
            }
            is_ours | self.capture.take(std::mem::take(&mut self.begun).trim_end(), envelope)
        };
        unwrap(&line).into_iter().fold(false, take)
    }

    fn finish(&mut self) {
        let begun = std::mem::take(&mut self.begun);
        self.capture.take(&begun, Envelope::default());
        self.capture.finish();
    }

    fn next_frame(&mut self) -> Option<Frame> {
        self.capture.next_frame()
    }

    fn notes(&self) -> Vec<String> {
        let dropped = [
            (self.capture.torn, "torn by other output or cut off".to_owned()),
            (self.capture.oversized, format!("past the limit of {}", Limit::Processors)),
        ];
        let note = |(count, why)| {
            format!("dropped {count} sample{} {why}", if count == 1 { "" } else { "s" })
        };
        dropped.into_iter().filter(|it| it.0 > 0).map(note).collect()
    }

    fn why_empty(&self) -> Option<String> {
        if self.capture.oversized > 0 {
            return Some(format!("its Go trace is past the limit of {}", Limit::Processors));
        }
        let torn = "every sample of its Go trace is torn by other output, or cut off";
        self.capture.is_trace.then(|| torn.to_owned())
    }

    fn has_left_behind(&self, source: &Source) -> bool {
        self.capture.has_left_behind(source)
    }
}
