//! A shared graph of thunks, sparked carelessly enough to meet every fate.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sparktop::{Cluster, Thunk};

use crate::plan::{Invocation, Setting, Workload, WorkloadResult, expect};

const LAYERS: u64 = 4;
/// Rounds of mixing in one node, which take some microseconds.
const EFFORT: u32 = 2000;

const WIDTH: Setting = Setting {
    name: "width",
    help: "Thunks in each of the four layers; more than a pool holds makes sparks overflow",
    default: 6000,
    accepted: 1..=1_000_000,
};
const CUTOFF: Setting = Setting {
    name: "cutoff",
    help: "This many lowest layers are not sparked",
    default: 0,
    accepted: 0..=LAYERS,
};

pub(crate) const THUNKS: Workload = Workload {
    name: "thunks",
    about: "A shared graph of thunks, whose sparks are duds, fizzle, overflow and get pruned",
    caption: "Sparks tab: every fate at once. The call sites tell which line wastes its sparks, and how.",
    round: "one graph",
    settings: &[WIDTH, CUTOFF],
    run,
};

fn run(cluster: &Cluster, job: &Invocation) -> WorkloadResult {
    let (width, cutoff) = (job.get(&WIDTH) as usize, job.get(&CUTOFF));
    let expected = plain_total(width);
    let mut rounds = 0;
    while job.limit.allows(rounds) {
        let evaluations = Arc::new(AtomicU64::new(0));
        expect("the total", cluster.install(|| lazy_total(width, cutoff, &evaluations)), expected)?;
        expect("the number of evaluations", evaluations.load(Relaxed), LAYERS * width as u64)?;
        rounds += 1;
    }
    Ok(rounds)
}

/// Each node needs two of the layer below, and so is needed by two of the layer above.
fn lazy_total(width: usize, cutoff: u64, evaluations: &Arc<AtomicU64>) -> u64 {
    let mut layer: Vec<Thunk<u64>> = Vec::new();
    for height in 0..LAYERS {
        let node = |index| {
            let inputs = (height > 0).then(|| inputs(&layer, index).map(Thunk::clone));
            let evaluations = Arc::clone(evaluations);
            Thunk::new(move || {
                evaluations.fetch_add(1, Relaxed);
                mix(inputs.map_or([index as u64; 2], |inputs| inputs.map(|it| *it.force())))
            })
        };
        layer = (0..width).map(node).collect();
        if height >= cutoff {
            // Guesses that turn out not to be needed are pruned.
            for guess in (0..width as u64 / 10).map(|seed| Thunk::new(move || mix([seed, seed]))) {
                guess.spark();
            }
            // More than the pool holds overflow, and those that we force first fizzle.
            for node in &layer {
                node.spark();
            }
        }
    }
    let total = layer.iter().rev().fold(0, |total, node| total ^ node.force());
    // These come too late, and are duds.
    for node in layer.iter().filter(|_| cutoff < LAYERS).step_by(4) {
        node.spark();
    }
    total
}

fn plain_total(width: usize) -> u64 {
    let mut layer = Vec::from_iter((0..width as u64).map(|index| mix([index; 2])));
    for _ in 1..LAYERS {
        layer = (0..width).map(|index| mix(inputs(&layer, index).map(|&it| it))).collect();
    }
    layer.iter().fold(0, |total, value| total ^ value)
}

fn inputs<T>(below: &[T], index: usize) -> [&T; 2] {
    [&below[index], &below[(index + 1) % below.len()]]
}

fn mix([a, b]: [u64; 2]) -> u64 {
    (0..EFFORT)
        .fold(a, |state, _| (state ^ b).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29) ^ 1)
}
