//! Quicksort in place: halves that borrow mutably, after a partition that is serial.

use std::sync::Mutex;

use super::{Fork, Problem};
use crate::plan::{Invocation, Setting, Workload};

const N: Setting =
    Setting { name: "n", help: "Numbers to sort", default: 2_000_000, accepted: 0..=500_000_000 };
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "Slices up to this long are sorted without sparks",
    default: 2048,
    accepted: 0..=500_000_000,
};

pub(crate) const QUICKSORT: Workload = Workload {
    name: "quicksort",
    about: "Sorts random numbers in place",
    caption: "Each sort starts with a serial partition, so processors idle before there are sparks to steal.",
    round: "one sort",
    settings: &[N, CUTOFF],
    run: super::run::<Quicksort>,
};

/// Sorting. The answer is a checksum that depends on the order.
pub struct Quicksort {
    numbers: Vec<u32>,
    cutoff: usize,
    /// Copies that are free to sort again. Faulting in a new one can take a tenth of a round.
    spare: Mutex<Vec<Vec<u32>>>,
}

impl Problem for Quicksort {
    fn new(job: &Invocation) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let numbers = (0..job.get(&N)).map(|_| random.u32(..)).collect();
        Self { numbers, cutoff: job.get(&CUTOFF) as usize, spare: Mutex::default() }
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        let spare = || self.spare.lock().expect("nothing panics under this lock");
        let mut numbers = spare().pop().unwrap_or_default();
        numbers.clone_from(&self.numbers);
        sort::<F>(scope, &mut numbers, self.cutoff.max(1));
        let answer = checksum(&numbers);
        spare().push(numbers);
        answer
    }

    fn expected(&self) -> u64 {
        let mut numbers = self.numbers.clone();
        numbers.sort();
        checksum(&numbers)
    }
}

fn sort<F: Fork>(scope: &mut F::Scope<'_>, numbers: &mut [u32], cutoff: usize) {
    if numbers.len() <= cutoff {
        return sort_leaf(numbers);
    }
    let (lower, upper) = partition(numbers);
    F::join(
        scope,
        |scope| sort::<F>(scope, lower, cutoff),
        |scope| sort::<F>(scope, upper, cutoff),
    );
}

/// Not inlined, like the next two, so that every library runs the very same machine code.
#[inline(never)]
fn sort_leaf(numbers: &mut [u32]) {
    numbers.sort_unstable();
}

/// Puts the last number in its place, and returns the smaller and the other ones.
#[inline(never)]
fn partition(numbers: &mut [u32]) -> (&mut [u32], &mut [u32]) {
    let last = numbers.len() - 1;
    let (pivot, mut smaller) = (numbers[last], 0);
    for index in 0..last {
        // Swapping every time avoids a branch that would be guessed wrong half of the time.
        let is_smaller = numbers[index] < pivot;
        numbers.swap(smaller, index);
        smaller += usize::from(is_smaller);
    }
    numbers.swap(smaller, last);
    let (lower, rest) = numbers.split_at_mut(smaller);
    (lower, &mut rest[1..])
}

#[inline(never)]
fn checksum(numbers: &[u32]) -> u64 {
    let weighted = (1_u64..).zip(numbers).map(|(position, &number)| position * u64::from(number));
    weighted.fold(0, u64::wrapping_add)
}
