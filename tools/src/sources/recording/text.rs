//! The frames in text: our own JSON, or the log of another runtime, among any other lines.

use std::io::BufRead;
use std::mem::take;

use sparktop_model::frame::{Frame, Source};
use sparktop_model::parse::{FrameError, parse_frame};
use sparktop_model::stack_table::StackTable;

use super::input::FrameReader;
use super::scanner::{Scanner, Token};
use super::{RecordingError, Skipped};
use crate::sources::text_log::TextLog;

pub(super) struct TextReader {
    scanner: Scanner,
    /// The length of the last frame given, which the scanner has yet to pass.
    given: usize,
    /// From the first frame in JSON on this is a recording, and a log in it is only noise.
    has_json: bool,
    logs: Vec<Box<dyn TextLog>>,
    /// Which of them has given a frame.
    logged: Option<usize>,
    skipped: Skipped,
    stacks: StackTable,
}

impl TextReader {
    pub(super) fn new(input: Box<dyn BufRead + Send>, logs: Vec<Box<dyn TextLog>>) -> Self {
        let (given, has_json, logged, skipped, stacks) = Default::default();
        Self { scanner: Scanner::new(input), given, has_json, logs, logged, skipped, stacks }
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
            if let Some(frame) = self.next_logged() {
                return Some(frame);
            }
            let found = self.scanner.look()?;
            let line = self.scanner.line;
            let refusal = match found {
                Token::Object(length) => match parse_frame(self.scanner.ahead(length)) {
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
                Token::Excessive(limit) => Some(FrameError::PastLimit(limit)),
                Token::Unfinished | Token::Other => None,
            };
            let has_end = self.scanner.pass_line(&mut passed);
            let is_logged = !self.has_json && self.logs.iter_mut().any(|log| log.take(&passed));
            if !is_logged && std::mem::replace(&mut counted_line, line) != line {
                self.count(line, refusal, &found);
            }
            // What begins with an endless line is no recording, and may have no end at all.
            if !(has_end || self.has_json || self.logged.is_some()) {
                return None;
            }
        }
    }

    fn next_logged(&mut self) -> Option<Frame> {
        let (index, frame) = self
            .logs
            .iter_mut()
            .enumerate()
            .find_map(|(index, log)| Some((index, log.next_frame()?)))?;
        self.logged = Some(index);
        Some(frame)
    }

    fn count(&mut self, line: u64, refusal: Option<FrameError>, found: &Token) {
        match (refusal, found) {
            (Some(why), _) => self.skipped.frames.get_or_insert((0, line, why)).0 += 1,
            (None, Token::Unfinished) if self.skipped.cut_off.is_none() => {
                self.skipped.cut_off = Some(line);
            }
            (None, _) => self.skipped.lines.get_or_insert((0, line)).0 += 1,
        }
    }
}

impl FrameReader for TextReader {
    fn next_frame(&mut self) -> Option<Frame> {
        let restored = self.scan().map(|mut frame| {
            self.stacks.restore(&mut frame);
            frame
        });
        restored.or_else(|| {
            if let Some(failure) = self.scanner.failure.take() {
                self.skipped.failure = Some((self.scanner.line, failure));
            }
            self.logs.iter_mut().for_each(|log| log.finish());
            self.next_logged()
        })
    }

    fn text_bytes(&self) -> usize {
        // A log's frame has only its name and its notes.
        if self.given == 0 { 1 << 10 } else { self.given }
    }

    fn notes(&self) -> Vec<String> {
        let Some(log) = self.logged.map(|index| &self.logs[index]) else {
            return self.skipped.notes(["a frame", "frames"]);
        };
        [log.notes(), self.skipped.notes([log.name(); 2])].concat()
    }

    fn why_empty(&mut self) -> RecordingError {
        match (take(&mut self.skipped).into_error(), self.logs.iter().find_map(|it| it.why_empty()))
        {
            (RecordingError::Foreign | RecordingError::Empty, Some(why)) => {
                RecordingError::Log(why)
            }
            (error, _) => error,
        }
    }

    fn supersedes(&self, latest: &Frame, followed: &Source) -> bool {
        !self.has_json
            && (latest.seq == 0 || self.logs.iter().any(|it| it.has_left_behind(followed)))
    }
}

/// Tells a damaged frame, whose fault is worth naming, from a line of a log in JSON.
fn resembles_frame(json: &[u8]) -> bool {
    let text = String::from_utf8_lossy(json);
    ["\"version\"", "\"source\"", "\"elapsed_ns\""].iter().all(|key| text.contains(key))
}
