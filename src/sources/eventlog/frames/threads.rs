//! The threads of a log that have not ended.

use foldhash::HashMap;

use super::sites::SiteNumber;

/// About 50 MB. Further threads are counted, but have no label and no ready wait.
pub(super) const MOST_THREADS: usize = 900_000;
/// Room for those that are no tasks, of which only a few are alive at a time.
const RESERVE: usize = 10_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Task,
    Spark,
    Install,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Blocked,
    Ready,
    Running,
    /// In the middle of a poll, it waits for a stolen half or a thunk.
    Suspended,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Thread {
    pub(super) kind: Kind,
    pub(super) phase: Phase,
    pub(super) site: SiteNumber,
    /// When it became ready, or when its suspended poll began.
    pub(super) since_ns: u64,
}

#[derive(Default)]
pub(super) struct Threads {
    alive: HashMap<u32, Thread>,
    pub(super) has_overflowed: bool,
}

impl Threads {
    /// A log can begin, or be read, after a thread's creation.
    #[inline]
    fn entry(&mut self, id: u32, most: usize) -> Option<&mut Thread> {
        if self.alive.len() < most {
            return Some(self.alive.entry(id).or_default());
        }
        self.has_overflowed = true;
        self.alive.get_mut(&id)
    }

    pub(super) fn set_kind(&mut self, id: u32, kind: Kind) {
        if let Some(thread) = self.entry(id, MOST_THREADS + RESERVE) {
            thread.kind = kind;
        }
    }

    /// Gives the thread as it was before.
    #[inline]
    pub(super) fn run(&mut self, id: u32) -> Thread {
        let Some(thread) = self.entry(id, MOST_THREADS) else { return Thread::default() };
        std::mem::replace(thread, Thread { phase: Phase::Running, ..*thread })
    }

    #[inline]
    pub(super) fn enter(&mut self, id: u32, phase: Phase, since_ns: u64) {
        let reserve = if phase == Phase::Suspended { RESERVE } else { 0 };
        if let Some(thread) = self.entry(id, MOST_THREADS + reserve) {
            (thread.phase, thread.since_ns) = (phase, since_ns);
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, id: u32, now_ns: u64) {
        if let Some(thread) = self.alive.get_mut(&id).filter(|it| it.phase == Phase::Blocked) {
            (thread.phase, thread.since_ns) = (Phase::Ready, now_ns);
        }
    }

    /// Gives whether it is running.
    pub(super) fn label(&mut self, id: u32, site: SiteNumber) -> bool {
        self.entry(id, MOST_THREADS).is_some_and(|thread| {
            thread.site = site;
            thread.phase == Phase::Running
        })
    }

    #[inline]
    pub(super) fn end(&mut self, id: u32) -> Kind {
        self.alive.remove(&id).unwrap_or_default().kind
    }
}
