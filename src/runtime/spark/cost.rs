//! What making one spark costs here, measured once by running the real code on a private pool.
//! Timing real sparks is no use: a clock read takes several times as long as a join.

use std::hint::black_box;
use std::panic::Location;
use std::sync::OnceLock;
use std::time::Instant;

use super::halves::{Awaited, Host, fork_in_a_hurry};
use super::{Ledger, Pool, Thunk, ThunkSpark, fence};
use crate::stats::sparks::Fate;

const BATCHES: usize = 5;
const BATCH: usize = 200;

/// Nanoseconds for one spark that nobody steals. Caches are warm, so real ones cost a little more.
#[derive(Clone, Copy)]
pub(crate) struct SparkCosts {
    pub(crate) join_ns: f64,
    pub(crate) thunk_ns: f64,
}

struct Alone;

impl Host for Alone {
    fn announce_half(&self) {}

    fn await_thief(&self, _: Awaited<'_>) {}

    fn half_pruned(&self) {}
}

impl Ledger for Alone {
    fn created(&self) {}

    fn ended(&self, _: &ThunkSpark, _: Fate) {}
}

impl SparkCosts {
    pub(crate) fn measured(uses_membarrier: bool) -> Self {
        static COSTS: [OnceLock<SparkCosts>; 2] = [const { OnceLock::new() }; 2];
        let fences = !(uses_membarrier && fence::heavy_works());
        *COSTS[usize::from(fences)].get_or_init(|| Self::measure(fences))
    }

    fn measure(fences: bool) -> Self {
        let (pool, site) = (Pool::new(BATCH * BATCHES), Location::caller());
        let join_ns = pool.halves.own(|forker| {
            forker.hurry(if fences { 0 } else { u64::MAX });
            let nothing = || black_box(());
            let slowly = |site, a, b| forker.fork(&Alone, site, (a, b));
            fastest(|| _ = fork_in_a_hurry(Alone, site, nothing, nothing, slowly))
        });
        let thunk_ns = fastest(|| {
            let thunk = Thunk::new(|| ());
            pool.offer(thunk.new_spark(site), &Alone);
            black_box(thunk.force());
        });
        Self { join_ns, thunk_ns }
    }
}

/// The fastest batch is the one that the machine disturbed least.
fn fastest(operation: impl Fn()) -> f64 {
    let batch = |_| {
        let start = Instant::now();
        (0..BATCH).for_each(|_| operation());
        start.elapsed().as_nanos() as f64 / BATCH as f64
    };
    (0..BATCHES).map(batch).fold(f64::INFINITY, f64::min)
}
