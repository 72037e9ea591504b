//! The part of one source's frames that encloses a range: from the last frame before the range to
//! the first after it, counted from the former.

use sparktop_model::findings::{Recall, RunFindings};
use sparktop_model::frame::Frame;
use sparktop_model::window::Baseline;

use super::Range;
use crate::sources::recording::memory;

/// A source that is first seen at under this age was seen from its start.
const YOUNG_NS: u64 = 60_000_000_000;
/// Times are shown in milliseconds, so a frame that close to an end of a range is that end.
const SAME_MOMENT_NS: u64 = 1_000_000;
/// A fault within a range may come to light so long after its end.
const LATEST_FINDING_NS: u64 = 30_000_000_000;
/// A frame that is further than this from a range has nothing to do with it.
pub(crate) const FURTHEST_MS: u64 = 60_000;

#[derive(Default)]
pub(crate) struct Excerpt {
    recall: Recall,
    /// The latest frame, while the range has not begun.
    before: Option<Frame>,
    /// Present once a frame has been given.
    run: Option<RunFindings>,
    /// `None` if the source is counted from its start.
    baseline: Option<Box<Baseline>>,
    /// The first frame past the range. It is given when no more findings can come.
    closing: Option<Frame>,
    /// The latest frame that was in the range or closed it.
    reached_ns: u64,
    is_closed: bool,
    /// About the memory that it takes.
    pub(crate) bytes: usize,
}

/// What became of a frame.
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Taken {
    /// These are to be given now, in order. There may be none.
    Gives([Option<Frame>; 2]),
    OutOfOrder,
}

impl Excerpt {
    /// `bytes` is the memory that the frame takes.
    pub(crate) fn take(&mut self, mut frame: Frame, bytes: usize, range: &Range) -> Taken {
        let Some(span) = range.in_times_of(&frame) else { return Taken::Gives([None, None]) };
        if self.baseline.as_ref().is_some_and(|it| !it.precedes(&frame)) {
            return Taken::OutOfOrder;
        }
        self.recall.follow(&mut frame, &span);
        self.bytes = self.bytes.max(bytes);
        let (now_ns, furthest_ns) = (frame.elapsed_ns, FURTHEST_MS * 1_000_000);
        if now_ns < *span.start() {
            self.before =
                (self.run.is_none() && *span.start() - now_ns <= furthest_ns).then_some(frame);
            return Taken::Gives([None, None]);
        }
        let past_ns = now_ns.saturating_sub(*span.end());
        let before = self
            .before
            .take()
            .filter(|_| now_ns - *span.start() >= SAME_MOMENT_NS && past_ns <= furthest_ns);
        if self.run.is_none() {
            match before.as_ref().or((past_ns == 0).then_some(&frame)) {
                Some(first) => self.begin(first, *span.start(), range),
                None => return Taken::Gives([None, None]),
            }
        }
        if past_ns == 0 {
            // Also after a later time, if the clock was set back.
            (self.reached_ns, self.closing, self.is_closed) = (now_ns, None, false);
            return Taken::Gives([before, Some(frame)]);
        }
        let is_settled = frame.last || past_ns >= LATEST_FINDING_NS;
        let is_wanted =
            before.is_some() || span.end().saturating_sub(self.reached_ns) >= SAME_MOMENT_NS;
        if !std::mem::replace(&mut self.is_closed, true) && is_wanted && past_ns <= furthest_ns {
            self.closing = Some(frame);
        }
        Taken::Gives([before, is_settled.then(|| self.close()).flatten()])
    }

    fn begin(&mut self, first: &Frame, from_ns: u64, range: &Range) {
        if range.from.is_none() || (from_ns == 0 && first.elapsed_ns < YOUNG_NS) {
            self.run = Some(RunFindings::starting_at(first));
        } else {
            (self.run, self.baseline) =
                (Some(RunFindings::default()), Some(Baseline::new(first).into()));
            // A baseline holds the frame, and about as much again of its sites.
            self.bytes = 3 * self.bytes + memory::of_histograms(first);
        }
    }

    /// The frame that closes the range, if that has not been given. No more of the source will come.
    pub(crate) fn close(&mut self) -> Option<Frame> {
        let mut closing = self.closing.take()?;
        self.recall.log().give_to(&mut closing);
        Some(closing)
    }

    /// Whether any frame has been given.
    pub(crate) fn has_begun(&self) -> bool {
        self.run.is_some()
    }

    /// Each frame that is given has to come here before it is cut.
    pub(crate) fn observe(&mut self, frame: &Frame) {
        self.baseline.iter_mut().for_each(|baseline| baseline.observe(frame));
    }

    /// What the frame that was given last says about the range alone.
    pub(crate) fn cut(&self, frame: Frame) -> Frame {
        match &self.baseline {
            Some(baseline) => baseline.subtract_from(&frame).into(),
            None => frame,
        }
    }

    /// The same, with all the findings.
    pub(crate) fn conclude(&self, mut frame: Frame) -> Frame {
        self.recall.log().give_to(&mut frame);
        let (mut frame, mut run) = (self.cut(frame), self.run.clone().unwrap_or_default());
        run.log.follow(&frame.findings);
        run.conclude(&mut frame);
        frame
    }
}
