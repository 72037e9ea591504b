//! The sentences in a log's frames: what the program said, and what the numbers lack.

use std::collections::VecDeque;

use sparktop_model::catalogue::Counter::*;
use sparktop_model::catalogue::Gauge;
use sparktop_model::frame::{FrameData, Runtime};
use sparktop_model::units::time;

use super::threads::MOST_THREADS;
use crate::sources::eventlog::facts::{LONGEST_TEXT, short};

#[derive(Default)]
pub(super) struct LogNotes {
    pub(super) markers: Latest<8>,
    pub(super) messages: Latest<3>,
}

/// The last few texts, and their times.
#[derive(Default)]
pub(super) struct Latest<const N: usize> {
    texts: VecDeque<(u64, Vec<u8>)>,
    count: u64,
}

impl<const N: usize> Latest<N> {
    pub(super) fn add(&mut self, time_ns: u64, text: &[u8]) {
        let oldest = if self.texts.len() == N { self.texts.pop_front() } else { None };
        let (_, mut kept) = oldest.unwrap_or_default();
        text[..text.len().min(LONGEST_TEXT + 4)].clone_into(&mut kept);
        self.texts.push_back((time_ns, kept));
        self.count += 1;
    }

    fn note(&self, title: &str) -> Option<String> {
        let entry = |(ns, text): &(u64, Vec<u8>)| format!("`{}` at {}", short(text), time(*ns));
        let list = Vec::from_iter(self.texts.iter().map(entry)).join(", ");
        match self.count {
            0 => None,
            count if count > N as u64 => Some(format!("{title}, the last {N} of {count}: {list}.")),
            _ => Some(format!("{title}: {list}.")),
        }
    }
}

impl LogNotes {
    pub(super) fn on(&self, frame: &FrameData, has_too_many_threads: bool) -> Vec<String> {
        let dropped = frame.total.get(TraceDropped).filter(|&events| events > 0).map(|events| {
            format!("The trace lacks {events} events, so the counts that it gives are too low.")
        });
        let threads = has_too_many_threads.then(|| {
            format!("Of more than {MOST_THREADS} live threads, some have no label or ready wait.")
        });
        let gap = spark_gap(frame).map(|sparks| {
            format!(
                "{sparks} sparks were created and met no fate: GHC 9.0.2, for one, loses a pool \
                 that is full at a GC without counting it."
            )
        });
        let said = [self.markers.note("Markers"), self.messages.note("Messages")];
        [dropped, threads, gap].into_iter().chain(said).flatten().collect()
    }
}

/// Only at the end are all capabilities' counters of one moment.
fn spark_gap(frame: &FrameData) -> Option<u64> {
    let ended = frame.total.sum([SparksConverted, SparksPruned, SparksFizzled])?;
    let accounted = ended.saturating_add(frame.gauges.get(Gauge::SparksRemaining)?);
    let gap = frame.total.get(SparksCreated)?.checked_sub(accounted)?;
    (gap > 0 && frame.last && frame.source.runtime == Runtime::Ghc).then_some(gap)
}
