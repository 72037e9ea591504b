//! Panics of users' code that must not unwind through ours.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

pub(crate) type Payload = Box<dyn Any + Send>;

/// Runs code whose panic nobody could be told of. The panic hook has already printed it.
#[inline]
pub(crate) fn quietly(action: impl FnOnce()) {
    // A payload is a value too, and may panic in turn. That one's payload is leaked.
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(action))
        && let Err(again) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        std::mem::forget(again);
    }
}

#[inline]
pub(crate) fn drop_quietly<T>(value: T) {
    quietly(|| drop(value));
}

/// The text of a panic, if it has one.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}
