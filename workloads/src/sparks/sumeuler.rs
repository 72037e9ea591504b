//! The sum of Euler's totient function, a classic of parallel Haskell: later terms take longer.

use super::{Fork, Problem, sum_over};
use crate::plan::{Invocation, Setting, Workload};

const N: Setting =
    Setting { name: "n", help: "The last term", default: 2500, accepted: 1..=100_000 };
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "Up to this many terms are summed without sparks",
    default: 8,
    accepted: 0..=100_000,
};

pub(crate) const SUMEULER: Workload = Workload {
    name: "sumeuler",
    about: "Sums Euler's totient function the slow way",
    caption: "Sparks tab: the upper half takes three times as long, so the first half's owner waits and helps.",
    round: "one sum",
    settings: &[N, CUTOFF],
    run: super::run::<SumEuler>,
};

/// The number of coprime pairs up to n.
pub struct SumEuler {
    n: u64,
    cutoff: u64,
}

impl Problem for SumEuler {
    fn new(job: &Invocation) -> Self {
        Self { n: job.get(&N), cutoff: job.get(&CUTOFF) }
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        sum_over::<F>(scope, 1..self.n + 1, self.cutoff, &totient)
    }

    /// A sieve, from the fact that the totients of a number's divisors add up to it.
    fn expected(&self) -> u64 {
        let mut totients = Vec::from_iter(0..=self.n);
        for divisor in 1..totients.len() {
            for multiple in (2 * divisor..totients.len()).step_by(divisor) {
                totients[multiple] -= totients[divisor];
            }
        }
        totients.iter().sum()
    }
}

/// Not inlined, so that every library runs the very same machine code.
#[inline(never)]
fn totient(n: u64) -> u64 {
    (1..=n).filter(|&other| gcd(n as u32, other as u32) == 1).count() as u64
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
