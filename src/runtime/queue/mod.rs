//! A processor's ready queue: a lock-free ring that the owner fills, and behind it a locked inbox
//! for overflow and for other threads. Any thread can take from both, so no task is private.

mod inbox;
#[cfg(all(test, sparktop_loom))]
mod loom_tests;
mod ring;

use std::cell::Cell;

use crossbeam_utils::CachePadded;

use self::inbox::Inbox;
pub(crate) use self::ring::Pointer;
use self::ring::{CAPACITY, Producer, Ring};

pub(crate) struct ReadyQueue<T: Pointer> {
    ring: Ring<T>,
    inbox: CachePadded<Inbox<T>>,
}

/// One of the two parts of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueuePart {
    Ring,
    Inbox,
}

/// Stands for the tasks that were in a queue at one moment.
#[derive(Clone, Copy)]
pub(crate) struct QueuePosition {
    ring_tail: u64,
    inbox_tail: u64,
}

/// What a thief got.
pub(crate) struct Stolen<T> {
    /// The task to run now.
    pub(crate) task: T,
    /// How many more went to the thief's own queue.
    pub(crate) moved: u64,
}

impl<T: Pointer> ReadyQueue<T> {
    pub(crate) fn new() -> Self {
        Self { ring: Ring::new(), inbox: CachePadded::new(Inbox::new()) }
    }

    /// Panics on a second call.
    pub(crate) fn owner(&self) -> Owner<'_, T> {
        Owner { queue: self, ring: self.ring.producer(), overflowing: Cell::new(false) }
    }

    /// The inbox is read first, because tasks move from there to the ring.
    #[inline]
    pub(crate) fn len(&self) -> u64 {
        let inbox = self.inbox.span();
        inbox.end - inbox.start + self.ring.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether all that waits here is at most one task, which the owner pushed itself.
    pub(crate) fn is_at_most_lone(&self) -> bool {
        self.inbox.span().is_empty() && self.ring.len() <= 1
    }

    /// See [`Inbox::push`].
    pub(crate) fn send(&self, task: T, accepted: impl FnOnce()) -> Result<(), T> {
        self.inbox.push(task, accepted)
    }

    /// Takes one task, from the part `first` if it has any.
    pub(crate) fn pop(&self, first: QueuePart) -> Option<T> {
        match first {
            QueuePart::Ring => self.ring.pop().or_else(|| self.inbox.pop()),
            QueuePart::Inbox => self.inbox.pop().or_else(|| self.ring.pop()),
        }
    }

    pub(crate) fn mark(&self) -> QueuePosition {
        QueuePosition { inbox_tail: self.inbox.span().end, ring_tail: self.ring.span().end }
    }

    /// The part in which a task still waits that was there at `mark`.
    pub(crate) fn waiting_since(&self, mark: QueuePosition) -> Option<QueuePart> {
        if self.ring.span().start < mark.ring_tail {
            Some(QueuePart::Ring)
        } else {
            (self.inbox.span().start < mark.inbox_tail).then_some(QueuePart::Inbox)
        }
    }

    /// Refuses every later [`Self::send`].
    pub(crate) fn close(&self) {
        self.inbox.close();
    }
}

/// A processor's hold on its own queue.
pub(crate) struct Owner<'a, T: Pointer> {
    queue: &'a ReadyQueue<T>,
    ring: Producer<'a, T>,
    /// Set while older tasks wait in the inbox for room. New ones must then queue behind them, or
    /// a full ring of yielding tasks would starve the inbox.
    overflowing: Cell<bool>,
}

impl<'a, T: Pointer> Owner<'a, T> {
    pub(crate) fn queue(&self) -> &'a ReadyQueue<T> {
        self.queue
    }

    /// Returns how many tasks the ring now holds, or the task if it has to go to the inbox.
    #[inline]
    pub(crate) fn push(&self, task: T) -> Result<u64, T> {
        if self.overflowing.get() {
            return Err(task);
        }
        self.ring.push(task).inspect_err(|_| self.overflowing.set(true))
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<T> {
        if self.overflowing.get() || !self.queue.inbox.span().is_empty() {
            self.refill();
        }
        self.queue.ring.pop_and_prefetch()
    }

    /// Moves tasks from the inbox to the back of the ring: a backlog in batches, others at once.
    #[inline(never)]
    fn refill(&self) {
        let room = self.ring.room();
        if !self.overflowing.get() || room >= CAPACITY / 2 {
            let mut left_behind = false;
            let as_many_as_fit = |waiting| {
                left_behind = waiting > room;
                room
            };
            self.queue.inbox.take(as_many_as_fit, |task| self.keep(task));
            self.overflowing.set(left_behind);
        }
    }

    /// Takes the older half of one part of `victim`: of `first`, if that has any tasks.
    pub(crate) fn steal(&self, victim: &ReadyQueue<T>, first: QueuePart) -> Option<Stolen<T>> {
        let from_ring = || {
            let (task, moved) = self.ring.steal_half(&victim.ring)?;
            Some(Stolen { task, moved })
        };
        match first {
            QueuePart::Ring => from_ring().or_else(|| self.steal_inbox(victim)),
            QueuePart::Inbox => self.steal_inbox(victim).or_else(from_ring),
        }
    }

    fn steal_inbox(&self, victim: &ReadyQueue<T>) -> Option<Stolen<T>> {
        let most = self.ring.room().min(CAPACITY / 2) + 1;
        let mut oldest = None;
        let taken = victim.inbox.take(
            |waiting| waiting.div_ceil(2).min(most),
            |task| if oldest.is_none() { oldest = Some(task) } else { self.keep(task) },
        );
        Some(Stolen { task: oldest?, moved: taken - 1 })
    }

    fn keep(&self, task: T) {
        assert!(self.ring.push(task).is_ok(), "the caller made sure of room");
    }
}

#[cfg(all(test, not(sparktop_loom)))]
mod tests {
    use super::*;

    fn push(owner: &Owner<'_, Box<u64>>, number: u64) {
        if let Err(task) = owner.push(Box::new(number)) {
            owner.queue().send(task, || {}).unwrap();
        }
    }

    #[test]
    fn order_is_kept_through_overflow() {
        let queue = ReadyQueue::new();
        let owner = queue.owner();
        let backlog = 3 * CAPACITY;
        (0..backlog).for_each(|number| push(&owner, number));
        for expected in 0..3 * backlog {
            assert_eq!(*owner.pop().unwrap(), expected);
            push(&owner, expected + backlog);
            assert_eq!(queue.len(), backlog);
        }
    }

    #[test]
    fn a_thief_takes_the_older_half_and_a_mark_tells_when_the_old_tasks_are_gone() {
        let (victim, thief) = (ReadyQueue::new(), ReadyQueue::new());
        let (victim_owner, thief_owner) = (victim.owner(), thief.owner());
        (0..5).for_each(|number| push(&victim_owner, number));
        let mark = victim.mark();

        let stolen = thief_owner.steal(&victim, QueuePart::Inbox).unwrap();
        assert_eq!((*stolen.task, stolen.moved, thief.len()), (0, 2, 2));
        assert_eq!(victim.waiting_since(mark), Some(QueuePart::Ring));

        push(&victim_owner, 5);
        assert_eq!([victim_owner.pop(), victim_owner.pop()], [3, 4].map(|it| Some(Box::new(it))));
        assert_eq!(victim.waiting_since(mark), None);
    }
}
