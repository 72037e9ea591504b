//! The filling end of one worker's buffer. It never waits: what does not fit is counted and dropped.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use crossbeam_utils::sync::Unparker;
use rtrb::{Consumer, Producer, RingBuffer};

use super::mark::{Mark, Stamped};

/// Slots that only the stop of a thread may take. See Note "Loss".
const RESERVE: usize = 2;
/// The writer is woken whenever this part of a buffer has filled.
const WAKE_AT: usize = 8;

pub(super) struct MarkProducer {
    marks: Producer<Stamped>,
    /// How many more marks go in before we look at the writer's progress.
    allowance: usize,
    dropped: Arc<CachePadded<AtomicU64>>,
    writer: Unparker,
}

/// The other end.
pub(super) struct MarkConsumer {
    pub(super) capability: u16,
    pub(super) marks: Consumer<Stamped>,
}

impl MarkProducer {
    pub(super) fn new(
        capability: u16,
        slots: usize,
        dropped: Arc<CachePadded<AtomicU64>>,
        writer: Unparker,
    ) -> (Self, MarkConsumer) {
        let (marks, consumer) = RingBuffer::new(slots);
        (
            Self { marks, allowance: 0, dropped, writer },
            MarkConsumer { capability, marks: consumer },
        )
    }

    #[inline]
    pub(super) fn has_room_for(&mut self, marks: usize) -> bool {
        self.allowance >= marks || self.look() >= marks
    }

    #[cold]
    fn look(&mut self) -> usize {
        let (free, step) = (self.marks.slots(), self.marks.buffer().capacity() / WAKE_AT);
        self.allowance = free.saturating_sub(RESERVE).min(step);
        // With less room than that it has been woken already, and is stuck.
        if self.allowance == step && free <= (WAKE_AT - 1) * step + RESERVE {
            self.writer.unpark();
        }
        self.allowance
    }

    /// Returns whether it went in.
    #[inline(always)]
    pub(super) fn push(&mut self, ticks: u64, mark: Mark) -> bool {
        let fits = self.has_room_for(1);
        if fits {
            self.push_into_reserve(ticks, mark);
        } else {
            self.lose(&mark);
        }
        fits
    }

    #[inline(always)]
    pub(super) fn push_into_reserve(&mut self, ticks: u64, mark: Mark) {
        self.allowance = self.allowance.saturating_sub(1);
        let pushed = self.marks.push(Stamped { ticks, mark });
        debug_assert!(pushed.is_ok(), "one thread runs at a time, and its stop has a slot");
    }

    #[inline(always)]
    pub(super) fn lose(&self, mark: &Mark) {
        // We are its only writer.
        self.dropped.store(self.dropped.load(Relaxed) + mark.events(), Relaxed);
    }
}
