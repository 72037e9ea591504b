//! A pool or a queue for each processor, and which of them have anything.

use std::collections::{BTreeMap, BTreeSet};

/// A set of processors from which any can be removed or drawn at once.
#[derive(Default)]
pub(super) struct ProcessorSet {
    members: Vec<u32>,
    /// By processor, its index in `members`.
    places: Vec<Option<u32>>,
}

impl ProcessorSet {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn has(&self, processor: u32) -> bool {
        self.places.get(processor as usize).is_some_and(Option::is_some)
    }

    pub(super) fn insert(&mut self, processor: u32) {
        if !self.has(processor) {
            self.places.resize(self.places.len().max(processor as usize + 1), None);
            self.places[processor as usize] = Some(self.members.len() as u32);
            self.members.push(processor);
        }
    }

    pub(super) fn remove(&mut self, processor: u32) {
        if let Some(place) = self.places.get_mut(processor as usize).and_then(Option::take) {
            self.members.swap_remove(place as usize);
            if let Some(&moved) = self.members.get(place as usize) {
                self.places[moved as usize] = Some(place);
            }
        }
    }

    /// One of the latest to come.
    pub(super) fn last(&self) -> Option<u32> {
        self.members.last().copied()
    }

    pub(super) fn has_other_than(&self, processor: u32) -> bool {
        self.len() > usize::from(self.has(processor))
    }

    pub(super) fn draw_other_than(
        &self,
        processor: u32,
        random: &mut fastrand::Rng,
    ) -> Option<u32> {
        let mut draws =
            std::iter::repeat_with(|| self.members[random.u32(..self.len() as u32) as usize]);
        self.has_other_than(processor).then(|| draws.find(|&it| it != processor))?
    }
}

/// Numbers the items in the order in which they were put.
pub(super) type Tag = u64;

#[derive(Default)]
struct WorkQueue {
    /// With their ranks.
    items: BTreeMap<Tag, (u32, Option<u64>)>,
    /// Those that have a rank. The lowest goes first, and before any without.
    ranked: BTreeSet<(u64, Tag)>,
}

#[derive(Default)]
pub(super) struct WorkQueues {
    queues: Vec<WorkQueue>,
    pub(super) non_empty: ProcessorSet,
    next_tag: Tag,
}

impl WorkQueues {
    pub(super) fn len(&self, processor: u32) -> usize {
        self.queues.get(processor as usize).map_or(0, |queue| queue.items.len())
    }

    pub(super) fn put(&mut self, processor: u32, item: u32, rank: Option<u64>) -> Tag {
        if self.queues.len() <= processor as usize {
            self.queues.resize_with(processor as usize + 1, WorkQueue::default);
        }
        self.next_tag += 1;
        let (queue, tag) = (&mut self.queues[processor as usize], self.next_tag);
        queue.items.insert(tag, (item, rank));
        queue.ranked.extend(rank.map(|rank| (rank, tag)));
        self.non_empty.insert(processor);
        tag
    }

    pub(super) fn remove(&mut self, processor: u32, tag: Tag) -> Option<u32> {
        let queue = self.queues.get_mut(processor as usize)?;
        let (item, rank) = queue.items.remove(&tag)?;
        rank.into_iter().for_each(|rank| _ = queue.ranked.remove(&(rank, tag)));
        if queue.items.is_empty() {
            self.non_empty.remove(processor);
        }
        Some(item)
    }

    pub(super) fn take(&mut self, processor: u32) -> Option<u32> {
        self.take_if(processor, |_| true)
    }

    /// The first that is wanted.
    pub(super) fn take_if(
        &mut self,
        processor: u32,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let queue = self.queues.get(processor as usize)?;
        let mut tags = queue.ranked.iter().map(|(_, tag)| tag).chain(queue.items.keys());
        let tag = *tags.find(|tag| is_wanted(queue.items[tag].0))?;
        self.remove(processor, tag)
    }

    pub(super) fn take_oldest(&mut self, processor: u32) -> Option<u32> {
        let tag = *self.queues.get(processor as usize)?.items.first_key_value()?.0;
        self.remove(processor, tag)
    }
}
