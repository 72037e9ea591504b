//! Whether the calling thread runs a worker, and which.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};

/// What Tokio says of the calling thread. It goes on naming a worker that it has handed on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkerIndex {
    Known(usize),
    NoWorker,
    /// This release of Tokio has no such function.
    Untold,
}

impl From<Option<usize>> for WorkerIndex {
    fn from(index: Option<usize>) -> Self {
        index.map_or(Self::NoWorker, Self::Known)
    }
}

impl WorkerIndex {
    #[allow(
        dead_code,
        unused_imports,
        clippy::useless_conversion,
        reason = "which depends on Tokio's version"
    )]
    pub(super) fn of_this_thread() -> Self {
        fn worker_index() -> WorkerIndex {
            WorkerIndex::Untold
        }
        {
            // If Tokio has the name, this hides ours.
            use tokio::runtime::*;
            worker_index().into()
        }
    }
}

/// Asks Tokio: it puts off the wake of a `yield_now` only on a thread that has a worker's core. That
/// costs the worker one more look at its I/O driver, so it is not for every poll.
pub(super) fn holds_core() -> bool {
    #[derive(Default)]
    struct Flag(AtomicBool);

    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
        }
    }

    thread_local!(static WOKEN: Arc<Flag> = Arc::default());
    let asked = WOKEN.try_with(|woken| {
        woken.0.store(false, Relaxed);
        let waker = Waker::from(Arc::clone(woken));
        let _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
        !woken.0.load(Relaxed)
    });
    asked == Ok(true)
}

/// Whether this thread has held a core in a poll with this kind of waker. A `block_on` inside
/// `block_in_place` has another kind.
pub(super) fn is_usual(waker: &Waker) -> bool {
    USUAL.try_with(|usual| usual.borrow().contains(&kind(waker))) == Ok(true)
}

pub(super) fn note_as_usual(waker: &Waker) {
    const MOST_KINDS: usize = 16;

    if !is_usual(waker) {
        let _ = USUAL.try_with(|usual| {
            usual.borrow_mut().truncate(MOST_KINDS - 1);
            usual.borrow_mut().push(kind(waker));
        });
    }
}

thread_local!(static USUAL: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

fn kind(waker: &Waker) -> usize {
    std::ptr::from_ref(waker.vtable()).addr()
}
