//! The tasks that have returned `Pending`, so that shutdown can reach them.
//!
//! A task that ends in its first poll is never enrolled, which keeps spawning cheap. Until that
//! poll ends it is in a queue or on a worker, where shutdown finds it anyway.

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use slab::Slab;

use super::Meta;
use super::cell::TaskRef;
use crate::lock::Unpoisoned;

/// Below this capacity, giving memory back is not worth the time.
const SMALL: usize = 1024;

#[derive(Default)]
pub(crate) struct Registry(Mutex<Registered>);

#[derive(Default)]
struct Registered {
    tasks: Slab<TaskRef<Meta>>,
    peak: usize,
    closed: bool,
}

/// A task's key in its registry, plus one. Written only by the task, under the registry's lock.
#[derive(Default)]
pub(super) struct RegistryKey(AtomicU32);

impl RegistryKey {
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
    /// Returns false if the task must end instead, because shutdown came first.
    pub(super) fn enrol(&self, task: &TaskRef<Meta>) -> bool {
        let meta = task.metadata();
        let mut enrolled = self.0.lock().unpoisoned();
        if enrolled.closed {
            return false;
        }
        let registry_key = u32::try_from(enrolled.tasks.insert(task.clone()) + 1);
        meta.registry_key
            .0
            .store(registry_key.expect("fewer than 2³² tasks fit in memory"), Relaxed);
        enrolled.peak = enrolled.peak.max(enrolled.tasks.len());
        true
    }

    pub(super) fn remove(&self, meta: &Meta) {
        let mut enrolled = self.0.lock().unpoisoned();
        if let Some(key) = meta.registry_key.key() {
            enrolled.tasks.try_remove(key);
            meta.registry_key.0.store(0, Relaxed);
        }
        if enrolled.tasks.capacity() > SMALL && enrolled.tasks.len() <= enrolled.peak / 8 {
            enrolled.tasks.shrink_to_fit();
            enrolled.peak = enrolled.tasks.len();
        }
    }

    /// Refuses all later tasks, and hands over the present ones.
    pub(crate) fn close(&self) -> impl Iterator<Item = TaskRef<Meta>> + use<> {
        let mut enrolled = self.0.lock().unpoisoned();
        enrolled.closed = true;
        std::mem::take(&mut enrolled.tasks).into_iter().map(|(_, task)| task)
    }
}
