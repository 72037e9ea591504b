//! The primitives of the queues and the sleep protocol, which loom replaces to check that code.

#[cfg(not(all(test, sparktop_loom)))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};

#[cfg(all(test, sparktop_loom))]
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

/// Whether this is a loom build, in which capacities shrink so that the model reaches overflow.
pub(crate) const MODELLING: bool = cfg!(all(test, sparktop_loom));
