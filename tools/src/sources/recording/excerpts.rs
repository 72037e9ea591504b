//! Every source's [`Excerpt`], in bounded memory.

use std::collections::{HashMap, VecDeque};

use sparktop_model::frame::Frame;
use sparktop_model::units;

use super::memory::MOST_MIB;
use super::problems::RecordingError;
use super::range::{Excerpt, Period, Range, Taken};

/// About what following a source takes, beyond its frames.
const SOURCE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Excerpts {
    /// It becomes `range` at the first frame.
    period: Option<Period>,
    range: Option<Range>,
    /// By source id. One that has ended is `None`.
    sources: HashMap<String, Option<Box<Excerpt>>>,
    /// Where all frames of a source come before any of the next, the ids of the latest.
    turns: Option<VecDeque<String>>,
    to_give: VecDeque<Frame>,
    /// The source of the frame that was given last. It is kept until it can have been concluded.
    given: Option<String>,
    pub(super) bytes: usize,
    /// The least and the greatest wall-clock time of all frames.
    present_ms: Option<(u64, u64)>,
    /// Their greatest `elapsed_ns`.
    present_ns: Option<u64>,
    pub(super) out_of_order: u64,
}

impl Excerpts {
    pub(super) fn during(period: Period) -> Self {
        Self { period: Some(period).filter(Period::is_bounded), ..Self::default() }
    }

    pub(super) fn in_turn(range: Range) -> Self {
        Self { range: Some(range), turns: Some(VecDeque::new()), ..Self::default() }
    }

    /// `bytes` is the memory that the frame takes.
    pub(super) fn take(&mut self, frame: Frame, bytes: usize) -> Result<(), RecordingError> {
        if self.range.is_none() {
            let settled = self.period.as_ref().map(|it| it.in_recording(frame.unix_ms()));
            self.range = Some(settled.transpose()?.unwrap_or_else(Range::unbounded));
        }
        self.note_time(&frame);
        self.take_turn(&frame.source.id);
        let (id, is_last) = (frame.source.id.clone(), frame.last);
        let excerpt = self.sources.entry(id.clone()).or_insert_with(|| {
            self.bytes += SOURCE_BYTES;
            Some(Box::default())
        });
        let (Some(excerpt), Some(range)) = (excerpt, &self.range) else {
            self.out_of_order += u64::from(!is_last);
            return Ok(());
        };
        let had = excerpt.bytes;
        match excerpt.take(frame, bytes, range) {
            Taken::Gives(frames) => self.to_give.extend(frames.into_iter().flatten()),
            Taken::OutOfOrder => self.out_of_order += 1,
        }
        self.bytes += excerpt.bytes - had;
        if is_last && !excerpt.has_begun() {
            self.forget(&id);
        }
        match self.bytes > MOST_MIB << 20 {
            true => Err(RecordingError::TooManySources(MOST_MIB)),
            false => Ok(()),
        }
    }

    fn note_time(&mut self, frame: &Frame) {
        self.present_ns = self.present_ns.max(Some(frame.elapsed_ns));
        if let Some(ms) = frame.unix_ms() {
            let (least, most) = self.present_ms.unwrap_or((ms, ms));
            self.present_ms = Some((least.min(ms), most.max(ms)));
        }
    }

    /// No more will come of the source before.
    fn take_turn(&mut self, id: &str) {
        let Some(turns) = self.turns.as_mut().filter(|it| it.back().is_none_or(|it| it != id))
        else {
            return;
        };
        let before = turns.back().cloned();
        turns.push_back(id.to_owned());
        let before = before.and_then(|id| self.sources.get_mut(&id)?.as_mut());
        self.to_give.extend(before.and_then(|it| it.close()));
    }

    fn forget(&mut self, id: &str) {
        let excerpt = self.sources.get_mut(id).and_then(Option::take);
        self.bytes -= excerpt.map_or(0, |it| it.bytes + SOURCE_BYTES);
    }

    /// The input has ended.
    pub(super) fn close(&mut self) {
        let mut closing =
            Vec::from_iter(self.sources.values_mut().flatten().filter_map(|it| it.close()));
        closing.sort_by(|one, other| one.source.id.cmp(&other.source.id));
        self.to_give.extend(closing);
    }

    /// A last frame is concluded already. Any other has yet to be cut.
    pub(super) fn next_frame(&mut self) -> Option<Frame> {
        let frame = self.to_give.pop_front()?;
        let id = frame.source.id.clone();
        while let Some(turns) = &mut self.turns
            && self.given.as_ref().is_some_and(|given| turns.front() != Some(given))
            && let Some(over) = turns.pop_front()
        {
            self.forget(&over);
        }
        self.given = Some(id.clone());
        if let Some(Some(excerpt)) = self.sources.get_mut(&id) {
            excerpt.observe(&frame);
            if frame.last {
                let frame = excerpt.conclude(frame);
                self.forget(&id);
                return Some(frame);
            }
        }
        Some(frame)
    }

    /// For a frame that is still to be cut.
    pub(super) fn of(&self, frame: &Frame) -> Option<&Excerpt> {
        self.sources.get(&frame.source.id)?.as_deref()
    }

    /// Says what there is instead, if there were frames and none was given.
    pub(super) fn why_empty(&self) -> Option<RecordingError> {
        let (range, last) = (self.range.as_ref()?, units::time(self.present_ns?));
        let present = match self.present_ms {
            Some((from, until)) => format!(
                "its frames are from {}, up to {last} after the start",
                range.zone.stretch(from, until),
            ),
            None => format!("its frames have no date, and end {last} after the start"),
        };
        Some(RecordingError::NothingInRange { range: range.to_string(), present })
    }
}
