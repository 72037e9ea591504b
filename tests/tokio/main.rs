//! The Tokio adapter. CI runs these with and without `--cfg tokio_unstable`, and on the oldest Tokio.

#![cfg(target_os = "linux")]

#[path = "../runtime/child.rs"]
mod child;
mod common;
mod hogs;
mod holds;
mod labels;
mod lifecycle;
mod metrics;
