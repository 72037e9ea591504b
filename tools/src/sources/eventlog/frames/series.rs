//! A whole log as frames at even steps.

use sparktop_model::frame::Frame;

use super::FrameMaker;
use crate::sources::eventlog::{EventLog, Facts};

/// That of a live program, for a log of middling length.
const USUAL_INTERVAL_NS: u64 = 250_000_000;
const FEWEST_FRAMES: u64 = 100;
const MOST_FRAMES: u64 = 10_000;
/// In all frames together.
const MOST_ROWS: u64 = 500_000;

/// The first frame is at time 0, before any event, and the last has them all.
pub(crate) struct EventLogFrames {
    pub(crate) log: EventLog,
    maker: FrameMaker,
    interval_ns: u64,
    /// The time of the next frame, unless the last has been given.
    due_ns: Option<u64>,
}

impl EventLogFrames {
    pub(crate) fn new(log: EventLog) -> Self {
        let (maker, interval_ns) = (FrameMaker::sorted(log.facts().clone()), interval(log.facts()));
        Self { log, maker, interval_ns, due_ns: Some(0) }
    }
}

impl Iterator for EventLogFrames {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        let (due_ns, end_ns) = (self.due_ns?, self.log.facts().end_ns);
        let is_final = due_ns >= end_ns;
        while (is_final || self.log.upcoming_ns().is_some_and(|time_ns| time_ns < due_ns))
            && let Some(timed) = self.log.next()
        {
            self.maker.add(&timed);
        }
        self.due_ns = (!is_final).then(|| due_ns.saturating_add(self.interval_ns));
        let last = is_final && self.log.is_whole();
        Some(Frame::from(self.maker.frame(due_ns.min(end_ns), self.interval_ns, last)))
    }
}

/// Shorter for a short log, and longer for one that would have too many frames.
fn interval(facts: &Facts) -> u64 {
    let round = (3..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let most = (MOST_ROWS / u64::from(facts.capabilities.max(1))).min(MOST_FRAMES);
    let (shortest, longest) = (facts.end_ns / most, facts.end_ns / FEWEST_FRAMES);
    if shortest > USUAL_INTERVAL_NS {
        round.into_iter().find(|&ns| ns >= shortest).unwrap_or(shortest)
    } else if longest < USUAL_INTERVAL_NS {
        round.take_while(|&ns| ns <= longest).last().unwrap_or(1000)
    } else {
        USUAL_INTERVAL_NS
    }
}
