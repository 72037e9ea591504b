//! What is known of one socket, and who waits for it.
//!
//! The poller reports edges. So a socket counts as ready from an event until a call would block, and
//! that call clears it only if no event has come since it looked.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;

use mio::event::Event;
use slab::Slab;

use crate::lock::Unpoisoned;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// These two are shifted by the direction. A new socket is worth a try before its first event.
const READY: u64 = 1;
const UNTRIED: u64 = 1 << 2;
const BOTH: u64 = 0b11;
/// It has had a hang-up, an error or urgent data, so a short read does not mean that nothing is left.
const IRREGULAR: u64 = 1 << 4;
const SHUT_DOWN: u64 = 1 << 5;
const EVENT: u64 = 1 << 6;

pub(super) struct Readiness {
    state: AtomicU64,
    /// No waker is woken or dropped under this lock.
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    /// By direction, the latest caller of a `poll_` function.
    polled: [Option<Waiter>; 2],
    /// Futures, of which any number may wait in one direction.
    awaited: Slab<(Direction, Option<Waiter>)>,
}

pub(crate) struct Waiter {
    pub(crate) waker: Waker,
    /// The worker on which it began to wait.
    pub(crate) worker: Option<u16>,
}

/// Where an operation keeps its waiter.
pub(super) enum Slot {
    Polled,
    Awaited(Option<usize>),
}

/// The state at one moment.
#[derive(Clone, Copy)]
pub(super) struct Seen(u64);

impl Seen {
    #[inline]
    pub(super) fn is_ready(self, direction: Direction) -> bool {
        self.0 & (READY << direction as u32 | SHUT_DOWN) != 0
    }

    #[inline]
    pub(super) fn is_worth_a_try(self, direction: Direction) -> bool {
        self.is_ready(direction) || self.0 & UNTRIED << direction as u32 != 0
    }

    #[inline]
    pub(super) fn is_irregular(self) -> bool {
        self.0 & IRREGULAR != 0
    }

    #[inline]
    pub(super) fn is_shut_down(self) -> bool {
        self.0 & SHUT_DOWN != 0
    }
}

impl Readiness {
    pub(super) fn new() -> Self {
        Self { state: AtomicU64::new(UNTRIED * BOTH), waiters: Mutex::default() }
    }

    #[inline]
    pub(super) fn see(&self) -> Seen {
        Seen(self.state.load(Acquire))
    }

    #[inline]
    pub(super) fn clear(&self, direction: Direction, seen: Seen) {
        let bits = (READY | UNTRIED) << direction as u32;
        let _ = self.state.fetch_update(AcqRel, Acquire, |it| {
            (it / EVENT == seen.0 / EVENT).then_some(it & !bits)
        });
    }

    /// Returns false, and leaves no waiter, if the socket has become ready.
    pub(super) fn wait(&self, direction: Direction, slot: &mut Slot, waiter: Waiter) -> bool {
        let mut waiters = self.waiters.lock().unpoisoned();
        // An event changes the state before it takes the lock.
        if self.see().is_ready(direction) {
            return false;
        }
        let _earlier = match slot {
            Slot::Polled => waiters.polled[direction as usize].replace(waiter),
            Slot::Awaited(key) => {
                let key = *key.get_or_insert_with(|| waiters.awaited.insert((direction, None)));
                waiters.awaited[key].1.replace(waiter)
            }
        };
        drop(waiters);
        true
    }

    /// Gives up the slot, and returns its waiter.
    pub(super) fn leave(&self, direction: Direction, slot: &Slot) -> Option<Waiter> {
        match *slot {
            Slot::Polled => self.waiters.lock().unpoisoned().polled[direction as usize].take(),
            Slot::Awaited(key) => {
                key.and_then(|key| self.waiters.lock().unpoisoned().awaited.remove(key).1)
            }
        }
    }

    #[inline]
    pub(super) fn take_event(&self, event: &Event, woken: &mut Vec<Waiter>) {
        let has_failed = event.is_error();
        let is_readable = has_failed || event.is_readable() || event.is_read_closed();
        let is_writable = has_failed || event.is_writable() || event.is_write_closed();
        let is_irregular = has_failed || event.is_read_closed() || event.is_priority();
        let ready = u64::from(is_readable) | u64::from(is_writable) << 1;
        self.raise(ready | if is_irregular { IRREGULAR } else { 0 }, woken);
    }

    pub(super) fn shut_down(&self, woken: &mut Vec<Waiter>) {
        self.raise(SHUT_DOWN, woken);
    }

    #[inline]
    fn raise(&self, bits: u64, woken: &mut Vec<Waiter>) {
        self.state.update(AcqRel, Acquire, |it| it.wrapping_add(EVENT) | bits);
        let Waiters { polled, awaited } = &mut *self.waiters.lock().unpoisoned();
        let all = [Direction::Read, Direction::Write].into_iter().zip(polled);
        let all =
            all.chain(awaited.iter_mut().map(|(_, (direction, waiter))| (*direction, waiter)));
        woken.extend(all.filter(|it| Seen(bits).is_ready(it.0)).filter_map(|it| it.1.take()));
    }
}
