//! Sparks: hints that some work could run in parallel.
//!
//! There are two kinds. A *half* is the second closure of a [`join()`], and lives on its caller's
//! stack. The other is a [`Thunk`]. Each worker's [`Pool`] holds both, under one bound.

#[cfg(doctest)]
mod compile_fail;
mod cost;
pub(crate) mod halves;
mod install;
mod join;
mod notifier;
mod pool;
mod thunk;
mod unfenced;

pub(crate) use self::cost::{join_cost_ns, thunk_cost_ns};
pub(crate) use self::install::{INSTALL_EVENTS, Installs, install};
pub use self::join::join;
pub(crate) use self::notifier::Notifier;
pub(crate) use self::pool::{FateRecorder, Pool};
pub use self::thunk::Thunk;
pub(crate) use self::thunk::{Claimed, ThunkSpark};
pub(crate) use self::unfenced::UnfencedWorkers;
pub(crate) use crate::stats::site::CallSite;
