//! [`label`](crate::label) on a Tokio worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use tokio::runtime::{self, Handle};

use super::core;
use super::report::Outer;
use super::reports::Reports;
use crate::stats::site::SiteId;

thread_local! {
    /// Spares a poll the lock on the list of runtimes.
    static RECENT: RefCell<Option<Lookup>> = const { RefCell::new(None) };
    /// The runtime whose poll this thread has begun in a report and not yet ended.
    pub(super) static POLLING: Cell<Option<runtime::Id>> = const { Cell::new(None) };
}

/// Clones count in the `Rc`, which no other core touches.
type LocalReports = Rc<Arc<Reports>>;

struct Lookup {
    key: (runtime::Id, u64),
    reports: Option<LocalReports>,
}

/// Ends a label's part of a poll when dropped, so also in a panic.
pub(crate) struct Entered {
    reports: LocalReports,
    index: usize,
    depth: Nesting,
}

enum Nesting {
    Outermost { was_polling: Option<runtime::Id> },
    Inner(Outer),
}

/// Does nothing unless this thread is a worker of a watched runtime. Threads in `spawn_blocking`,
/// `block_in_place` or a multi-thread runtime's `block_on` are not.
pub(crate) fn enter_label(label: SiteId, waker: &Waker) -> Option<Entered> {
    let reports = current_reports().filter(|reports| reports.is_watched())?;
    let index = reports.own_index()?;
    let report = &reports.all[index];
    if !core::is_usual(waker) || !report.is_ours() {
        if !core::holds_core() {
            report.release();
            return None;
        }
        core::note_as_usual(waker);
    }
    let depth = if POLLING.get() == Some(reports.runtime) {
        // If the poll has lost its report, it must not take it back. See Note "Handing on".
        Nesting::Inner(report.enter_part(label)?)
    } else {
        report.begin_poll(label);
        Nesting::Outermost { was_polling: POLLING.replace(Some(reports.runtime)) }
    };
    Some(Entered { reports, index, depth })
}

impl Drop for Entered {
    fn drop(&mut self) {
        let report = &self.reports.all[self.index];
        match self.depth {
            Nesting::Inner(outer) => report.leave_part(outer),
            Nesting::Outermost { was_polling } => {
                report.end_poll();
                POLLING.set(was_polling);
            }
        }
    }
}

fn current_reports() -> Option<LocalReports> {
    let reports_made = Some(Reports::made_so_far()).filter(|&made| made > 0)?;
    let key = (Handle::try_current().ok()?.id(), reports_made);
    let found = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        recent.take_if(|lookup| lookup.key != key);
        let look_up = || Lookup { key, reports: Reports::find(key.0).map(Rc::new) };
        recent.get_or_insert_with(look_up).reports.clone()
    });
    found.ok()?
}
