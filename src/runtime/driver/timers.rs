//! One processor's timers. Any worker may fire them, so that none waits for a processor that is held.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use hdrhistogram::Histogram;
use sparktop_model::latency::empty_histogram;

use super::heap::{DeadlineHeap, Key};
use crate::lock::Unpoisoned;

pub(crate) struct Timers {
    /// No timer here is due before this. A cancellation does not raise it, so that setting the next
    /// timeout wakes nobody. It is written under the lock.
    earliest_ns: AtomicU64,
    /// No waker is woken or dropped under this lock.
    queue: Mutex<TimerQueue>,
}

struct TimerQueue {
    wakers: DeadlineHeap<Waker>,
    lateness: Histogram<u64>,
    is_closed: bool,
}

pub(super) enum Checked {
    Pending,
    /// It has fired, or shutdown has cancelled it. Its key is void.
    Gone {
        is_closed: bool,
    },
}

impl Timers {
    pub(super) const NEVER: u64 = u64::MAX;

    pub(super) fn new() -> Self {
        let queue = TimerQueue {
            wakers: DeadlineHeap::new(),
            lateness: empty_histogram(),
            is_closed: false,
        };
        Self { earliest_ns: AtomicU64::new(Self::NEVER), queue: Mutex::new(queue) }
    }

    #[inline]
    pub(crate) fn earliest_ns(&self) -> u64 {
        self.earliest_ns.load(Relaxed)
    }

    pub(crate) fn pending(&self) -> u64 {
        self.queue.lock().unpoisoned().wakers.len() as u64
    }

    pub(super) fn has_due(&self, now_ns: u64) -> bool {
        self.earliest_ns() <= now_ns
            && self.queue.lock().unpoisoned().wakers.earliest().is_some_and(|it| it <= now_ns)
    }

    /// Also returns whether it is the new earliest. It calls `accepted` before the timer can fire.
    #[inline]
    pub(super) fn set(
        &self,
        deadline_ns: u64,
        waker: Waker,
        accepted: impl FnOnce(),
    ) -> Option<(Key, bool)> {
        let mut queue = Some(self.queue.lock().unpoisoned()).filter(|it| !it.is_closed)?;
        accepted();
        let is_earliest = deadline_ns < self.earliest_ns();
        if is_earliest {
            self.earliest_ns.store(deadline_ns, Relaxed);
        }
        Some((queue.wakers.insert(deadline_ns, waker), is_earliest))
    }

    pub(super) fn check(&self, key: Key, waker: &Waker) -> Checked {
        let mut queue = self.queue.lock().unpoisoned();
        let Some(known) = queue.wakers.value(key) else {
            queue.wakers.release(key);
            return Checked::Gone { is_closed: queue.is_closed };
        };
        let _earlier = (!known.will_wake(waker)).then(|| std::mem::replace(known, waker.clone()));
        drop(queue);
        Checked::Pending
    }

    /// Returns its waker, unless it has fired.
    #[inline]
    pub(super) fn cancel(&self, key: Key) -> Option<Waker> {
        self.queue.lock().unpoisoned().wakers.release(key)
    }

    pub(crate) fn fire(&self, now_ns: u64, wakers: &mut Vec<Waker>) {
        let mut queue = self.queue.lock().unpoisoned();
        while let Some((deadline_ns, waker)) = queue.wakers.pop_due(now_ns) {
            // It grows to fit.
            let _ = queue.lateness.record(now_ns - deadline_ns);
            wakers.push(waker);
        }
        self.earliest_ns.store(queue.wakers.earliest().unwrap_or(Self::NEVER), Relaxed);
    }

    pub(super) fn add_lateness_to(&self, all: &mut Histogram<u64>) {
        // It grows to fit.
        let _ = all.add(&self.queue.lock().unpoisoned().lateness);
    }

    pub(super) fn close(&self) -> Vec<Waker> {
        let mut queue = self.queue.lock().unpoisoned();
        queue.is_closed = true;
        std::iter::from_fn(|| Some(queue.wakers.pop_due(Self::NEVER)?.1)).collect()
    }
}
