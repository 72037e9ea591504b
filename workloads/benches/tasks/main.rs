//! The task workloads on sparktop, Tokio and async-executor. `docs/benchmarks.md` has the method.

mod fairness;
mod footprint;
mod peers;
#[path = "../support/mod.rs"]
mod support;
mod throughput;
mod tracing;
mod viewer;

fn main() {
    if footprint::act_as_child() {
        return;
    }
    throughput::report();
    fairness::report();
    footprint::report();
    viewer::report();
    tracing::report();
}
