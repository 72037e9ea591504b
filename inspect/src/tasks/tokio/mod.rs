//! Tokio. Each thread's [`context`] leads to its runtime and its task. A [`runtime`] has counters, and lists of tasks.

mod context;
mod runtime;

pub(super) use self::context::Contexts;
pub(super) use self::runtime::Runtime;
