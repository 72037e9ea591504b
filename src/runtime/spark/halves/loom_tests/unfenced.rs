//! The two races of Note "Unfenced", each also with either of its fences weakened.

use std::panic::Location;

use loom::sync::Arc;
use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::{Acquire, Release};
use loom::thread;

use super::{Leaf, Owner, thief};
use crate::runtime::fence;
use crate::runtime::sleep::loom_tests::WithoutDriver;
use crate::runtime::sleep::{HaltHooks, Sleep, SleepKind, Work};
use crate::runtime::spark::halves::deque::{Deque, Fence};
use crate::runtime::spark::halves::{Awaited, Forker, Host, fork_unfenced, next_join_is_unfenced};
use crate::runtime::spark::{Notifier, UnfencedWorkers};
use crate::runtime::sync::{ModelledFence, model};
use crate::stats::block::SharedCounterBlock;

impl<H: Host> Host for &H {
    fn announce_half(&self) {
        H::announce_half(self);
    }

    fn await_thief(&self, half: Awaited<'_>) {
        H::await_thief(self, half);
    }

    fn half_pruned(&self) {}
}

/// What `join` does: the unfenced path if that is open, and else the fenced one.
fn join(host: &impl Host, forker: &Forker<'_>, a: impl FnOnce(), b: impl FnOnce() + Send) {
    fork_unfenced(host, Location::caller(), a, b, |site, a, b| forker.fork(host, site, (a, b)));
}

#[test]
fn each_unfenced_half_runs_once() {
    model(|| {
        fence::register();
        let (owner, leaves) = (Owner::new(), <[Leaf; 3]>::default());
        let thief = thief(&owner, 2);
        owner.halves.own(|forker| {
            forker.allow_unfenced(3);
            let join = |a: &dyn Fn(), leaf: &Leaf| {
                assert!(next_join_is_unfenced());
                join(&*owner, forker, a, || leaf.run());
            };
            join(&|| join(&|| {}, &leaves[0]), &leaves[1]);
            join(&|| {}, &leaves[2]);
            assert!(!next_join_is_unfenced());
        });
        assert_eq!(leaves.map(|leaf| leaf.runs()), [1; 3]);
        assert_eq!(thief.join().unwrap() + owner.halves.0.taken_back(), 3);
    });
}

/// On the bare deque, where a half that is taken twice does no harm.
fn pop_races_with_theft() {
    fence::register();
    let deque = Arc::new(Deque::new(1, ()));
    deque.lock().owner_is_unfenced = true;
    // SAFETY: this thread is the only one to push, and the deque is empty.
    unsafe { deque.push(std::ptr::null_mut(), Fence::LeftToOthers) };
    let thief = thread::spawn({
        let deque = Arc::clone(&deque);
        move || deque.steal(|()| true, drop).is_some()
    });
    let popped = deque.pop(Fence::LeftToOthers);
    assert!(popped != thief.join().unwrap(), "taken twice or lost");
}

#[test]
fn an_unfenced_half_is_popped_or_stolen() {
    model(pop_races_with_theft);
}

#[test]
fn without_the_light_fence_a_half_is_taken_twice() {
    ModelledFence::Light.breaks(pop_races_with_theft, "taken twice");
}

#[test]
fn without_the_heavy_fence_a_half_is_taken_twice() {
    ModelledFence::Heavy.breaks(pop_races_with_theft, "taken twice");
}

/// A worker that forks, and one that sleeps when it finds nothing to steal.
struct Pair {
    owner: Arc<Owner>,
    sleep: Sleep,
    unfenced: UnfencedWorkers,
    counters: SharedCounterBlock,
}

impl Host for Pair {
    fn announce_half(&self) {
        self.sleep.announce_fenced(Work::Spark, &self.counters);
    }

    fn await_thief(&self, half: Awaited<'_>) {
        self.owner.await_thief(half);
    }

    fn half_pruned(&self) {}
}

impl WithoutDriver for Pair {}

impl HaltHooks for Pair {
    fn sees_work(&self, _: SleepKind) -> bool {
        let halves = &self.owner.halves;
        self.unfenced.last_look(|| halves.len() > 0, || halves.force_slow_path())
    }

    fn falls_asleep(&self) {}

    fn resumes_ticks(&self) {}
}

/// The first half of an unfenced join blocks until the second has run, so a sleeper that never
/// hears of that one is a deadlock.
fn push_races_with_halt() {
    fence::register();
    let pair = Arc::new(Pair {
        owner: Owner::new(),
        sleep: Sleep::new(1),
        unfenced: UnfencedWorkers::default(),
        counters: SharedCounterBlock::default(),
    });
    let (has_run, ran) = (Arc::new(AtomicBool::new(false)), Notifier::default());
    let sleeper = thread::spawn({
        let (pair, has_run) = (Arc::clone(&pair), Arc::clone(&has_run));
        move || {
            pair.sleep.begin_search();
            while !has_run.load(Acquire) {
                if !pair.owner.rob(None) {
                    pair.sleep.halt(0, (SleepKind::UntilWoken, false), &*pair);
                    thread::yield_now();
                }
            }
        }
    });
    pair.owner.halves.own(|forker| {
        pair.unfenced.enter(forker, 3);
        forker.fork(&*pair, Location::caller(), (|| {}, || {}));
        let is_done = || has_run.load(Acquire);
        let wait = || {
            while !is_done() {
                ran.wait(None, is_done);
            }
        };
        join(&*pair, forker, wait, || {
            has_run.store(true, Release);
            ran.notify();
        });
        pair.unfenced.leave(forker);
    });
    sleeper.join().unwrap();
}

#[test]
fn a_sleeper_hears_of_an_unfenced_half() {
    model(push_races_with_halt);
}

#[test]
fn without_the_light_fence_a_sleeper_misses_a_half() {
    ModelledFence::Light.breaks(push_races_with_halt, "deadlock");
}

#[test]
fn without_the_heavy_fence_a_sleeper_misses_a_half() {
    ModelledFence::Heavy.breaks(push_races_with_halt, "deadlock");
}
