//! Counting the ways to place queens on a chess board: an irregular search tree.

use super::{Fork, Problem};
use crate::plan::{Invocation, Setting, Workload};

/// The known answers, from a board of no squares up (OEIS A000170).
const SOLUTIONS: [u64; 17] =
    [1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14_200, 73_712, 365_596, 2_279_184, 14_772_512];

const N: Setting =
    Setting { name: "n", help: "Queens, and rows of the board", default: 13, accepted: 1..=16 };
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "This many last rows are searched without sparks",
    default: 9,
    accepted: 0..=16,
};

pub(crate) const NQUEENS: Workload = Workload {
    name: "nqueens",
    about: "Counts the ways to place queens on a board",
    caption: "Sparks tab: a good cut-off. Sparks last microseconds, and a few thefts balance the load.",
    round: "one count",
    settings: &[N, CUTOFF],
    run: super::run::<Queens>,
};

/// The n-queens problem.
pub struct Queens {
    n: u32,
    cutoff: u32,
}

/// Which squares of the next row are attacked, a bit per column.
#[derive(Clone, Copy)]
struct Board {
    /// Columns beyond the board's edge count as taken.
    columns: u32,
    left: u32,
    right: u32,
}

impl Board {
    fn free(self) -> u32 {
        !(self.columns | self.left | self.right)
    }

    fn with_queen(self, square: u32) -> Self {
        Self {
            columns: self.columns | square,
            left: (self.left | square) << 1,
            right: (self.right | square) >> 1,
        }
    }

    fn count(self) -> u64 {
        if self.columns == u32::MAX {
            return 1;
        }
        let (mut free, mut solutions) = (self.free(), 0);
        while free != 0 {
            solutions += self.with_queen(1 << free.trailing_zeros()).count();
            free &= free - 1;
        }
        solutions
    }
}

impl Problem for Queens {
    fn new(job: &Invocation) -> Self {
        Self { n: job.get(&N) as u32, cutoff: job.get(&CUTOFF) as u32 }
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        self.search::<F>(scope, Board { columns: u32::MAX << self.n, left: 0, right: 0 })
    }

    fn expected(&self) -> u64 {
        SOLUTIONS[self.n as usize]
    }
}

impl Queens {
    fn search<F: Fork>(&self, scope: &mut F::Scope<'_>, board: Board) -> u64 {
        if board.columns.count_zeros() <= self.cutoff {
            return board.count();
        }
        self.try_each::<F>(scope, board, board.free())
    }

    /// Tries the lowest of `squares` here, and the others in a spark.
    fn try_each<F: Fork>(&self, scope: &mut F::Scope<'_>, board: Board, squares: u32) -> u64 {
        if squares == 0 {
            return 0;
        }
        let (placed, others) =
            (board.with_queen(1 << squares.trailing_zeros()), squares & (squares - 1));
        if others == 0 {
            return self.search::<F>(scope, placed);
        }
        let (first, rest) = F::join(
            scope,
            |scope| self.search::<F>(scope, placed),
            |scope| self.try_each::<F>(scope, board, others),
        );
        first + rest
    }
}
