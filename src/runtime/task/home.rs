//! How tasks, timers and sockets keep their cluster alive.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use super::Registry;
use crate::runtime::shared::Shared;

const MOST_SPARES: usize = 256;

/// A task's link to its cluster. Each worker has one of its own for the tasks that it spawns, so
/// that spawning does not fight over one reference count.
#[repr(align(128))]
pub(crate) struct Home {
    pub(crate) shared: Arc<Shared>,
    /// Its processor's, or one past the last.
    pub(crate) index: usize,
}

impl Home {
    /// `processor` is `None` for threads that are not one.
    pub(crate) fn new(shared: Arc<Shared>, processor: Option<usize>) -> Arc<Self> {
        Arc::new(Self { index: processor.unwrap_or(shared.processors()), shared })
    }

    pub(super) fn registry(&self) -> &Registry {
        &self.shared.registries[self.index]
    }
}

/// A worker's own home, and the clones of it that ended tasks have left for new ones. To clone
/// and drop one for each task would be a fifth of a spawn's time.
pub(crate) struct OwnHome {
    home: Arc<Home>,
    spares: RefCell<Vec<Arc<Home>>>,
}

impl OwnHome {
    pub(crate) fn new(home: Arc<Home>) -> Self {
        Self { home, spares: RefCell::default() }
    }

    #[inline]
    pub(super) fn take_clone(&self) -> Arc<Home> {
        self.spares.borrow_mut().pop().unwrap_or_else(|| Arc::clone(&self.home))
    }

    /// Drops it unless it is a clone of ours, and there is room.
    #[inline]
    pub(super) fn recycle(&self, home: Arc<Home>) {
        let mut spares = self.spares.borrow_mut();
        if Arc::ptr_eq(&home, &self.home) && spares.len() < MOST_SPARES {
            spares.push(home);
        }
    }
}

impl Deref for OwnHome {
    type Target = Arc<Home>;

    #[inline]
    fn deref(&self) -> &Arc<Home> {
        &self.home
    }
}
