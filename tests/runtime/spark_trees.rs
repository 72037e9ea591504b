//! Random trees of joins and thunks give their sequential result, and keep the sparks' laws.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use sparktop::{Thunk, join};

use crate::common::*;
use crate::laws::{assert_balanced, assert_lawful, quiet_frame, with_cases};

#[derive(Clone, Debug)]
enum Tree {
    Leaf {
        value: u64,
        micros: u64,
    },
    /// Enough tiny joins for the unfenced path.
    Fib(u64),
    Panic,
    Catch(Arc<Tree>),
    Join(Arc<Tree>, Arc<Tree>),
    /// A sparked thunk of the first that both halves force, one of them after the second.
    Shared(Arc<Tree>, Arc<Tree>),
    /// A sparked thunk that nobody forces, while the tree runs.
    Guess(Arc<Tree>),
}

fn tree() -> impl Strategy<Value = Tree> {
    let leaf = prop_oneof![
        12 => (any::<u64>(), 0..150_u64).prop_map(|(value, micros)| Tree::Leaf { value, micros }),
        4 => (0..16_u64).prop_map(Tree::Fib),
        1 => Just(Tree::Panic),
    ];
    leaf.prop_recursive(9, 400, 2, |tree| {
        let tree = tree.prop_map(Arc::new);
        prop_oneof![
            6 => (tree.clone(), tree.clone()).prop_map(|(a, b)| Tree::Join(a, b)),
            3 => (tree.clone(), tree.clone()).prop_map(|(a, b)| Tree::Shared(a, b)),
            2 => tree.clone().prop_map(Tree::Catch),
            1 => tree.prop_map(Tree::Guess),
        ]
    })
}

/// It depends on the order of its arguments.
fn combine((a, b): (u64, u64)) -> u64 {
    a.wrapping_mul(31).rotate_left(7) ^ b
}

/// `None` stands for a panic.
fn sequential(tree: &Tree) -> Option<u64> {
    Some(match tree {
        Tree::Leaf { value, .. } => *value,
        Tree::Fib(n) => (0..*n).fold((0, 1), |(this, next), _| (next, this + next)).0,
        Tree::Panic => return None,
        Tree::Catch(tree) => sequential(tree).unwrap_or(1),
        Tree::Join(a, b) => combine((sequential(a)?, sequential(b)?)),
        Tree::Shared(a, b) => combine((sequential(b)? ^ sequential(a)?, sequential(a)?)),
        Tree::Guess(tree) => sequential(tree)?,
    })
}

/// Counts each call that makes a spark in `calls`.
fn parallel(tree: &Tree, calls: &Tally) -> u64 {
    let spark = |thunk: &Thunk<u64>| {
        calls.add();
        thunk.spark();
    };
    let fork = |a: &(dyn Fn() -> u64 + Sync), b: &(dyn Fn() -> u64 + Sync)| {
        calls.add();
        join(a, b)
    };
    match tree {
        Tree::Leaf { value, micros } => {
            spin_for(Duration::from_micros(*micros));
            *value
        }
        Tree::Fib(n @ ..2) => *n,
        Tree::Fib(n) => {
            let (a, b) = fork(&|| parallel(&Tree::Fib(n - 1), calls), &|| {
                parallel(&Tree::Fib(n - 2), calls)
            });
            a + b
        }
        Tree::Panic => fail("leaf"),
        Tree::Catch(tree) => catch_unwind(AssertUnwindSafe(|| parallel(tree, calls))).unwrap_or(1),
        Tree::Join(a, b) => combine(fork(&|| parallel(a, calls), &|| parallel(b, calls))),
        Tree::Shared(a, b) => {
            let (a, thunk_calls) = (Arc::clone(a), calls.clone());
            let shared = Thunk::new(move || parallel(&a, &thunk_calls));
            spark(&shared);
            let result =
                combine(fork(&|| parallel(b, calls) ^ shared.force(), &|| *shared.force()));
            spark(&shared);
            result
        }
        Tree::Guess(tree) => {
            let guess = Thunk::new(|| 0);
            spark(&guess);
            parallel(tree, calls)
        }
    }
}

proptest! {
    #![proptest_config(with_cases(200))]

    #[test]
    fn random_trees_give_their_sequential_results(
        trees in prop::collection::vec(tree(), 1..5),
        processors in 1..6_usize,
        pool in prop_oneof![1..6_usize, Just(4096)],
    ) {
        let cluster = builder(processors)
            .spark_pool(pool)
            .max_stand_ins(2)
            .time_slice(Duration::from_micros(200))
            .tally_interval(Duration::from_millis(1))
            .build()
            .unwrap();
        let (calls, frames) = (Tally::default(), cluster.subscribe());

        let in_task = |tree: &Tree| {
            let (tree, calls) = (tree.clone(), calls.clone());
            cluster.spawn(async move { parallel(&tree, &calls) })
        };
        let tasks = Vec::from_iter(trees[1..].iter().map(in_task));
        let installed = catch_unwind(AssertUnwindSafe(|| cluster.install(|| parallel(&trees[0], &calls))));
        let results = [installed.ok()].into_iter().chain(tasks.into_iter().map(|it| result_of(it).ok()));
        prop_assert_eq!(Vec::from_iter(results), Vec::from_iter(trees.iter().map(sequential)));

        let quiet = quiet_frame(&cluster);
        assert_balanced(&quiet);
        let counted = ["sparks.created", "sparks.dud", "sparks.overflowed"].map(|it| get(&quiet, it));
        prop_assert_eq!(counted.iter().sum::<u64>(), calls.get() as u64);
        assert_balanced(&cluster.shutdown());
        assert_lawful(&Vec::from_iter(frames.iter()));
    }
}
