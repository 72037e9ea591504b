//! The thread that empties the buffers into the file.
//!
//! Note "Cut": each piece of the file holds all marks from before one moment. A task's creation or
//! stop is in its buffer before its next run is stamped, so no piece has an effect without its cause,
//! and the file is valid wherever a limit or a full disk ends it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crossbeam_utils::sync::Parker;
use sparktop_model::trace::event::{Event, NO_CAPABILITY, SparkCounts};
use sparktop_model::trace::framing::{Block, Preamble};

use super::TraceStatus;
use super::buffer::MarkConsumer;
use super::clock::{Anchor, Clock, Scales, TickScale};
use super::sink::Sink;
use super::translate::{MOST_BYTES_PER_MARK, Translator};

/// At most this much of a killed program's end is lost.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(50);
/// From each buffer. Larger pieces would leave the CPU's cache before they are written.
const MOST_MARKS_PER_PIECE: usize = 8192;
/// Fewer could all have one stamp, and then no cut would fall between them.
const FEWEST_MARKS_PER_PIECE: usize = 8;
/// For each capability's share of the file's ending, and again for the rest of that.
const ENDING_BYTES: usize = 160;

pub(super) struct TraceWriter {
    clock: Clock,
    anchor: Anchor,
    scales: Scales,
    sink: Sink,
    preamble: Preamble,
    status: Arc<TraceStatus>,
    lanes: Vec<(Translator, MarkConsumer)>,
    piece: Vec<u8>,
    /// The number of dropped events that the file has been told.
    told_dropped: u64,
}

impl TraceWriter {
    pub(super) fn new(
        clock: Clock,
        sink: Sink,
        preamble: Preamble,
        status: Arc<TraceStatus>,
    ) -> Self {
        let (anchor, lanes, piece) = (clock.anchor(), Vec::new(), Vec::new());
        Self {
            clock,
            anchor,
            sink,
            preamble,
            status,
            lanes,
            piece,
            told_dropped: 0,
            scales: Scales::default(),
        }
    }

    /// Each buffer comes through `consumers` before its first mark is made.
    pub(super) fn run(mut self, consumers: &mpsc::Receiver<MarkConsumer>, alarm: &Parker) {
        let events = self.preamble.open(&mut self.piece);
        self.write_piece(events);
        loop {
            alarm.park_timeout(BETWEEN_ROUNDS);
            let final_counts = self.status.final_counts.get().cloned();
            let now = self.clock.anchor();
            self.lanes.extend(consumers.try_iter().map(|it| (Translator::new(it.capability), it)));
            self.round(now);
            if let Some(counts) = final_counts {
                return self.finish(&counts);
            }
        }
    }

    fn round(&mut self, now: Anchor) {
        self.scales.push(TickScale::between(std::mem::replace(&mut self.anchor, now), now));
        while !self.has_stopped() {
            let capabilities = self.lanes.len().max(self.preamble.processors.into());
            let busy = self.lanes.iter().filter(|(_, consumer)| !consumer.marks.is_empty()).count();
            let room =
                (self.sink.room() as usize).saturating_sub((capabilities + 1) * ENDING_BYTES);
            let room = room / busy.max(1);
            let most = (room / MOST_BYTES_PER_MARK).min(MOST_MARKS_PER_PIECE);
            if most < FEWEST_MARKS_PER_PIECE {
                self.stop(&io::Error::other("it has reached its size limit"));
            } else if self.cut_piece(now, most) == now.ticks {
                break;
            }
        }
        if self.has_stopped() {
            self.discard_marks();
            // So that the loss is told even if the program is killed.
            if self.sink.can_rewrite() && self.status.dropped() != self.told_dropped {
                self.write_ending();
            }
        }
    }

    fn has_stopped(&self) -> bool {
        self.status.stoppage.get().is_some()
    }

    fn discard_marks(&mut self) {
        let events = self.lanes.iter_mut().filter_map(|(_, consumer)| {
            let chunk = consumer.marks.read_chunk(consumer.marks.slots()).ok()?;
            Some(chunk.into_iter().map(|it| it.mark.events()).sum::<u64>())
        });
        self.status.dropped_by_writer.fetch_add(events.sum(), Relaxed);
    }

    /// Returns the ticks of the cut. See Note "Cut".
    fn cut_piece(&mut self, now: Anchor, most: usize) -> u64 {
        let too_late = self.lanes.iter_mut().filter_map(|(_, consumer)| {
            let chunk = consumer.marks.read_chunk(most).ok()?;
            let (first, second) = chunk.as_slices();
            // Stamps that are read out of order can be a little before the first.
            let earliest = first.first()?.ticks + 1;
            Some(second.last().or(first.last())?.ticks.max(earliest))
        });
        let cut = too_late.fold(now.ticks, u64::min);
        let mut events = 0;
        for (translator, consumer) in &mut self.lanes {
            let Ok(chunk) = consumer.marks.read_chunk(consumer.marks.slots().min(most)) else {
                continue;
            };
            let (first, second) = chunk.as_slices();
            let due = first.iter().chain(second).take_while(|it| it.ticks < cut).count();
            let mut block = Block::new(&mut self.piece, consumer.capability);
            translator.translate(chunk.into_iter().take(due), &self.scales, &mut block);
            events += block.close();
        }
        let dropped = self.status.dropped();
        if cut == now.ticks && std::mem::replace(&mut self.told_dropped, dropped) != dropped {
            let mut block = Block::new(&mut self.piece, NO_CAPABILITY);
            block.add(now.ns, Event::Dropped { events: dropped });
            events += block.close();
        }
        self.write_piece(events);
        cut
    }

    fn write_piece(&mut self, events: u64) {
        match self.sink.append(&self.piece) {
            Ok(()) => _ = self.status.written.fetch_add(events, Relaxed),
            Err(error) => {
                self.status.dropped_by_writer.fetch_add(events, Relaxed);
                self.stop(&error);
            }
        }
        self.piece.clear();
    }

    fn stop(&self, why: &io::Error) {
        self.status.stoppage.get_or_init(|| why.to_string());
    }

    fn write_ending(&mut self) -> u64 {
        self.told_dropped = self.status.dropped();
        let events = self.preamble.close(self.anchor.ns, self.told_dropped, &mut self.piece);
        // A file without even its header is to stay empty.
        let has_begun = self.status.written.load(Relaxed) > 0;
        let is_written = has_begun && self.sink.put_at_end(&self.piece).is_ok();
        self.piece.clear();
        if is_written { events } else { 0 }
    }

    fn finish(mut self, counts: &[SparkCounts]) {
        if !self.has_stopped() {
            let mut events = 0;
            for (_, consumer) in &self.lanes {
                let mut block = Block::new(&mut self.piece, consumer.capability);
                if let Some(&counts) = counts.get(usize::from(consumer.capability)) {
                    block.add(self.anchor.ns, Event::SparkCounters { counts });
                }
                events += block.close();
            }
            self.write_piece(events);
        }
        let events = self.write_ending();
        self.status.written.fetch_add(events, Relaxed);
    }
}
