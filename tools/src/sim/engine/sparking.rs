//! The life of a spark, from its pool to the thread that runs it.

use std::hash::{DefaultHasher, Hash, Hasher};

use sparktop_model::sparks::Fate;

use super::{BodyProgress, Engine, ProcessorId, SimThreadId};
use crate::sim::graph::{BodyId, BodyKind, Fold};
use crate::sim::machine::{Model, SparkPriority};
use crate::sim::observer::{Observer, SimEvent};

impl<W: Observer> Engine<'_, W> {
    pub(super) fn spark(&mut self, processor: ProcessorId, thread: SimThreadId, body: BodyId) {
        let machine = self.machine;
        if self.graph.body(body).size_ns < machine.cutoff_ns {
            return;
        }
        if self.progress[body as usize] != BodyProgress::Fresh {
            return self.count_spark(processor, Some(Fate::Dud));
        }
        if self.pools.len(processor) >= machine.pool {
            let Some(oldest) =
                machine.discards_old.then(|| self.pools.take_oldest(processor)).flatten()
            else {
                return self.count_spark(processor, Some(Fate::Overflowed));
            };
            self.prune(processor, oldest);
        }
        self.count_spark(processor, None);
        self.makers[body as usize] = thread;
        if machine.model == Model::Light {
            let free = self.free_processor();
            return self.convert(free, body, processor);
        }
        let tag = self.pools.put(processor, body, self.rank(body));
        self.progress[body as usize] = BodyProgress::Pooled(processor, tag);
        self.announce();
    }

    pub(super) fn rank(&self, body: BodyId) -> Option<u64> {
        let size_ns = self.graph.body(body).size_ns;
        match self.machine.spark_priority {
            SparkPriority::Ignored => None,
            SparkPriority::Size => Some(!size_ns),
            SparkPriority::Inverse => Some(size_ns),
            SparkPriority::Random => {
                let mut hasher = DefaultHasher::new();
                (self.machine.seed, body).hash(&mut hasher);
                Some(hasher.finish())
            }
        }
    }

    /// With no fate it has entered the pool.
    fn count_spark(&mut self, processor: ProcessorId, fate: Option<Fate>) {
        let counts = &mut self.processor(processor).totals.sparks;
        match fate {
            None => (counts.created, counts.remaining) = (counts.created + 1, counts.remaining + 1),
            Some(Fate::Dud) => counts.dud += 1,
            Some(Fate::Overflowed) => counts.overflowed += 1,
            Some(Fate::Pruned) => {
                (counts.pruned, counts.remaining) = (counts.pruned + 1, counts.remaining - 1)
            }
            Some(_) => {
                (counts.fizzled, counts.remaining) = (counts.fizzled + 1, counts.remaining - 1)
            }
        }
        self.tell(processor, SimEvent::Sparks(fate));
    }

    pub(super) fn count_folded(&mut self, processor: ProcessorId, fold: Fold) {
        let (counts, joins) = (&mut self.processor(processor).totals.sparks, u64::from(fold.joins));
        (counts.created, counts.fizzled) = (counts.created + joins, counts.fizzled + joins);
        self.tell(processor, SimEvent::Folds(fold));
    }

    fn prune(&mut self, processor: ProcessorId, body: BodyId) {
        self.progress[body as usize] = BodyProgress::Fresh;
        self.count_spark(processor, Some(Fate::Pruned));
    }

    pub(super) fn prune_pool(&mut self, processor: ProcessorId) {
        while let Some(body) = self.pools.take(processor) {
            self.prune(processor, body);
        }
    }

    /// Starts a thread for a spark that has been taken `from` a pool.
    pub(super) fn convert(&mut self, processor: ProcessorId, body: BodyId, from: ProcessorId) {
        self.end_idleness(processor);
        self.processor(from).totals.sparks.remaining -= 1;
        self.processor(processor).totals.sparks.converted += 1;
        self.statistics.steals += u64::from(from != processor);
        let thread = self.create_thread(body, processor);
        if from != processor {
            self.thread(thread).missing = (self.machine.input_size, from);
        }
        if self.machine.model == Model::Shared && self.graph.body(body).kind == BodyKind::Half {
            let maker = self.makers[body as usize];
            let parent = self.processor(from).threads.contains(&maker).then_some(maker);
            self.thread(thread).parent = parent;
            parent.into_iter().for_each(|parent| self.thread(parent).children.push(thread));
        }
        self.start(processor, thread, self.machine.costs.create + self.machine.costs.queue);
        self.tell(processor, SimEvent::Converts { from });
        self.tell(from, SimEvent::Counts);
    }

    /// The thread needs a body that nobody has begun, so its spark, if any, fizzles.
    pub(super) fn run_in_place(
        &mut self,
        processor: ProcessorId,
        thread: SimThreadId,
        body: BodyId,
    ) {
        let earlier =
            std::mem::replace(&mut self.progress[body as usize], BodyProgress::Started(thread));
        if let BodyProgress::Pooled(maker, tag) = earlier {
            self.pools.remove(maker, tag);
        }
        if let BodyProgress::Pooled(maker, _) | BodyProgress::Travelling(maker) = earlier {
            self.count_spark(maker, Some(Fate::Fizzled));
            if maker != processor {
                self.thread(thread).missing = (self.machine.input_size, maker);
            }
        }
        let first = self.graph.body(body).first;
        self.thread(thread).frames.push((body, first));
    }
}
