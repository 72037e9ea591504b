//! What tasks cost beside speed, on sparktop, Tokio and async-executor. `docs/benchmarks.md` has the method.

mod fairness;
mod footprint;
#[allow(dead_code, reason = "shared with the headline benchmarks")]
mod peers;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
mod viewer;

fn main() {
    if footprint::act_as_child() {
        return;
    }
    fairness::report();
    footprint::report();
    viewer::report();
    tracing::report();
}
