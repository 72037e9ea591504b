//! The frames of an eventlog that is still being written.

use std::sync::Arc;
use std::time::Duration;

use sparktop_model::frame::{Frame, FrameData, Source, State};
use sparktop_model::units::nanoseconds;

use crate::sources::eventlog::{FrameMaker, Timed};

const LATE: &str = "GHC's events come late and in batches. Each processor is counted as far as \
    its own have come, so rates are uneven and some processors may be missing until the end.";
const CUT: &str = "The eventlog is not whole, so these counts are too low. GHC loses what it has \
    not flushed when the program is killed.";

/// A frame's time is that of the latest event, so that no silence passes for idleness.
pub struct LiveLog {
    source: Arc<Source>,
    /// Whether `source` is that of a known process, or has been in a frame, and so has to stay.
    is_named: bool,
    interval_ns: u64,
    maker: FrameMaker,
    /// The time of each capability's latest event.
    reached_ns: Vec<u64>,
    has_news: bool,
}

impl LiveLog {
    /// The log names its `source` only at its end.
    pub fn new(source: Source, interval: Duration) -> Self {
        Self {
            is_named: source.pid.is_some(),
            source: Arc::new(source),
            interval_ns: nanoseconds(interval),
            maker: FrameMaker::live(),
            reached_ns: Vec::new(),
            has_news: false,
        }
    }

    /// Takes the events in the order of the stream.
    pub fn take(&mut self, timed: &Timed) {
        self.maker.add(timed);
        if let Some(capability) = timed.capability.map(usize::from) {
            self.reached_ns.resize(self.reached_ns.len().max(capability + 1), 0);
            (self.reached_ns[capability], self.has_news) = (timed.time_ns, true);
        }
    }

    /// Whether a capability has been heard of since the latest frame.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// The frame of what has come so far.
    pub fn frame(&mut self) -> Frame {
        (self.has_news, self.is_named) = (false, true);
        Frame::from(self.make(self.maker.facts().end_ns, Some(LATE)))
    }

    /// The last frame, unless no capability was ever heard of. Only a whole log has an `end_ns`.
    pub fn finish(mut self, end_ns: Option<u64>) -> Option<Frame> {
        let facts = self.maker.facts();
        if !self.is_named {
            let source = Arc::make_mut(&mut self.source);
            source.pid = facts.pid;
            source.name = facts.program.clone().unwrap_or(source.name.clone());
        }
        let (now_ns, lack) = end_ns.map_or((facts.end_ns, Some(CUT)), |end_ns| (end_ns, None));
        let last = FrameData { last: true, ..self.make(now_ns, lack) };
        (!self.reached_ns.is_empty()).then_some(Frame::from(last))
    }

    /// `lack` says why events are missing, if they are.
    fn make(&mut self, now_ns: u64, lack: Option<&str>) -> FrameData {
        let mut frame = self.maker.frame(now_ns, self.interval_ns, lack.is_none());
        frame.source = Arc::clone(&self.source);
        for processor in frame.processors.iter_mut().filter(|_| lack.is_some()) {
            let reached_ns = self.reached_ns.get(processor.id as usize);
            if reached_ns.is_none_or(|&it| now_ns.saturating_sub(it) > self.interval_ns) {
                (processor.state, processor.doing, processor.site) = (State::Unknown, None, None);
            }
        }
        frame.notes.extend(lack.map(str::to_owned));
        frame
    }
}

#[cfg(test)]
mod tests {
    use sparktop_model::trace::event::Event;

    use super::*;

    #[test]
    fn a_collection_counts_once_even_if_a_helper_tells_of_it_first() {
        use Event::{GcEnd, GcStart, RequestParallelGc};

        let mut log = LiveLog::new(Source::default(), Duration::from_nanos(100));
        let events = [
            (1, 3, GcStart),
            (1, 8, GcEnd),
            (0, 1, RequestParallelGc),
            (0, 2, GcStart),
            (0, 9, GcEnd),
        ];
        for (capability, time_ns, event) in events {
            log.take(&Timed { time_ns, capability: Some(capability), event });
        }
        assert_eq!(log.finish(Some(9)).unwrap().get("gc.collections"), Some(1));
    }

    #[test]
    fn a_collection_counts_once_whether_or_not_it_was_asked_for() {
        use Event::{GcEnd, GcStart, GcSync, RequestSequentialGc};

        let mut log = LiveLog::new(Source::default(), Duration::from_nanos(100));
        let events = [GcStart, GcSync, GcEnd, RequestSequentialGc, GcStart, GcSync, GcEnd];
        (1..)
            .zip(events)
            .for_each(|(time_ns, event)| log.take(&Timed { time_ns, capability: Some(0), event }));
        let last = log.finish(Some(9)).unwrap();
        assert_eq!(
            (
                last.get("gc.collections"),
                last.latency.gc_pause.as_ref().unwrap().histogram().unwrap().len()
            ),
            (Some(2), 2)
        );
    }

    #[test]
    fn a_capability_that_is_behind_has_no_state_until_the_log_is_whole() {
        let mut log = LiveLog::new(Source::default(), Duration::from_nanos(100));
        assert!(!log.has_news());
        for (thread, capability, time_ns) in [(1, 0, 900), (2, 1, 10)] {
            let event = Event::RunThread { thread };
            log.take(&Timed { time_ns, capability: Some(capability), event });
        }
        let states = |frame: &Frame| Vec::from_iter(frame.processors.iter().map(|it| it.state));
        let early = log.frame();
        assert_eq!(states(&early), [State::Running, State::Unknown]);
        assert!(early.elapsed_ns == 900 && early.notes == [LATE] && !log.has_news());
        let last = log.finish(Some(900)).unwrap();
        assert_eq!(states(&last), [State::Running; 2]);
        assert_eq!([&early, &last].map(|it| it.get("time.busy_ns")), [Some(0), Some(890)]);
    }
}
