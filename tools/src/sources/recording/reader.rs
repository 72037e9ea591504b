//! The frames of a recording, one at a time, whatever has been done to the file.

use std::fs::File;
use std::io::Read;

use sparktop_model::frame::{Frame, Source};

use super::excerpts::Excerpts;
use super::input::FrameReader;
use super::{Period, Range, RecordingError, formats, memory};
use crate::sources::eventlog::EventLog;

/// How many sources an error names.
const MOST_NAMED: usize = 8;

/// Streams a recording, in the memory of a few frames for each source that has not ended.
pub struct Reader {
    input: Box<dyn FrameReader>,
    wanted: Option<String>,
    /// The first few sources that were not wanted.
    others: Vec<String>,
    has_given: bool,
    excerpts: Excerpts,
    has_ended: bool,
    ahead: Option<Frame>,
    /// For a store, what it has left out so far.
    store_notes: Option<Box<dyn Fn() -> Vec<String> + Send>>,
}

impl Reader {
    /// With `source`, it gives only the frames of sources with that id, name or pid.
    pub fn new(
        input: impl Read + Send + 'static,
        source: Option<String>,
    ) -> Result<Self, RecordingError> {
        Ok(Self::of(formats::open(input)?, source))
    }

    /// The same, without the temporary copy that an eventlog in a stream needs.
    pub fn of_file(file: File, source: Option<String>) -> Result<Self, RecordingError> {
        Ok(Self::of(formats::open_file(file)?, source))
    }

    fn of(input: Box<dyn FrameReader>, wanted: Option<String>) -> Self {
        let others = Vec::new();
        Self {
            input,
            wanted,
            others,
            has_given: false,
            excerpts: Excerpts::default(),
            has_ended: false,
            ahead: None,
            store_notes: None,
        }
    }

    /// Gives only the frames that enclose the period, each less the first such frame of its source.
    pub fn during(self, period: Period) -> Self {
        Self { excerpts: Excerpts::during(period), ..self }
    }

    /// `lines` has all frames of one run of a program before any of the next.
    pub(crate) fn of_store(
        lines: impl Read + Send + 'static,
        range: Range,
        notes: impl Fn() -> Vec<String> + Send + 'static,
    ) -> Result<Self, RecordingError> {
        let excerpts = Excerpts::in_turn(range);
        Ok(Self { excerpts, store_notes: Some(Box::new(notes)), ..Self::new(lines, None)? })
    }

    /// The next frame, with its findings. The first call gives one or an error. A later call fails
    /// only if too many sources have not ended.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, RecordingError> {
        Ok(self.next_uncut()?.map(|frame| match self.excerpts.of(&frame) {
            Some(excerpt) => excerpt.cut(frame),
            None => frame,
        }))
    }

    /// Saves the cost of subtracting, for a caller that needs it of few frames.
    pub(super) fn next_uncut(&mut self) -> Result<Option<Frame>, RecordingError> {
        loop {
            if let Some(frame) = self.ahead.take().or_else(|| self.excerpts.next_frame()) {
                self.has_given = true;
                return Ok(Some(frame));
            }
            if self.has_ended {
                break;
            }
            match self.input.next_frame() {
                Some(frame) => self.take(frame)?,
                None => {
                    self.has_ended = true;
                    self.excerpts.close();
                }
            }
        }
        if self.has_given {
            return Ok(None);
        }
        if let Some(why) = self.excerpts.why_empty() {
            return Err(why);
        }
        match self.wanted.clone() {
            Some(wanted) if !self.others.is_empty() => {
                Err(RecordingError::NoSuchSource { wanted, present: self.others.join(", ") })
            }
            _ => Err(self.input.why_empty()),
        }
    }

    /// Fails as the first call of [`Self::next_frame`] would.
    pub(crate) fn look_ahead(&mut self) -> Result<(), RecordingError> {
        self.ahead = self.next_uncut()?;
        Ok(())
    }

    fn take(&mut self, frame: Frame) -> Result<(), RecordingError> {
        if self.wanted.as_ref().is_none_or(|wanted| answers_to(&frame.source, wanted)) {
            let bytes = self.bytes_of(&frame);
            return self.excerpts.take(frame, bytes);
        }
        let other = format!("{:.80} (id {:.80})", frame.source.name, frame.source.id);
        if self.others.len() < MOST_NAMED && !self.others.contains(&other) {
            self.others.push(other);
        }
        Ok(())
    }

    /// If the input is an eventlog, all its events from the start. A pipe's too, and at no cost.
    pub fn eventlog(&self) -> Option<EventLog> {
        self.input.eventlog()
    }

    /// A line for the user about each kind of loss so far.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.input.notes();
        notes.extend(self.store_notes.iter().flat_map(|notes| notes()));
        let early = Some(self.excerpts.out_of_order).filter(|&count| count > 0);
        notes.extend(early.map(|count| format!("skipped {count} frames that go back in time")));
        notes
    }

    /// A source's latest frame from [`Self::next_uncut`], cut and with all its findings.
    pub(super) fn conclude(&self, frame: Frame) -> Frame {
        match self.excerpts.of(&frame) {
            Some(excerpt) => excerpt.conclude(frame),
            None => frame,
        }
    }

    /// The memory that following its sources takes.
    pub(crate) fn kept_bytes(&self) -> usize {
        self.excerpts.bytes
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
