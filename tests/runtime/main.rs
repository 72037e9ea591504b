//! The library through its public API. Tests that need a process to themselves are in `process.rs`.

mod blocking;
mod common;
mod counters;
mod endings;
mod fairness;
mod frames;
mod hogs;
mod joins;
mod laws;
mod lifecycle;
mod preemption;
mod settings;
mod shutdown;
mod sockets;
mod spark_samples;
mod spark_trees;
mod thunks;
mod timers;
mod wakes;
