//! Sparks: hints that some work could run in parallel.
//!
//! There are two kinds. A *half* is the second closure of a [`join()`], and lives on its caller's
//! stack. The other is a [`Thunk`]. Each worker's [`Pool`] holds both, under one bound.

mod bell;
#[cfg(doctest)]
mod compile_fail;
mod cost;
pub(crate) mod fence;
pub(crate) mod halves;
mod install;
mod join;
mod pool;
mod thunk;

pub(crate) use self::bell::Bell;
pub(crate) use self::cost::{join_cost_ns, thunk_cost_ns};
pub(crate) use self::install::{Installs, install};
pub use self::join::join;
pub(crate) use self::pool::{Ledger, Pool};
pub use self::thunk::Thunk;
pub(crate) use self::thunk::{Claimed, ThunkSpark};

/// Where a spark was made.
pub(crate) type CallSite = &'static std::panic::Location<'static>;
