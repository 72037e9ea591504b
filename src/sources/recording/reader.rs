//! The frames of a recording, one at a time, whatever has been done to the file.

use std::fs::File;
use std::io::Read;

use super::input::{self, Input};
use super::range::Excerpt;
use super::{Period, Range, RecordingError, memory};
use crate::sources::eventlog::EventLog;
use crate::stats::frame::{Frame, Source};

/// How many sources an error names.
const MOST_NAMED: usize = 8;

/// Streams a recording in the memory of one frame.
pub struct Reader {
    input: Box<dyn Input>,
    wanted: Option<String>,
    /// The first few sources that were not wanted.
    others: Vec<String>,
    has_given: bool,
    excerpt: Option<Excerpt>,
    /// For a store, what it has left out so far.
    store_notes: Option<Box<dyn Fn() -> Vec<String> + Send>>,
}

impl Reader {
    /// With `source`, it gives only the frames of sources with that id, name or pid.
    pub fn new(
        input: impl Read + Send + 'static,
        source: Option<String>,
    ) -> Result<Self, RecordingError> {
        Ok(Self::of(input::open(input)?, source))
    }

    /// The same, without the temporary copy that an eventlog in a stream needs.
    pub fn of_file(file: File, source: Option<String>) -> Result<Self, RecordingError> {
        Ok(Self::of(input::open_file(file)?, source))
    }

    fn of(input: Box<dyn Input>, wanted: Option<String>) -> Self {
        let others = Vec::new();
        Self { input, wanted, others, has_given: false, excerpt: None, store_notes: None }
    }

    /// Gives only the frames in the period, each less the first such frame of its source.
    pub fn during(self, period: Period) -> Self {
        Self { excerpt: period.is_bounded().then(|| Excerpt::new(period, None)), ..self }
    }

    /// `lines` has all frames of one run of a program before any of the next.
    pub(crate) fn of_store(
        lines: impl Read + Send + 'static,
        period: Period,
        range: Range,
        notes: impl Fn() -> Vec<String> + Send + 'static,
    ) -> Result<Self, RecordingError> {
        let excerpt = Some(Excerpt::new(period, Some(range)));
        Ok(Self { excerpt, store_notes: Some(Box::new(notes)), ..Self::new(lines, None)? })
    }

    /// The next frame. The first call gives one or an error. A later call fails only if a range
    /// has too many sources.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, RecordingError> {
        Ok(self.next_uncut()?.map(|frame| self.cut(&frame).unwrap_or(frame)))
    }

    /// Saves the cost of subtracting, for a caller that needs it of few frames.
    pub(super) fn next_uncut(&mut self) -> Result<Option<Frame>, RecordingError> {
        while let Some(frame) = self.input.next_frame() {
            if self.wanted.as_ref().is_none_or(|wanted| answers_to(&frame.source, wanted)) {
                let bytes = self.bytes_of(&frame);
                if self.excerpt.as_mut().map_or(Ok(true), |it| it.admits(&frame, bytes))? {
                    self.has_given = true;
                    return Ok(Some(frame));
                }
                continue;
            }
            let other = format!("{:.80} (id {:.80})", frame.source.name, frame.source.id);
            if self.others.len() < MOST_NAMED && !self.others.contains(&other) {
                self.others.push(other);
            }
        }
        if self.has_given {
            return Ok(None);
        }
        if let Some(why) = self.excerpt.as_ref().and_then(Excerpt::why_empty) {
            return Err(why);
        }
        match self.wanted.clone() {
            Some(wanted) if !self.others.is_empty() => {
                Err(RecordingError::NoSuchSource { wanted, present: self.others.join(", ") })
            }
            _ => Err(self.input.why_empty()),
        }
    }

    /// If the input is an eventlog, all its events from the start. A pipe's too, and at no cost.
    pub fn eventlog(&self) -> Option<EventLog> {
        self.input.eventlog()
    }

    /// A line for the user about each kind of loss so far.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.input.notes();
        notes.extend(self.store_notes.iter().flat_map(|notes| notes()));
        let early = self.excerpt.as_ref().map(|it| it.out_of_order).filter(|&count| count > 0);
        notes.extend(early.map(|count| format!("skipped {count} frames that go back in time")));
        notes
    }

    /// The frame less the first of its range, if there is one to subtract.
    pub(super) fn cut(&self, frame: &Frame) -> Option<Frame> {
        self.excerpt.as_ref()?.cut(frame)
    }

    /// The memory that those first frames take.
    pub(super) fn kept_bytes(&self) -> usize {
        self.excerpt.as_ref().map_or(0, |it| it.bytes)
    }

    pub(super) fn gives_runs_in_turn(&self) -> bool {
        self.store_notes.is_some()
    }

    /// About the memory that the frame which was given last takes.
    pub(super) fn bytes_of(&self, frame: &Frame) -> usize {
        memory::of_frame(frame, self.input.text_bytes())
    }

    /// Whether a replay of `followed` should move on to the frame that was given last.
    pub(super) fn supersedes(&self, latest: &Frame, followed: &Source) -> bool {
        self.input.supersedes(latest, followed)
    }
}

/// `wanted` is an id, a name, a pid, or `PID/NAME`.
pub(crate) fn answers_to(source: &Source, wanted: &str) -> bool {
    let is_pid = |text: &str| source.pid.is_some_and(|pid| text.parse() == Ok(pid));
    source.id == wanted
        || source.name == wanted
        || is_pid(wanted)
        || wanted.split_once('/').is_some_and(|(pid, name)| is_pid(pid) && name == source.name)
}
