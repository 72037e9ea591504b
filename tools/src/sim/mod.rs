//! Predicting a traced run on other machines. `docs/simulator.md` has the models and their limits.
//!
//! ```text
//! trace ─▶ graph ─┬▶ critical path ─┬▶ prediction
//!       machine ──┴▶ engine ────────┴▶ a simulated trace
//! ```

mod bottleneck;
mod critical;
mod engine;
mod graph;
mod machine;
mod observer;
mod outcome;
mod prediction;
mod saving;
#[cfg(test)]
mod tests;

pub use bottleneck::Bottleneck;
pub use graph::{Graph, GraphError};
pub use machine::{Costs, Machine, Migration, Model, SparkPriority};
pub use outcome::{ProcessorTotals, Statistics};
pub use prediction::{PathPart, Prediction, SimulatedRun, SparkSizes};
pub use saving::{SaveError, save};
