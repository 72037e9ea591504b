//! A picture of the Mandelbrot set, framed so that nearly all the work is in its last rows.

use super::{Fork, Problem, sum_over};
use crate::plan::{Invocation, Setting, Workload};

const MOST_STEPS: u64 = 1000;

const SIZE: Setting =
    Setting { name: "size", help: "Rows and columns", default: 400, accepted: 1..=10_000 };
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "Up to this many rows are drawn without sparks",
    default: 1,
    accepted: 0..=10_000,
};

pub(crate) const MANDELBROT: Workload = Workload {
    name: "mandelbrot",
    about: "Draws the Mandelbrot set, in which some rows cost far more than others",
    caption: "Sparks tab: sizes at one depth differ hugely, yet thefts keep every processor busy.",
    round: "one picture",
    settings: &[SIZE, CUTOFF],
    run: super::run::<Mandelbrot>,
};

/// The answer is the number of steps taken for the whole picture.
pub struct Mandelbrot {
    size: u64,
    cutoff: u64,
}

impl Problem for Mandelbrot {
    fn new(job: &Invocation) -> Self {
        Self { size: job.get(&SIZE), cutoff: job.get(&CUTOFF) }
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        sum_over::<F>(scope, 0..self.size, self.cutoff, &|row| self.steps_in(row))
    }

    fn expected(&self) -> u64 {
        (0..self.size).map(|row| self.steps_in(row)).sum()
    }
}

impl Mandelbrot {
    /// Not inlined, so that every library runs the very same machine code.
    #[inline(never)]
    fn steps_in(&self, row: u64) -> u64 {
        let scale = 2.5 / self.size as f64;
        let imaginary = 2.5 - row as f64 * scale;
        (0..self.size).map(|column| steps_to_escape(column as f64 * scale - 2.0, imaginary)).sum()
    }
}

fn steps_to_escape(real: f64, imaginary: f64) -> u64 {
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < MOST_STEPS && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
        steps += 1;
    }
    steps
}
