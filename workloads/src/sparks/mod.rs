//! Workloads of sparks. Those that are benchmarked are generic over the [`Fork`], so that every
//! library runs the same code.

pub(crate) mod fib;
pub(crate) mod mandelbrot;
pub(crate) mod mixed;
pub(crate) mod nqueens;
pub(crate) mod quicksort;
pub(crate) mod sumeuler;
pub(crate) mod thunks;

use std::ops::Range;

use sparktop::Cluster;

pub use self::fib::Fib;
pub use self::mandelbrot::Mandelbrot;
pub use self::nqueens::Queens;
pub use self::quicksort::Quicksort;
pub use self::sumeuler::SumEuler;
use crate::plan::{Invocation, WorkloadError, WorkloadResult, expect};

/// A library's way to run two closures in parallel.
pub trait Fork {
    /// What it passes down through the recursion. Most libraries need nothing.
    type Scope<'s>;

    /// Runs both, and gives both results.
    #[track_caller]
    fn join<RA: Send, RB: Send>(
        scope: &mut Self::Scope<'_>,
        a: impl FnOnce(&mut Self::Scope<'_>) -> RA + Send,
        b: impl FnOnce(&mut Self::Scope<'_>) -> RB + Send,
    ) -> (RA, RB);
}

impl Fork for crate::tasks::Sparktop {
    type Scope<'s> = ();

    #[inline(always)]
    fn join<RA: Send, RB: Send>(
        (): &mut (),
        a: impl FnOnce(&mut ()) -> RA + Send,
        b: impl FnOnce(&mut ()) -> RB + Send,
    ) -> (RA, RB) {
        sparktop::join(move || a(&mut ()), move || b(&mut ()))
    }
}

/// One after the other, in plain calls.
pub struct Sequential;

impl Fork for Sequential {
    type Scope<'s> = ();

    #[inline(always)]
    fn join<RA: Send, RB: Send>(
        (): &mut (),
        a: impl FnOnce(&mut ()) -> RA + Send,
        b: impl FnOnce(&mut ()) -> RB + Send,
    ) -> (RA, RB) {
        (a(&mut ()), b(&mut ()))
    }
}

/// A fork-join computation whose answer is a number.
pub trait Problem: Sized + Sync {
    /// Reads its settings and makes its input.
    fn new(job: &Invocation) -> Self;

    /// The answer, found in parallel.
    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64;

    /// The answer, found in another way that makes no sparks.
    fn expected(&self) -> u64;

    /// Compares an answer with [`Self::expected`].
    fn check(answer: u64, expected: u64) -> Result<(), WorkloadError> {
        expect("the answer", answer, expected)
    }
}

/// Solves the problem once per round. An operation is one solution.
fn run<P: Problem>(cluster: &Cluster, job: &Invocation) -> WorkloadResult {
    let problem = P::new(job);
    let expected = problem.expected();
    let mut rounds = 0;
    while job.limit.allows(rounds) {
        P::check(cluster.install(|| problem.solve::<crate::tasks::Sparktop>(&mut ())), expected)?;
        rounds += 1;
    }
    Ok(rounds)
}

/// Sums `term` over `range`, which is halved until a piece has at most `cutoff` numbers.
fn sum_over<F: Fork>(
    scope: &mut F::Scope<'_>,
    range: Range<u64>,
    cutoff: u64,
    term: &(impl Fn(u64) -> u64 + Sync),
) -> u64 {
    if range.end - range.start <= cutoff.max(1) {
        return range.map(term).sum();
    }
    let middle = range.start.midpoint(range.end);
    let (lower, upper) = F::join(
        scope,
        |scope| sum_over::<F>(scope, range.start..middle, cutoff, term),
        |scope| sum_over::<F>(scope, middle..range.end, cutoff, term),
    );
    lower + upper
}
