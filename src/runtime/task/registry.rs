//! The tasks that have returned `Pending`, so that abort and shutdown can reach them.
//!
//! A task that ends in its first poll is never enrolled, which keeps spawning cheap. Until that
//! poll ends it is in a queue or on a worker, where both find it anyway.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::Waker;

use slab::Slab;

use super::Meta;
use crate::lock::Unpoisoned;

/// Below this capacity, giving memory back is not worth the time.
const SMALL: usize = 1024;

#[derive(Default)]
pub(crate) struct Registry(Mutex<Enrolled>);

#[derive(Default)]
struct Enrolled {
    wakers: Slab<Waker>,
    peak: usize,
    closed: bool,
}

/// A task's key in its registry, plus one. Written only by the task, under the registry's lock.
#[derive(Default)]
pub(super) struct Ticket(AtomicU32);

impl Ticket {
    #[inline]
    pub(super) fn is_issued(&self) -> bool {
        self.key().is_some()
    }

    #[inline]
    fn key(&self) -> Option<usize> {
        (self.0.load(Relaxed) as usize).checked_sub(1)
    }
}

impl Registry {
    /// Returns false if the task must end instead, because abort or shutdown came first.
    pub(super) fn enrol(&self, meta: &Meta, waker: &Waker) -> bool {
        let mut enrolled = self.0.lock().unpoisoned();
        if enrolled.closed || meta.aborted.load(Relaxed) {
            return false;
        }
        let ticket = u32::try_from(enrolled.wakers.insert(waker.clone()) + 1);
        meta.ticket.0.store(ticket.expect("fewer than 2³² tasks fit in memory"), Relaxed);
        enrolled.peak = enrolled.peak.max(enrolled.wakers.len());
        true
    }

    pub(super) fn remove(&self, meta: &Meta) {
        let mut enrolled = self.0.lock().unpoisoned();
        if let Some(key) = meta.ticket.key() {
            enrolled.wakers.try_remove(key);
            meta.ticket.0.store(0, Relaxed);
        }
        if enrolled.wakers.capacity() > SMALL && enrolled.wakers.len() <= enrolled.peak / 8 {
            enrolled.wakers.shrink_to_fit();
            enrolled.peak = enrolled.wakers.len();
        }
    }

    /// Makes the task end at its next turn, and gives it one.
    pub(super) fn abort(&self, meta: &Meta) {
        meta.aborted.store(true, Release);
        // The lock orders this against `enrol`: either we find the waker, or it finds the flag.
        let enrolled = self.0.lock().unpoisoned();
        let waker = meta.ticket.key().and_then(|key| enrolled.wakers.get(key)).cloned();
        drop(enrolled);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Refuses all later tasks, and hands over the wakers of the present ones.
    pub(crate) fn close(&self) -> impl Iterator<Item = Waker> + use<> {
        let mut enrolled = self.0.lock().unpoisoned();
        enrolled.closed = true;
        std::mem::take(&mut enrolled.wakers).into_iter().map(|(_, waker)| waker)
    }
}
