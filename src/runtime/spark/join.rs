//! `join`: its fast path, and the slower one that samples, overflows, or enters a cluster.

use std::cell::Cell;
use std::panic::Location;
use std::time::Duration;

use sparktop_model::catalogue::Counter;
use sparktop_model::sparks::Fate;

use super::halves::fork_unfenced;
use super::{CallSite, install};
use crate::finally::Finally;
use crate::runtime::context::{self, Context};
use crate::runtime::shared::Shared;
use crate::runtime::worker::CurrentWorker;
use crate::stats::block::Count;
use crate::trace::Mark;

/// Runs `a` and `b`, in parallel if a processor is idle, and returns both results.
///
/// `b` becomes a spark while `a` runs here. If nobody has stolen it by then, it runs here too, and
/// the whole call has cost a few nanoseconds and no allocation. If it was stolen, this thread helps
/// only with joins inside `b`, or sleeps: so it is safe to hold a lock that neither half takes.
///
/// It works in tasks and in [`Cluster::install`](crate::Cluster::install). Inside `block_on` it moves
/// to a processor first, unless none is free within 100 ms. Outside a cluster it runs both in place.
///
/// ```
/// fn sum(numbers: &[u64]) -> u64 {
///     if numbers.len() < 1000 {
///         return numbers.iter().sum();
///     }
///     let (left, right) = numbers.split_at(numbers.len() / 2);
///     let (left, right) = sparktop::join(|| sum(left), || sum(right));
///     left + right
/// }
///
/// let numbers: Vec<u64> = (1..=100_000).collect();
/// let cluster = sparktop::Cluster::builder().build().unwrap();
/// assert_eq!(cluster.install(|| sum(&numbers)), 5_000_050_000);
/// ```
///
/// # Panics
/// If a half panics, the other is finished or never started before the panic goes on. If both do,
/// it is the panic of `a`.
#[inline(always)]
#[track_caller]
pub fn join<A, B, RA, RB>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    let site = Location::caller();
    fork_unfenced(CurrentWorker, site, a, b, join_slowly)
}

#[cold]
#[inline(never)]
fn join_slowly<A, B, RA, RB>(site: CallSite, a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    context::with(|context| match context {
        Context::Worker(worker) => worker.join(site, a, b),
        Context::BlockOn(handle) if !handle.home.shared.origin.is_inherited() => {
            join_from_block_on(&handle.home.shared, site, a, b)
        }
        Context::BlockOn(_) | Context::Outside | Context::Reaper(_) => (a(), b()),
    })
}

thread_local! {
    /// Set inside a join that no worker was free to take.
    static WORKS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Moves a join from `block_on` to a worker. All of them may be waiting for a lock or a thunk that
/// this thread holds, so in the end it runs here, and counts as overflowed.
fn join_from_block_on<RA: Send, RB: Send>(
    shared: &Shared,
    site: CallSite,
    a: impl FnOnce() -> RA + Send,
    b: impl FnOnce() -> RB + Send,
) -> (RA, RB) {
    const PATIENCE: Duration = Duration::from_millis(100);

    let join_here = || {
        context::with(|context| match context.worker() {
            Some(worker) => worker.join(site, a, b),
            None => {
                shared.outside.count(Counter::SparksOverflowed);
                shared.trace(None, |lane| lane.note(Mark::SparkEnded(Fate::Overflowed)));
                let was_alone = WORKS_ALONE.replace(true);
                let _restore = Finally(|| WORKS_ALONE.set(was_alone));
                (a(), b())
            }
        })
    };
    if WORKS_ALONE.get() && shared.sleep.idle_workers() == 0 {
        return join_here();
    }
    install(shared, site, Some(PATIENCE), join_here)
}
