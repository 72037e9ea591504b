//! The frames in text: our own JSON, or the trace of a Go program, among any other lines.

use std::io::BufRead;
use std::mem::take;

use super::input::Input;
use super::scanner::{Found, Scanner};
use super::{RecordingError, Skipped};
use crate::sources::go::Collected;
use crate::stats::frame::{Frame, Source};
use crate::stats::parse::{FrameError, Limit, parse_frame};

pub(super) struct Text {
    scanner: Scanner,
    /// The length of the last frame given, which the scanner has yet to pass.
    given: usize,
    /// From the first frame in JSON on this is a recording, and a trace in it is only a log.
    has_json: bool,
    go: Collected,
    has_traced: bool,
    skipped: Skipped,
}

impl Text {
    pub(super) fn new(input: Box<dyn BufRead + Send>) -> Self {
        let (given, has_json, go, has_traced, skipped) = Default::default();
        Self { scanner: Scanner::new(input), given, has_json, go, has_traced, skipped }
    }

    fn scan(&mut self) -> Option<Frame> {
        self.scanner.pass(take(&mut self.given));
        // Nearly every frame is a line, and then parsing it is the only look that it needs.
        if self.has_json
            && let Some(length) = self.scanner.next_line()
            && let Ok(frame) = parse_frame(self.scanner.ahead(length))
        {
            self.given = length;
            return Some(frame);
        }
        let (mut counted_line, mut passed) = (0, Vec::new());
        loop {
            if let Some(frame) = self.next_traced() {
                return Some(frame);
            }
            let found = self.scanner.look()?;
            let line = self.scanner.line;
            let refusal = match found {
                Found::Object(length) => match parse_frame(self.scanner.ahead(length)) {
                    Ok(frame) => {
                        (self.given, self.has_json) = (length, true);
                        return Some(frame);
                    }
                    Err(FrameError::NotAFrame(_))
                        if !resembles_frame(self.scanner.ahead(length)) =>
                    {
                        None
                    }
                    Err(why) => Some(why),
                },
                Found::Excessive(limit) => Some(FrameError::PastLimit(limit)),
                Found::Unfinished | Found::Other => None,
            };
            let has_end = self.scanner.pass_line(&mut passed);
            let is_trace = !self.has_json && self.go.take(&passed);
            if !is_trace && std::mem::replace(&mut counted_line, line) != line {
                self.count(line, refusal, &found);
            }
            // What begins with an endless line is no recording, and may have no end at all.
            if !(has_end || self.has_json || self.has_traced) {
                return None;
            }
        }
    }

    fn next_traced(&mut self) -> Option<Frame> {
        self.go.capture.next_frame().inspect(|_| self.has_traced = true)
    }

    fn count(&mut self, line: u64, refusal: Option<FrameError>, found: &Found) {
        match (refusal, found) {
            (Some(why), _) => self.skipped.frames.get_or_insert((0, line, why)).0 += 1,
            (None, Found::Unfinished) if self.skipped.cut_off.is_none() => {
                self.skipped.cut_off = Some(line);
            }
            (None, _) => self.skipped.lines.get_or_insert((0, line)).0 += 1,
        }
    }
}

impl Input for Text {
    fn next_frame(&mut self) -> Option<Frame> {
        self.scan().or_else(|| {
            if let Some(failure) = self.scanner.failure.take() {
                self.skipped.failure = Some((self.scanner.line, failure));
            }
            self.go.finish();
            self.next_traced()
        })
    }

    fn text_bytes(&self) -> usize {
        // A traced frame has only its name and its notes.
        if self.given == 0 { 1 << 10 } else { self.given }
    }

    fn notes(&self) -> Vec<String> {
        if !self.has_traced {
            return self.skipped.notes(["a frame", "frames"]);
        }
        let dropped = [
            (self.go.capture.torn, "torn by other output or cut off".to_owned()),
            (self.go.capture.oversized, format!("past the limit of {}", Limit::Processors)),
        ];
        let dropped = dropped.into_iter().filter(|it| it.0 > 0).map(|(count, why)| {
            format!("dropped {count} sample{} {why}", if count == 1 { "" } else { "s" })
        });
        dropped.chain(self.skipped.notes(["Go's trace"; 2])).collect()
    }

    fn why_empty(&mut self) -> RecordingError {
        match (take(&mut self.skipped).into_error(), &self.go.capture) {
            (_, capture) if capture.oversized > 0 => RecordingError::TraceTooWide,
            (RecordingError::Foreign | RecordingError::Empty, capture) if capture.is_trace => {
                RecordingError::TornTrace
            }
            (error, _) => error,
        }
    }

    fn supersedes(&self, latest: &Frame, followed: &Source) -> bool {
        !self.has_json && (latest.seq == 0 || self.go.capture.has_left_behind(followed))
    }
}

/// Tells a damaged frame, whose fault is worth naming, from a line of a log in JSON.
fn resembles_frame(json: &[u8]) -> bool {
    let text = String::from_utf8_lossy(json);
    ["\"version\"", "\"source\"", "\"elapsed_ns\""].iter().all(|key| text.contains(key))
}
