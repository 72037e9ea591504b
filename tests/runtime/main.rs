//! The library through its public API. Tests that need a process to themselves are in `process.rs`.

mod common;
mod counters;
mod fairness;
mod frames;
mod laws;
mod lifecycle;
mod preemption;
mod settings;
mod shutdown;
mod wakes;
