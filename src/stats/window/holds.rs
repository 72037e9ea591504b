//! Which holds on a processor are faults.

use crate::stats::frame::{Doing, ProcessorData};

impl ProcessorData {
    /// How long a task has held it. A spark, an `install` or a wait in a `join` is meant to run to
    /// its end, so their holds do not count.
    pub fn held_by_task_ns(&self) -> Option<u64> {
        self.held_ns.filter(|_| matches!(self.doing, None | Some(Doing::Task)))
    }
}
