//! Predicting a traced run on other machines. `docs/simulator.md` has the models and their limits.
//!
//! ```text
//! trace ─▶ graph ─┬▶ critical path ─┬▶ prediction
//!       machine ──┴▶ engine ────────┴▶ a simulated trace
//! ```

mod critical;
mod engine;
mod graph;
mod limit;
mod machine;
mod outcome;
mod prediction;
mod saving;
#[cfg(test)]
mod tests;
mod witness;

pub use graph::{Graph, GraphError};
pub use limit::Limit;
pub use machine::{Costs, Machine, Migration, Model, SparkPriority};
pub use outcome::{ProcessorTotals, Statistics};
pub use prediction::{PathPart, Prediction, Run, SparkSizes};
pub use saving::{SaveError, save};
