//! The kernel's figures for one worker, kept across the threads that serve as it.

use std::sync::Mutex;

use sparktop_model::frame::OsState;
use sparktop_model::values::Counters;

use crate::lock::Unpoisoned;
use crate::stats::kernel::{KernelThread, KernelView, ThreadReading};

/// The lock is held while `/proc` is read, so a thread cannot end and lose its id meanwhile.
#[derive(Default)]
pub(crate) struct KernelRecord(Mutex<KernelTotals>);

#[derive(Default)]
struct KernelTotals {
    thread: Option<KernelThread>,
    /// The last good reading of that thread, which stands in if a later one fails.
    latest: KernelView,
    /// The halt in which that reading found the thread asleep.
    asleep_in_halt: Option<u64>,
    ended_threads: Counters,
}

impl KernelTotals {
    fn refresh(&mut self) {
        let Some(thread) = &self.thread else { return };
        let view = thread.read();
        self.latest.state = view.state;
        view.counters.iter().for_each(|(counter, value)| self.latest.counters.set(counter, value));
    }
}

impl KernelRecord {
    /// Called by the thread itself.
    pub(crate) fn thread_starts(&self) {
        self.0.lock().unpoisoned().thread = KernelThread::current();
    }

    /// Called by the thread itself, while the kernel still knows it.
    pub(crate) fn thread_ends(&self) {
        let record = &mut *self.0.lock().unpoisoned();
        record.refresh();
        record.ended_threads.add_all(&std::mem::take(&mut record.latest).counters);
        record.latest.state = record.thread.take().map(|_| OsState::Ended);
        record.asleep_in_halt = None;
    }

    pub(super) fn reading(&self) -> Option<ThreadReading> {
        self.0.lock().unpoisoned().thread.as_ref()?.reading()
    }

    /// Adds the `os.*` counters, and returns the thread's id and state. `halt` numbers the halt
    /// that the worker is in, if any: one long sleep is read only once.
    pub(crate) fn read(
        &self,
        halt: Option<u64>,
        counters: &mut Counters,
    ) -> (Option<u32>, Option<OsState>) {
        let mut record = self.0.lock().unpoisoned();
        if halt.is_none() || halt != record.asleep_in_halt {
            record.refresh();
            record.asleep_in_halt = halt.filter(|_| record.latest.state == Some(OsState::Sleeping));
        }
        counters.add_all(&record.ended_threads);
        counters.add_all(&record.latest.counters);
        (record.thread.as_ref().map(|thread| thread.tid), record.latest.state)
    }
}
