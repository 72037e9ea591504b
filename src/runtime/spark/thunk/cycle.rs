//! Telling a wait for a thunk that would never end.
//!
//! Comparing thread ids would miss a thunk that forces itself from a stolen half, and two thunks
//! that need each other on two processors. Those would panic on one processor and hang on two.

use std::sync::Mutex;

use slab::Slab;

use crate::lock::Unpoisoned;
use crate::runtime::spark::halves::scope;

/// Every wait in the process that holds up the evaluation of some thunk.
static WAITS: Mutex<Slab<Wait>> = Mutex::new(Slab::new());

struct Wait {
    held_up: Vec<usize>,
    awaited: usize,
}

/// Keeps a wait on record until it is dropped.
pub(super) struct Waiting(Option<usize>);

/// Records that the running code waits for `thunk`, unless `thunk` is waiting for the running code.
pub(super) fn wait_for(thunk: usize) -> Option<Waiting> {
    let held_up = scope::enclosing_thunks();
    if held_up.is_empty() {
        return Some(Waiting(None));
    }
    let mut waits = WAITS.lock().unpoisoned();
    let mut needed = vec![thunk];
    let mut next = 0;
    while let Some(&thunk) = needed.get(next) {
        if held_up.contains(&thunk) {
            return None;
        }
        for (_, wait) in waits.iter() {
            if wait.held_up.contains(&thunk) && !needed.contains(&wait.awaited) {
                needed.push(wait.awaited);
            }
        }
        next += 1;
    }
    Some(Waiting(Some(waits.insert(Wait { held_up, awaited: thunk }))))
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(key) = self.0 {
            WAITS.lock().unpoisoned().remove(key);
        }
    }
}
