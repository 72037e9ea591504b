//! The library through its public API. Tests that need a process to themselves are in `process.rs`.

mod common;
mod counters;
mod fairness;
mod frames;
mod joins;
mod laws;
mod lifecycle;
mod preemption;
mod settings;
mod shutdown;
mod spark_samples;
mod spark_trees;
mod thunks;
mod wakes;
