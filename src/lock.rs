//! Locking that ignores poison.

use std::sync::{LockResult, PoisonError};

/// No lock in this crate is held while user code runs, so poison tells us nothing, and a second
/// panic would only harm the watched program further.
pub(crate) trait Unpoisoned<T> {
    fn unpoisoned(self) -> T;
}

impl<T> Unpoisoned<T> for LockResult<T> {
    #[inline]
    fn unpoisoned(self) -> T {
        self.unwrap_or_else(PoisonError::into_inner)
    }
}
