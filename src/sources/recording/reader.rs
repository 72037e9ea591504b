//! The frames of a recording, one at a time, whatever has been done to the file.

use std::io::Read;
use std::mem::take;

use super::scanner::{Found, Scanner};
use super::{RecordingError, Skipped, decode};
use crate::stats::frame::{Frame, Source};
use crate::stats::parse::{FrameError, parse_frame};

/// How many sources an error names.
const MOST_NAMED: usize = 8;

/// Streams a recording in the memory of one frame.
pub struct Reader {
    scanner: Scanner,
    wanted: Option<String>,
    /// The first few sources that were not wanted.
    others: Vec<String>,
    /// The length of the last frame given, which the scanner has yet to pass.
    given: usize,
    has_given: bool,
    skipped: Skipped,
}

impl Reader {
    /// With `source`, it gives only the frames of sources with that id, name or pid.
    pub fn new(
        input: impl Read + Send + 'static,
        source: Option<String>,
    ) -> Result<Self, RecordingError> {
        Ok(Self {
            scanner: Scanner::new(decode::text(Box::new(input))?),
            wanted: source,
            others: Vec::new(),
            given: 0,
            has_given: false,
            skipped: Skipped::default(),
        })
    }

    /// The next frame. The first call gives one or an error, and no later call fails.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, RecordingError> {
        self.scanner.pass(take(&mut self.given));
        while let Some(frame) = self.next_of_any_source() {
            if self.wanted.as_ref().is_none_or(|wanted| answers_to(&frame.source, wanted)) {
                self.has_given = true;
                return Ok(Some(frame));
            }
            let other = format!("{:.80} (id {:.80})", frame.source.name, frame.source.id);
            if self.others.len() < MOST_NAMED && !self.others.contains(&other) {
                self.others.push(other);
            }
            self.scanner.pass(take(&mut self.given));
        }
        if let Some(failure) = self.scanner.failure.take() {
            self.skipped.failure = Some((self.scanner.line, failure));
        }
        match self.wanted.clone() {
            _ if self.has_given => Ok(None),
            Some(wanted) if !self.others.is_empty() => {
                Err(RecordingError::NoSuchSource { wanted, present: self.others.join(", ") })
            }
            _ => Err(take(&mut self.skipped).into_error()),
        }
    }

    /// What has been left out so far.
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    /// The text of the frame that was given last.
    pub(super) fn json(&self) -> &[u8] {
        self.scanner.ahead(self.given)
    }

    fn next_of_any_source(&mut self) -> Option<Frame> {
        let mut counted_line = 0;
        loop {
            let found = self.scanner.look()?;
            let line = self.scanner.line;
            let refusal = match found {
                Found::Object(length) => match parse_frame(self.scanner.ahead(length)) {
                    Ok(frame) => {
                        self.given = length;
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
            if std::mem::replace(&mut counted_line, line) != line {
                match (refusal, found) {
                    (Some(why), _) => self.skipped.frames.get_or_insert((0, line, why)).0 += 1,
                    (None, Found::Unfinished) if self.skipped.cut_off.is_none() => {
                        self.skipped.cut_off = Some(line);
                    }
                    (None, _) => self.skipped.lines.get_or_insert((0, line)).0 += 1,
                }
            }
            // What begins with an endless line is no recording, and may have no end at all.
            if !self.scanner.pass_line() && !self.has_given && self.others.is_empty() {
                return None;
            }
        }
    }
}

fn answers_to(source: &Source, wanted: &str) -> bool {
    source.id == wanted
        || source.name == wanted
        || source.pid.is_some_and(|pid| wanted.parse() == Ok(pid))
}

/// Tells a damaged frame, whose fault is worth naming, from a line of a log in JSON.
fn resembles_frame(json: &[u8]) -> bool {
    let text = String::from_utf8_lossy(json);
    ["\"version\"", "\"source\"", "\"elapsed_ns\""].iter().all(|key| text.contains(key))
}
