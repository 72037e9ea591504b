//! Loom runs real joins against real thieves.

mod unfenced;

use std::panic::{self, AssertUnwindSafe, Location};

use loom::sync::Arc;
use loom::sync::atomic::AtomicU32;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread::{self, JoinHandle};

use super::{Awaited, Forker, Halves, Host};
use crate::runtime::spark::Notifier;
use crate::runtime::sync::model;

struct Owner {
    halves: Halves,
    half_done: Notifier,
}

impl Host for Owner {
    fn announce_half(&self) {}

    fn await_thief(&self, half: Awaited<'_>) {
        self.half_done.wait(None, || half.is_done());
    }

    fn half_pruned(&self) {}
}

impl Owner {
    fn new() -> Arc<Self> {
        Arc::new(Self { halves: Halves::new(2), half_done: Notifier::default() })
    }

    fn join(&self, forker: &Forker<'_>, a: impl FnOnce(), b: impl FnOnce() + Send) {
        forker.fork(self, Location::caller(), (a, b));
    }

    /// Returns whether it stole a half.
    fn rob(&self, awaited: Option<Awaited<'_>>) -> bool {
        let stole = self.halves.steal(awaited).map(|half| drop(half.run())).is_some();
        self.half_done.notify();
        stole
    }
}

fn thief(victim: &Arc<Owner>, tries: usize) -> JoinHandle<u64> {
    let victim = Arc::clone(victim);
    thread::spawn(move || (0..tries).map(|_| u64::from(victim.rob(None))).sum())
}

/// Counts its runs with no ordering of its own, so a stale count shows a missing one in the join.
#[derive(Default)]
struct Leaf(AtomicU32);

impl Leaf {
    fn run(&self) {
        self.0.store(self.runs() + 1, Relaxed);
    }

    fn runs(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// A nested join, and then one that reuses its slot.
fn three_joins(owner: &Owner) {
    owner.halves.own(|forker| {
        let leaves: [Leaf; 3] = Default::default();
        owner.join(forker, || owner.join(forker, || {}, || leaves[0].run()), || leaves[1].run());
        owner.join(forker, || {}, || leaves[2].run());
        assert_eq!(leaves.map(|leaf| leaf.runs()), [1; 3]);
    });
}

#[test]
fn each_half_runs_once_against_a_persistent_thief() {
    model(|| {
        let owner = Owner::new();
        let thief = thief(&owner, 2);
        three_joins(&owner);
        let stolen = thief.join().unwrap();
        assert_eq!((owner.halves.0.taken_back() + stolen, owner.halves.len()), (3, 0));
    });
}

#[test]
fn each_half_runs_once_against_two_thieves() {
    model(|| {
        let owner = Owner::new();
        let thieves = [thief(&owner, 1), thief(&owner, 1)];
        three_joins(&owner);
        let stolen: u64 = thieves.into_iter().map(|thief| thief.join().unwrap()).sum();
        assert_eq!(owner.halves.0.taken_back() + stolen, 3);
    });
}

#[test]
fn a_tally_never_takes_a_stolen_half_for_inlined() {
    model(|| {
        let owner = Owner::new();
        let thief = thief(&owner, 1);
        let tally = thread::spawn({
            let owner = Arc::clone(&owner);
            move || owner.halves.0.taken_back()
        });
        owner.halves.own(|forker| owner.join(forker, || {}, || {}));
        assert!(tally.join().unwrap() + thief.join().unwrap() <= 1);
    });
}

#[test]
fn after_a_panic_the_other_half_is_finished_or_never_started() {
    model(|| {
        let (owner, leaf) = (Owner::new(), Leaf::default());
        let thief = thief(&owner, 1);
        owner.halves.own(|forker| {
            let fail = || {
                // Loom's threads share one flag for panics, which would poison a lock that the thief holds.
                drop(owner.halves.0.lock());
                panic::resume_unwind(Box::new(()))
            };
            let join = || owner.join(forker, fail, || leaf.run());
            assert!(panic::catch_unwind(AssertUnwindSafe(join)).is_err());
        });
        let runs = leaf.runs();
        assert_eq!((u64::from(runs), owner.halves.0.taken_back()), (thief.join().unwrap(), 0));
    });
}

/// Tries once to help its thief before it sleeps.
struct Leapfrogger<'a> {
    own: &'a Owner,
    thief: &'a Owner,
}

impl Host for Leapfrogger<'_> {
    fn announce_half(&self) {}

    fn await_thief(&self, half: Awaited<'_>) {
        self.thief.rob(Some(half));
        self.own.await_thief(half);
    }

    fn half_pruned(&self) {}
}

#[test]
fn a_waiting_join_never_runs_what_its_thief_forks_next() {
    model(|| {
        let (own, other) = (Owner::new(), Owner::new());
        let thief = thread::spawn({
            let (victim, owner) = (Arc::clone(&own), Arc::clone(&other));
            move || {
                owner.halves.own(|forker| {
                    drop(victim.halves.steal(None).map(|half| forker.adopt(half)));
                    victim.half_done.notify();
                    let home = thread::current().id();
                    owner.join(forker, || {}, || assert_eq!(thread::current().id(), home));
                });
            }
        });
        let host = Leapfrogger { own: &own, thief: &other };
        own.halves.own(|forker| forker.fork(&host, Location::caller(), (|| {}, || {})));
        thief.join().unwrap();
    });
}
