//! From lines to samples. A sample is one line, or with `scheddetail` a block that has no end mark.

use std::collections::VecDeque;

use sparktop_model::frame::{Frame, Source, State};
use sparktop_model::limits::Limit;

use super::line::{Detail, MARKER, SchedLine};
use super::runs::GoProcesses;
use super::sample::{Envelope, SchedSample};

/// The statuses of goroutines that have ended, or are kept for threads that Go did not start.
const DEAD: [u32; 2] = [6, 11];

/// A detailed sample whose lines are still coming.
struct PartialSample {
    sample: SchedSample,
    goroutines: u64,
    /// Whether another line has come since the last of its own.
    is_interrupted: bool,
    /// Whether one of its lines may have been torn.
    has_gap: bool,
}

/// Turns the lines of one stream into frames.
#[derive(Default)]
pub(crate) struct Capture {
    runs: GoProcesses,
    block: Option<PartialSample>,
    frames: VecDeque<Frame>,
    /// How many samples were dropped because they were not whole.
    pub(crate) torn: u64,
    /// How many were dropped for having more processors than a frame may.
    pub(crate) oversized: u64,
    /// Whether anything has shown that this is a trace, if only a torn one.
    pub(crate) is_trace: bool,
}

impl Capture {
    /// Tells whether the line is part of the trace.
    pub(super) fn take(&mut self, text: &str, envelope: Envelope) -> bool {
        self.is_trace |= text.contains("ms: gomaxprocs=");
        let Some(start) = text.find(MARKER) else { return self.take_detail(text) };
        self.close_block(true);
        let Some(header) = SchedLine::parse(&text[start..]) else {
            self.torn += text.matches(MARKER).count() as u64;
            return false;
        };
        let sample = SchedSample { header, envelope, states: Vec::new(), goroutines: None };
        if sample.header.processors as usize > Limit::Processors.most() {
            self.oversized += 1;
        } else if sample.header.is_detailed {
            self.block = Some(PartialSample {
                sample,
                goroutines: 0,
                is_interrupted: false,
                has_gap: false,
            });
        } else {
            self.frames.push_back(self.runs.frame(&sample, self.torn));
        }
        true
    }

    fn take_detail(&mut self, text: &str) -> bool {
        let Some(block) = &mut self.block else { return false };
        let Some(detail) = Detail::find(text) else {
            block.is_interrupted |= !text.is_empty();
            // However a G line is torn, this piece of it is written whole.
            block.has_gap |= text.contains(": status=");
            return false;
        };
        block.is_interrupted = false;
        let SchedSample { header, states, .. } = &mut block.sample;
        match detail {
            Detail::P { id, status, ticks, queue }
                if id as usize == states.len() && id < header.processors =>
            {
                header.queues.push(queue);
                header.ticks.push(ticks);
                states.push(match status {
                    0 => State::Halted,
                    // The second is a system call, through which the goroutine keeps its P.
                    1 | 2 => State::Running,
                    _ => State::Unknown,
                });
            }
            Detail::P { .. } => block.has_gap = true,
            Detail::M { spinning_on } => {
                if let Some(state @ State::Running) =
                    spinning_on.and_then(|id| states.get_mut(id as usize))
                {
                    *state = State::Searching;
                }
            }
            Detail::G { status } => block.goroutines += u64::from(!DEAD.contains(&status)),
        }
        true
    }

    /// The goroutines are counted only if something follows them, for else more may be missing.
    fn close_block(&mut self, is_followed: bool) {
        let Some(PartialSample { mut sample, goroutines, is_interrupted, has_gap }) =
            self.block.take()
        else {
            return;
        };
        if sample.states.len() < sample.header.processors as usize {
            self.torn += 1;
            return;
        }
        let is_whole = (is_followed || is_interrupted) && !has_gap && goroutines > 0;
        sample.goroutines = is_whole.then_some(goroutines);
        self.frames.push_back(self.runs.frame(&sample, self.torn));
    }

    /// The stream has ended.
    pub(super) fn finish(&mut self) {
        self.close_block(false);
    }

    pub(crate) fn next_frame(&mut self) -> Option<Frame> {
        self.frames.pop_front()
    }

    /// Whether the other processes have gone on for some time without this one.
    pub(crate) fn has_left_behind(&self, source: &Source) -> bool {
        self.runs.has_left_behind(source)
    }
}
