//! Loom runs the real queue through its interleavings. The ring holds four tasks here.

use std::iter::from_fn;
use std::ops::Range;

use loom::cell::Cell;
use loom::sync::Arc;
use loom::thread::{self, JoinHandle};

use super::{Owner, QueuePart, ReadyQueue};
use crate::runtime::sync::model;

/// Loom reports a read of the number that is not ordered after its write.
type Task = Box<Cell<u64>>;
type Queue = Arc<ReadyQueue<Task>>;

fn push(owner: &Owner<'_, Task>, numbers: Range<u64>) {
    for number in numbers {
        if let Err(task) = owner.push(Box::new(Cell::new(number))) {
            assert!(owner.queue().send(task, || {}).is_ok());
        }
    }
}

fn drain(owner: &Owner<'_, Task>) -> Vec<u64> {
    from_fn(|| owner.pop()).map(|task| task.get()).collect()
}

/// Steals once, and returns all that it got.
fn thief(victim: &Queue, first: QueuePart) -> JoinHandle<Vec<u64>> {
    let victim = Arc::clone(victim);
    thread::spawn(move || {
        let own = ReadyQueue::new();
        let owner = own.owner();
        let Some(stolen) = owner.steal(&victim, first) else { return Vec::new() };
        assert_eq!(own.len(), stolen.moved);
        [vec![stolen.task.get()], drain(&owner)].concat()
    })
}

/// Each task was taken exactly once, and each taker got its tasks in order.
fn assert_shared_out(takers: &[Vec<u64>], tasks: u64) {
    assert!(takers.iter().all(|taken| taken.is_sorted()), "{takers:?}");
    let mut all = takers.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..tasks));
}

#[test]
fn a_thief_races_with_pushes_that_reuse_its_slots() {
    model(|| {
        let queue = Queue::new(ReadyQueue::new());
        let owner = queue.owner();
        let thief = thief(&queue, QueuePart::Ring);
        push(&owner, 0..3);
        let mut own = drain(&owner);
        push(&owner, 3..6);
        own.extend(drain(&owner));
        assert_shared_out(&[own, thief.join().unwrap()], 6);
    });
}

#[test]
fn two_thieves_race_with_overflow_and_refill() {
    model(|| {
        let queue = Queue::new(ReadyQueue::new());
        let owner = queue.owner();
        push(&owner, 0..6);
        let thieves = [thief(&queue, QueuePart::Ring), thief(&queue, QueuePart::Inbox)];
        push(&owner, 6..7);
        let own = drain(&owner);
        let [first, second] = thieves.map(|thief| thief.join().unwrap());
        assert_shared_out(&[own, first, second], 7);
    });
}

#[test]
fn a_thief_can_be_robbed_of_its_batch() {
    model(|| {
        let (victim, middle) = (ReadyQueue::new(), Queue::new(ReadyQueue::new()));
        let (victim_owner, middle_owner) = (victim.owner(), middle.owner());
        push(&victim_owner, 0..4);
        let robber = thief(&middle, QueuePart::Ring);
        let first = middle_owner.steal(&victim, QueuePart::Ring).unwrap().task.get();
        let takers = [vec![first], drain(&middle_owner), drain(&victim_owner)];
        assert_shared_out(&[takers.concat(), robber.join().unwrap()], 4);
    });
}

#[test]
fn a_send_that_races_with_close_is_found_or_refused() {
    model(|| {
        let queue = Queue::new(ReadyQueue::new());
        let sender = thread::spawn({
            let queue = Arc::clone(&queue);
            move || queue.send(Box::new(Cell::new(0)), || {}).is_ok()
        });
        queue.close();
        let found = queue.pop(QueuePart::Inbox).is_some();
        assert_eq!(found, sender.join().unwrap());
    });
}

#[test]
fn a_task_on_its_way_from_inbox_to_ring_is_never_out_of_sight() {
    model(|| {
        let queue = Queue::new(ReadyQueue::new());
        (0..2).for_each(|number| assert!(queue.send(Box::new(Cell::new(number)), || {}).is_ok()));
        let onlooker = thread::spawn({
            let queue = Arc::clone(&queue);
            move || queue.is_empty()
        });
        assert!(queue.owner().pop().is_some());
        assert!(!onlooker.join().unwrap());
    });
}
