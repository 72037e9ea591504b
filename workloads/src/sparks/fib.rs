//! Fibonacci numbers by plain recursion: with no cut-off, almost nothing but joins.

use super::{Fork, Problem};
use crate::plan::{Invocation, Setting, Workload};

const N: Setting =
    Setting { name: "n", help: "Which Fibonacci number", default: 35, accepted: 0..=60 };
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "Numbers up to this are computed without sparks",
    default: 0,
    accepted: 0..=60,
};

pub(crate) const FIB: Workload = Workload {
    name: "fib",
    about: "Fibonacci numbers by recursion, with a join at every step",
    caption: "Sparks tab: millions of tiny sparks, nearly all inlined. Making them is most of the work.",
    round: "one computation",
    settings: &[N, CUTOFF],
    run: super::run::<Fib>,
};

/// The n-th Fibonacci number.
pub struct Fib {
    pub(super) n: u64,
    pub(super) cutoff: u64,
}

impl Problem for Fib {
    fn new(job: &Invocation) -> Self {
        Self { n: job.get(&N), cutoff: job.get(&CUTOFF) }
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        match self.cutoff {
            ..=1 => without_cutoff::<F>(scope, self.n),
            cutoff => with_cutoff::<F>(scope, self.n, cutoff),
        }
    }

    fn expected(&self) -> u64 {
        (0..self.n).fold((0, 1), |(this, next), _| (next, this + next)).0
    }
}

fn without_cutoff<F: Fork>(scope: &mut F::Scope<'_>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = F::join(
        scope,
        move |scope| without_cutoff::<F>(scope, n - 1),
        move |scope| without_cutoff::<F>(scope, n - 2),
    );
    a + b
}

fn with_cutoff<F: Fork>(scope: &mut F::Scope<'_>, n: u64, cutoff: u64) -> u64 {
    if n <= cutoff {
        return without_cutoff::<super::Sequential>(&mut (), n);
    }
    let (a, b) = F::join(
        scope,
        move |scope| with_cutoff::<F>(scope, n - 1, cutoff),
        move |scope| with_cutoff::<F>(scope, n - 2, cutoff),
    );
    a + b
}
