//! The list of workloads.

use crate::plan::Workload;
use crate::sparks::{fib, mandelbrot, mixed, nqueens, quicksort, sumeuler, thunks};
use crate::tasks::{blocking, bursty, chains, churn, cycle, echo, hog, timers, transfer, yielding};
use crate::tour;

/// Every workload, in the order of the tour.
pub static WORKLOADS: &[Workload] = &[
    cycle::CYCLE,
    yielding::YIELD,
    churn::CHURN,
    transfer::TRANSFER,
    chains::SPAWN,
    cycle::PINGPONG,
    echo::ECHO,
    timers::TIMERS,
    timers::TIMEOUTS,
    blocking::BLOCKING,
    bursty::BURSTY,
    hog::HOG,
    fib::FIB,
    nqueens::NQUEENS,
    quicksort::QUICKSORT,
    sumeuler::SUMEULER,
    mandelbrot::MANDELBROT,
    thunks::THUNKS,
    mixed::MIXED,
    tour::tour(|cluster, job| tour::visit(WORKLOADS, cluster, job)),
];

/// The workload with this name.
pub fn find(name: &str) -> Option<&'static Workload> {
    WORKLOADS.iter().find(|workload| workload.name == name)
}
