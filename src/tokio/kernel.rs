//! The kernel's figures for one worker, over the times in which its thread was known.

use std::sync::Arc;

use sparktop_model::frame::{OsState, ProcessorData};
use sparktop_model::values::Counters;

use super::report::WorkerThread;

#[derive(Default)]
pub(super) struct KernelTrail {
    thread: Option<Arc<WorkerThread>>,
    /// That thread's own totals, which include what it did before it was this worker.
    latest: Counters,
    total: Counters,
}

impl KernelTrail {
    /// Reads `/proc` only if the thread is another one than before.
    pub(super) fn follow(&mut self, thread: Option<&Arc<WorkerThread>>) {
        if thread.map(|it| it.id) != self.thread.as_ref().map(|it| it.id) {
            self.refresh();
            (self.thread, self.latest) = (thread.cloned(), Counters::default());
            self.refresh();
        }
    }

    pub(super) fn add_to(&mut self, row: &mut ProcessorData) {
        (row.tid, row.os_state) = self.refresh().unzip();
        row.counters.add_all(&self.total);
    }

    /// Returns the thread's id and state, if it is known and has not ended.
    fn refresh(&mut self) -> Option<(u32, OsState)> {
        let thread = self.thread.as_ref()?.kernel.as_ref()?;
        let view = thread.read();
        for (counter, now) in view.counters.iter() {
            self.total.add(counter, now.saturating_sub(self.latest.get(counter).unwrap_or(now)));
            self.latest.set(counter, now);
        }
        Some((thread.tid, view.state?))
    }
}
