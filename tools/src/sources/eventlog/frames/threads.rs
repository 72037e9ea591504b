//! The threads of a log that have not ended.

use foldhash::HashMap;

use super::sites::SiteNumber;

/// About 50 MB. Further threads are counted, but have no label and no ready wait.
pub(super) const MOST_THREADS: usize = 900_000;
/// Room for those that are no tasks, of which only a few are alive at a time.
const RESERVE: usize = 10_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ThreadRole {
    #[default]
    Task,
    Spark,
    Install,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ThreadPhase {
    #[default]
    Blocked,
    Ready,
    Running,
    /// In the middle of a poll, it waits for a stolen half or a thunk.
    Suspended,
}

#[derive(Clone, Copy, Default)]
pub(super) struct LoggedThread {
    pub(super) kind: ThreadRole,
    pub(super) phase: ThreadPhase,
    pub(super) site: SiteNumber,
    /// When it became ready, or when its suspended poll began.
    pub(super) since_ns: u64,
}

#[derive(Default)]
pub(super) struct LoggedThreads {
    alive: HashMap<u32, LoggedThread>,
    pub(super) has_overflowed: bool,
}

impl LoggedThreads {
    /// A log can begin, or be read, after a thread's creation.
    #[inline]
    fn entry(&mut self, id: u32, most: usize) -> Option<&mut LoggedThread> {
        if self.alive.len() < most {
            return Some(self.alive.entry(id).or_default());
        }
        self.has_overflowed = true;
        self.alive.get_mut(&id)
    }

    pub(super) fn set_kind(&mut self, id: u32, kind: ThreadRole) {
        if let Some(thread) = self.entry(id, MOST_THREADS + RESERVE) {
            thread.kind = kind;
        }
    }

    /// Gives the thread as it was before.
    #[inline]
    pub(super) fn run(&mut self, id: u32) -> LoggedThread {
        let Some(thread) = self.entry(id, MOST_THREADS) else { return LoggedThread::default() };
        std::mem::replace(thread, LoggedThread { phase: ThreadPhase::Running, ..*thread })
    }

    #[inline]
    pub(super) fn enter(&mut self, id: u32, phase: ThreadPhase, since_ns: u64) {
        let reserve = if phase == ThreadPhase::Suspended { RESERVE } else { 0 };
        if let Some(thread) = self.entry(id, MOST_THREADS + reserve) {
            (thread.phase, thread.since_ns) = (phase, since_ns);
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, id: u32, now_ns: u64) {
        if let Some(thread) = self.alive.get_mut(&id).filter(|it| it.phase == ThreadPhase::Blocked)
        {
            (thread.phase, thread.since_ns) = (ThreadPhase::Ready, now_ns);
        }
    }

    /// Gives whether it is running.
    pub(super) fn label(&mut self, id: u32, site: SiteNumber) -> bool {
        self.entry(id, MOST_THREADS).is_some_and(|thread| {
            thread.site = site;
            thread.phase == ThreadPhase::Running
        })
    }

    #[inline]
    pub(super) fn end(&mut self, id: u32) -> ThreadRole {
        self.alive.remove(&id).unwrap_or_default().kind
    }
}
