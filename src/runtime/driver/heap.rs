//! A heap of deadlines from which any one can be removed. A new deadline is seldom the earliest, so
//! adding it and removing it again take constant time. Unlike a wheel, it needs no ticks and no cascades.

use slab::Slab;

const CHILDREN: usize = 4;
/// Below this capacity, giving memory back is not worth the time.
const SMALL: usize = 1024;

/// Stays valid, also once its deadline has left the heap, until it is [released](DeadlineHeap::release).
#[derive(Clone, Copy)]
pub(super) struct Key(usize);

pub(super) struct DeadlineHeap<T> {
    heap: Vec<(u64, Key)>,
    /// For a deadline in the heap, its position and its value.
    entries: Slab<Option<(usize, T)>>,
}

impl<T> DeadlineHeap<T> {
    pub(super) fn new() -> Self {
        Self { heap: Vec::new(), entries: Slab::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.heap.len()
    }

    pub(super) fn earliest(&self) -> Option<u64> {
        self.heap.first().map(|it| it.0)
    }

    #[inline]
    pub(super) fn insert(&mut self, deadline: u64, value: T) -> Key {
        let position = self.heap.len();
        let key = Key(self.entries.insert(Some((position, value))));
        self.heap.push((deadline, key));
        self.sift_up(position);
        key
    }

    #[inline]
    pub(super) fn value(&mut self, key: Key) -> Option<&mut T> {
        self.entries[key.0].as_mut().map(|it| &mut it.1)
    }

    /// Takes the earliest deadline, if it is not after `now`.
    pub(super) fn pop_due(&mut self, now: u64) -> Option<(u64, T)> {
        let (deadline, key) = *self.heap.first().filter(|it| it.0 <= now)?;
        Some((deadline, self.remove(key)?))
    }

    /// Gives up the key, and returns its value if that was still in the heap.
    #[inline]
    pub(super) fn release(&mut self, key: Key) -> Option<T> {
        let value = self.remove(key);
        self.entries.remove(key.0);
        if self.heap.capacity() > SMALL.max(8 * self.entries.len()) {
            self.heap.shrink_to(2 * self.entries.len());
            self.entries.shrink_to_fit();
        }
        value
    }

    #[inline]
    fn remove(&mut self, key: Key) -> Option<T> {
        let (position, value) = self.entries[key.0].take()?;
        self.heap.swap_remove(position);
        if position < self.heap.len() {
            self.note_position(position);
            let position = self.sift_up(position);
            self.sift_down(position);
        }
        Some(value)
    }

    #[inline]
    fn sift_up(&mut self, mut position: usize) -> usize {
        while let Some(parent) = position.checked_sub(1).map(|it| it / CHILDREN)
            && self.heap[position].0 < self.heap[parent].0
        {
            self.swap(position, parent);
            position = parent;
        }
        position
    }

    fn sift_down(&mut self, mut position: usize) {
        let children = |parent, len| (CHILDREN * parent + 1..len).take(CHILDREN);
        while let Some(child) =
            children(position, self.heap.len()).min_by_key(|&it| self.heap[it].0)
            && self.heap[child].0 < self.heap[position].0
        {
            self.swap(position, child);
            position = child;
        }
    }

    fn swap(&mut self, one: usize, other: usize) {
        self.heap.swap(one, other);
        self.note_position(one);
        self.note_position(other);
    }

    fn note_position(&mut self, position: usize) {
        if let Some(entry) = &mut self.entries[self.heap[position].1.0] {
            entry.0 = position;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_leave_in_order_whichever_were_cancelled_and_the_memory_goes_back() {
        let (mut heap, mut random) = (DeadlineHeap::new(), fastrand::Rng::with_seed(1));
        let mut keys = Vec::from_iter(
            (0..5000).map(|_| random.u64(..3000)).map(|it| (it, heap.insert(it, it))),
        );
        random.shuffle(&mut keys);
        for (deadline, key) in keys.split_off(2000) {
            assert_eq!(heap.release(key), Some(deadline));
        }
        keys.sort_by_key(|it| it.0);
        for &(deadline, _) in &keys {
            assert_eq!(deadline.checked_sub(1).and_then(|before| heap.pop_due(before)), None);
            assert_eq!(heap.pop_due(deadline), Some((deadline, deadline)));
        }
        assert!(keys.into_iter().all(|(_, key)| heap.release(key).is_none()));
        assert!(heap.heap.capacity() <= SMALL && heap.entries.is_empty());
    }
}
