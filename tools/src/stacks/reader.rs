//! The stacks of the processes that one command shows.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use sparktop_inspect::proc::ProcFs;
use sparktop_model::evidence::Evidence;

use super::pace::Purpose;
use super::tree::EvidenceSource;
use super::watcher::{Order, Watcher};

/// How long a summary waits for a look that is under way.
const PATIENCE: Duration = Duration::from_secs(1);

const MOST_FINISHED: usize = 16;

/// Reads each process from the first time that it is asked about it.
pub struct StackReader {
    orders: Sender<Order>,
    latest: Arc<Mutex<HashMap<u32, Option<Arc<Evidence>>>>>,
    /// A process may have another source, whose frames all come at its end.
    finished: VecDeque<(u32, Arc<Evidence>)>,
}

impl StackReader {
    /// With `may_pause`, running threads are stopped for a moment where perf events are forbidden.
    pub fn start(purpose: Purpose, may_pause: bool) -> io::Result<Self> {
        let latest = Arc::<Mutex<HashMap<_, _>>>::default();
        let heard = Arc::clone(&latest);
        let hear =
            move |pid, evidence| _ = heard.lock().entry(pid).and_modify(|it| *it = Some(evidence));
        Ok(Self {
            orders: Watcher { proc: ProcFs::default(), purpose, may_pause }.start(hear)?,
            finished: VecDeque::new(),
            latest,
        })
    }

    /// Asks for a close look at one that is being read.
    pub(crate) fn alert(&self, pid: u32) {
        let _ = self.orders.send(Order::Alert(pid));
    }

    /// For a source's last frame: what is known after one more look, if the process has been read at all.
    pub fn last(&self, pid: u32) -> Option<Arc<Evidence>> {
        let (asker, answered) = bounded(0);
        let _ = self.orders.send(Order::Report(pid, asker));
        let _ = answered.recv_timeout(PATIENCE);
        let finished = || Some(Arc::clone(&self.finished.iter().rfind(|it| it.0 == pid)?.1));
        self.latest.lock().get(&pid).cloned().unwrap_or_else(finished)
    }
}

impl EvidenceSource for StackReader {
    fn latest(&mut self, pid: u32) -> Option<Arc<Evidence>> {
        let watch = || self.orders.send(Order::Watch(pid)).ok().and(None);
        self.latest.lock().entry(pid).or_insert_with(watch).clone()
    }

    fn forget(&mut self, pid: u32) {
        self.finished.extend(self.latest.lock().remove(&pid).flatten().map(|it| (pid, it)));
        self.finished.drain(..self.finished.len().saturating_sub(MOST_FINISHED));
        let _ = self.orders.send(Order::Forget(pid));
    }
}
