//! The part of a stream of frames that lies in a range, counted from the range's first frame.

use std::collections::HashMap;

use super::{Bound, Period, Range};
use crate::sources::recording::RecordingError;
use crate::sources::recording::memory::{self, MOST_MIB};
use crate::stats::frame::Frame;
use crate::stats::units;
use crate::stats::window::Baseline;

/// A source that is first seen at under this age was seen from its start.
const YOUNG_NS: u64 = 60_000_000_000;

pub(crate) struct Excerpt {
    period: Period,
    /// For a recording, this waits for the first frame.
    range: Option<Range>,
    /// By source id. `None` is for a source that started in the range, and so needs none.
    baselines: HashMap<String, Option<Box<Baseline>>>,
    pub(crate) bytes: usize,
    /// The least and the greatest wall-clock time of the frames outside the range.
    missed_ms: Option<(u64, u64)>,
    /// The greatest `elapsed_ns` among them.
    missed_ns: Option<u64>,
    pub(crate) out_of_order: u64,
}

impl Excerpt {
    pub(crate) fn new(period: Period, range: Option<Range>) -> Self {
        let (baselines, missed_ms, missed_ns) = Default::default();
        Self { period, range, baselines, bytes: 0, missed_ms, missed_ns, out_of_order: 0 }
    }

    /// Whether the frame, which takes `bytes` of memory, is part of it.
    pub(crate) fn admits(&mut self, frame: &Frame, bytes: usize) -> Result<bool, RecordingError> {
        let range = match &self.range {
            Some(range) => range,
            None => self.range.insert(self.period.in_recording(frame.unix_ms())?),
        };
        if !range.holds(frame) {
            self.missed_ns = self.missed_ns.max(Some(frame.elapsed_ns));
            if let Some(ms) = frame.unix_ms() {
                let (least, most) = self.missed_ms.unwrap_or((ms, ms));
                self.missed_ms = Some((least.min(ms), most.max(ms)));
            }
            return Ok(false);
        }
        let Some(from) = range.from else { return Ok(true) };
        match self.baselines.get_mut(&frame.source.id) {
            Some(Some(baseline)) if !baseline.precedes(frame) => {
                self.out_of_order += 1;
                return Ok(false);
            }
            Some(Some(baseline)) => baseline.observe(frame),
            Some(None) => {}
            None => {
                let started_inside = match from {
                    Bound::UnixMs(ms) => frame.source.started_unix_ms >= Some(ms),
                    Bound::ElapsedNs(ns) => ns == 0,
                };
                let is_whole = started_inside && frame.elapsed_ns < YOUNG_NS;
                let baseline = (!is_whole).then(|| Box::new(Baseline::new(frame)));
                // A baseline holds the frame, and about as much again of its sites.
                self.bytes +=
                    if is_whole { bytes } else { 2 * bytes + memory::of_histograms(frame) };
                if self.bytes > MOST_MIB << 20 {
                    return Err(RecordingError::TooManySources(MOST_MIB));
                }
                self.baselines.insert(frame.source.id.clone(), baseline);
            }
        }
        Ok(true)
    }

    /// What the latest frame that was admitted of a source says about the range alone.
    pub(crate) fn cut(&self, frame: &Frame) -> Option<Frame> {
        Some(Frame(self.baselines.get(&frame.source.id)?.as_ref()?.subtract_from(frame)))
    }

    /// Says what there is instead, if there were frames and none was admitted.
    pub(crate) fn why_empty(&self) -> Option<RecordingError> {
        let (range, last) = (self.range.as_ref()?, units::time(self.missed_ns?));
        let present = match self.missed_ms {
            Some((from, until)) => format!(
                "its frames are from {}, up to {last} after the start",
                range.zone.stretch(from, until),
            ),
            None => format!("its frames have no date, and end {last} after the start"),
        };
        Some(RecordingError::NothingInRange { range: range.to_string(), present })
    }
}
