//! The workloads of `sparktop watch` and of the benchmarks. They use only sparktop's public API,
//! and each checks its own result.
//!
//! This crate serves the `sparktop` binary, and may change in any release.

mod catalogue;
mod control;
mod plan;
pub mod sparks;
pub mod tasks;
mod tour;

pub use catalogue::{WORKLOADS, find};
pub use control::{Control, Stage};
pub use plan::{Invocation, Setting, Workload, WorkloadError, WorkloadPlan, WorkloadResult};
