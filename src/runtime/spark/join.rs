//! `join`: its fast path, and the slower one that samples, overflows, or enters a cluster.

use std::panic::Location;

use super::halves::fork_in_a_hurry;
use crate::runtime::worker::CurrentWorker;
use super::{CallSite, install};
use crate::runtime::context::{self, Context};

/// Runs `a` and `b`, in parallel if a processor is idle, and returns both results.
///
/// `b` becomes a spark while `a` runs here. If nobody has stolen it by then, it runs here too, and
/// the whole call has cost a few nanoseconds and no allocation. If it was stolen, this thread helps
/// only with joins inside `b`, or sleeps: so it is safe to hold a lock that neither half takes.
///
/// It works in tasks and in [`Cluster::install`](crate::Cluster::install). Inside `block_on` it moves
/// to a processor first. Outside a cluster it runs both in place.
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
    fork_in_a_hurry(CurrentWorker, site, a, b, join_slowly)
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
        Context::Visitor(handle) => install(&handle.home.shared, site, || {
            context::with(|context| {
                context.worker().expect("install runs on a worker").join(site, a, b)
            })
        }),
        Context::Outside | Context::Reaper(_) => (a(), b()),
    })
}
