//! The unbounded part of a ready queue, which any thread may fill.

use std::collections::VecDeque;
use std::ops::Range;

use crate::lock::Unpoisoned;
use crate::runtime::sync::Mutex;
use crate::runtime::sync::atomic::AtomicU64;
use crate::runtime::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// An emptied inbox keeps room for this many items and gives the rest back.
const KEPT_CAPACITY: usize = 1024;

pub(crate) struct Inbox<T> {
    contents: Mutex<InboxState<T>>,
    /// Counts of all items ever taken and put. Written under the lock, read without it.
    head: AtomicU64,
    tail: AtomicU64,
}

struct InboxState<T> {
    items: VecDeque<T>,
    closed: bool,
}

impl<T> Inbox<T> {
    pub(crate) fn new() -> Self {
        Self {
            contents: Mutex::new(InboxState { items: VecDeque::new(), closed: false }),
            head: AtomicU64::new(0),
            tail: AtomicU64::new(0),
        }
    }

    /// The positions of the items now in the inbox.
    #[inline]
    pub(crate) fn span(&self) -> Range<u64> {
        let head = self.head.load(Acquire);
        head..self.tail.load(Acquire)
    }

    /// Gives the item back if the inbox is closed. Otherwise it calls `accepted` before anyone can
    /// take the item, so that a push is always counted before its pop.
    pub(crate) fn push(&self, item: T, accepted: impl FnOnce()) -> Result<(), T> {
        let mut contents = self.contents.lock().unpoisoned();
        if contents.closed {
            return Err(item);
        }
        accepted();
        contents.items.push_back(item);
        self.tail.store(self.tail.load(Relaxed) + 1, Release);
        Ok(())
    }

    /// Passes up to `how_many(len)` of the oldest items to `receive`, and returns their number.
    pub(crate) fn take(&self, how_many: impl FnOnce(u64) -> u64, receive: impl FnMut(T)) -> u64 {
        if self.span().is_empty() {
            return 0;
        }
        let items = &mut self.contents.lock().unpoisoned().items;
        let count = how_many(items.len() as u64).min(items.len() as u64);
        // Items reach their next queue before they leave this count, so a look at the inbox and
        // then at that queue cannot miss them.
        items.drain(..count as usize).for_each(receive);
        self.head.store(self.head.load(Relaxed) + count, Release);
        if items.is_empty() {
            items.shrink_to(KEPT_CAPACITY);
        }
        count
    }

    pub(crate) fn pop(&self) -> Option<T> {
        let mut oldest = None;
        self.take(|_| 1, |item| oldest = Some(item));
        oldest
    }

    /// Refuses every later push. What is inside can still be taken.
    pub(crate) fn close(&self) {
        self.contents.lock().unpoisoned().closed = true;
    }
}
