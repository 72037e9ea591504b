//! What making one spark costs here, measured by running the real code on a private pool.
//! Timing real sparks is no use: a clock read takes several times as long as a join.

use std::hint::black_box;
use std::panic::Location;
use std::time::Instant;

use sparktop_model::sparks::Fate;

use super::halves::{Awaited, Halves, Host, fork_unfenced};
use super::{FateRecorder, Pool, Thunk, ThunkSpark};
use crate::runtime::fence;

const BATCHES: usize = 5;
const JOINS: usize = 200;
const THUNKS: usize = 20;

struct Alone;

impl Host for Alone {
    fn announce_half(&self) {}

    fn await_thief(&self, _: Awaited<'_>) {}

    fn half_pruned(&self) {}
}

impl FateRecorder for Alone {
    fn created(&self) {}

    fn ended(&self, _: &ThunkSpark, _: Fate) {}
}

/// Nanoseconds for a join whose half nobody steals.
pub(crate) fn join_cost_ns(may_skip_fences: bool) -> f64 {
    let (halves, site) = (Halves::new(BATCHES * JOINS), Location::caller());
    halves.own(|forker| {
        forker.allow_unfenced(if may_skip_fences && fence::heavy_works() { u64::MAX } else { 0 });
        let nothing = || black_box(());
        let slowly = |site, a, b| forker.fork(&Alone, site, (a, b));
        fastest(JOINS, || _ = fork_unfenced(Alone, site, nothing, nothing, slowly))
    })
}

/// Nanoseconds to make, spark and force a thunk. Caches are warm, so real ones cost a little more.
pub(crate) fn thunk_cost_ns() -> f64 {
    let (pool, site) = (Pool::new(1), Location::caller());
    fastest(THUNKS, || {
        let thunk = Thunk::new(|| ());
        pool.offer(thunk.new_spark(site), &Alone);
        black_box(thunk.force());
    })
}

/// The fastest batch is the one that the machine disturbed least.
fn fastest(batch_size: usize, operation: impl Fn()) -> f64 {
    let batch = |_| {
        let start = Instant::now();
        (0..batch_size).for_each(|_| operation());
        start.elapsed().as_nanos() as f64 / batch_size as f64
    };
    (0..BATCHES).map(batch).fold(f64::INFINITY, f64::min)
}
