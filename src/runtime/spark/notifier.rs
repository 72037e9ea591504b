//! Sleeping until a condition that lives elsewhere comes true.

use std::time::Duration;

use crate::lock::Unpoisoned;
use crate::runtime::sync::{Condvar, Mutex};

/// It outlives the condition, which may be gone the moment that it is true.
#[derive(Default)]
pub(crate) struct Notifier {
    listeners: Mutex<usize>,
    condvar: Condvar,
}

impl Notifier {
    /// Returns when `done` holds, or after `limit`, or now and then for no reason.
    pub(crate) fn wait(&self, limit: Option<Duration>, done: impl Fn() -> bool) {
        let mut listeners = self.listeners.lock().unpoisoned();
        if done() {
            return;
        }
        *listeners += 1;
        listeners = match limit {
            Some(limit) => self.condvar.wait_timeout(listeners, limit).unpoisoned().0,
            None => self.condvar.wait(listeners).unpoisoned(),
        };
        *listeners -= 1;
    }

    /// Call it after making the condition true.
    pub(crate) fn notify(&self) {
        if *self.listeners.lock().unpoisoned() > 0 {
            self.condvar.notify_all();
        }
    }
}
