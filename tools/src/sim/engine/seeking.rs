//! Finding work for a processor that has none: in shared memory, by GranSim's steal, or by fishing.

use super::{BodyProgress, Engine, ProcessorId, ScheduledEvent, SimProcessor, StolenWork};
use crate::sim::graph::Picoseconds;
use crate::sim::machine::{Migration, Model};
use crate::sim::observer::{Observer, SimEvent};

/// How long a processor of the runtime searches before it sleeps.
pub(super) const SPIN: Picoseconds = 20_000_000;

/// What a fetch strategy allows, from this number on.
const RUNS_THREADS: u8 = 1;
const STARTS_SPARKS: u8 = 2;
const STEALS_SPARKS: u8 = 3;
const STEALS_THREADS: u8 = 4;

impl<W: Observer> Engine<'_, W> {
    pub(super) fn is_free(&self, processor: ProcessorId) -> bool {
        let it = &self.processors[processor as usize];
        it.threads.is_empty() && it.idle_since.is_some()
    }

    /// For the light machine, which has as many as it wants.
    pub(super) fn free_processor(&mut self) -> ProcessorId {
        self.idle.last().unwrap_or_else(|| {
            self.processors.push(SimProcessor { idle_since: Some(0), ..SimProcessor::default() });
            self.processors.len() as ProcessorId - 1
        })
    }

    fn may(&self, processor: ProcessorId, strategy: u8) -> bool {
        self.processors[processor as usize].fetches == 0 || self.machine.fetch_strategy >= strategy
    }

    pub(super) fn time_to_wake(&self, processor: ProcessorId) -> Picoseconds {
        let since = self.processors[processor as usize].idle_since;
        if since.is_some_and(|since| self.now - since > SPIN) { self.machine.costs.wake } else { 0 }
    }

    pub(super) fn end_idleness(&mut self, processor: ProcessorId) {
        self.idle.remove(processor);
        self.count_dormant_fishes(processor);
        self.seekers -= usize::from(std::mem::take(&mut self.processor(processor).is_seeking));
        let since = self.processor(processor).idle_since.take();
        if let Some(since) = since.map(|since| since + SPIN).filter(|&since| since < self.now) {
            self.tell(processor, SimEvent::Rises { halted_since: since });
        }
    }

    /// The processor has no thread in hand, or has finished one that it was helping with.
    pub(super) fn look(&mut self, processor: ProcessorId) {
        let now = self.now;
        self.processor(processor).idle_since.get_or_insert(now);
        if !self.processor(processor).threads.is_empty() {
            return self.go_on(processor);
        }
        if self.may(processor, RUNS_THREADS)
            && let Some(thread) = self
                .processor(processor)
                .arrived
                .pop_front()
                .or_else(|| self.queues.take(processor))
        {
            return self.start(processor, thread, self.time_to_wake(processor));
        }
        if self.may(processor, STARTS_SPARKS)
            && let Some(body) = self.pools.take(processor)
        {
            return self.convert(processor, body, processor);
        }
        self.seek(processor);
    }

    fn has_stolen_for(&self, processor: ProcessorId) -> bool {
        self.pools.non_empty.has_other_than(processor)
            || (self.takes_threads(processor) && self.queues.non_empty.has_other_than(processor))
    }

    fn takes_threads(&self, processor: ProcessorId) -> bool {
        self.machine.migration != Migration::Never && self.may(processor, STEALS_THREADS)
    }

    fn seek(&mut self, processor: ProcessorId) {
        self.idle.remove(processor);
        let (machine, now, it) = (self.machine, self.now, &self.processors[processor as usize]);
        let most_errands = if machine.model == Model::Gum { machine.fishes } else { 1 };
        if it.is_seeking || it.errands >= most_errands || !self.may(processor, STEALS_SPARKS) {
            return;
        }
        if !self.has_stolen_for(processor) {
            self.idle.insert(processor);
            self.processor(processor).dormant_since.get_or_insert(now);
            return;
        }
        match machine.model {
            Model::Shared | Model::Light => {
                self.processor(processor).is_seeking = true;
                self.seekers += 1;
                self.plan_for(
                    processor,
                    self.time_to_wake(processor) + machine.costs.steal,
                    ScheduledEvent::Steal,
                );
            }
            Model::GranSim => {
                let stolen = self.take_stolen(processor, None);
                self.processor(processor).errands += 1;
                let time = self.time_of_steal() + self.time_to_carry(stolen);
                self.plan(time, ScheduledEvent::Return(processor, stolen));
            }
            Model::Gum => {
                self.count_dormant_fishes(processor);
                (self.processor(processor).errands..most_errands)
                    .for_each(|_| self.send_fish(processor));
            }
        }
    }

    /// There may be new work for idle processors. In shared memory one is woken, and wakes the next.
    pub(super) fn announce(&mut self) {
        while self.seekers == 0
            && self.machine.model != Model::Light
            && let Some(processor) = self.idle.last().filter(|&it| self.has_stolen_for(it))
        {
            self.seek(processor);
        }
    }

    /// From this victim, or else from any that has something.
    fn take_stolen(
        &mut self,
        thief: ProcessorId,
        victim: Option<ProcessorId>,
    ) -> Option<StolenWork> {
        let spark = |this: &mut Self| {
            let from =
                victim.or_else(|| this.pools.non_empty.draw_other_than(thief, &mut this.random))?;
            let body = this.pools.take(from)?;
            this.progress[body as usize] = BodyProgress::Travelling(from);
            Some(StolenWork::Spark { body, from })
        };
        let thread = |this: &mut Self| {
            this.takes_threads(thief).then_some(())?;
            let from = victim
                .or_else(|| this.queues.non_empty.draw_other_than(thief, &mut this.random))?;
            Some(StolenWork::Thread { thread: this.queues.take(from)?, from })
        };
        match self.machine.migration {
            Migration::BeforeSparks => thread(self).or_else(|| spark(self)),
            _ => spark(self).or_else(|| thread(self)),
        }
    }

    pub(super) fn steal_from_shared_memory(&mut self, processor: ProcessorId) {
        self.seekers -= usize::from(std::mem::take(&mut self.processor(processor).is_seeking));
        let stolen = self.take_stolen(processor, None);
        if let Some(StolenWork::Thread { from, .. }) = stolen {
            // The runtime carries off half of a queue.
            for _ in 0..self.queues.len(from) / 2 {
                let thread = self.queues.take(from).expect("it has that many");
                self.migrate(processor, thread, from);
            }
        }
        // It is awake by now, however long it had slept.
        self.end_idleness(processor);
        self.receive(processor, stolen);
        self.announce();
    }

    fn migrate(&mut self, processor: ProcessorId, thread: u32, from: ProcessorId) {
        self.statistics.migrations += u64::from(!self.is_source(thread));
        let it = self.thread(thread);
        it.home = processor;
        let body = it.root;
        self.tell(processor, SimEvent::Migrates { body, from });
        if self.machine.model.is_distributed() {
            return self.processor(processor).arrived.push_back(thread);
        }
        let size_ns = self.graph.body(body).size_ns;
        self.queues.put(processor, thread, self.machine.thread_priority.then_some(!size_ns));
    }

    pub(super) fn take_return(&mut self, processor: ProcessorId, stolen: Option<StolenWork>) {
        self.processor(processor).errands -= 1;
        self.receive(processor, stolen);
        self.announce();
    }

    fn receive(&mut self, processor: ProcessorId, stolen: Option<StolenWork>) {
        let is_free = self.is_free(processor) || self.machine.model == Model::Shared;
        match stolen {
            Some(StolenWork::Spark { body, from })
                if self.progress[body as usize] == BodyProgress::Travelling(from) =>
            {
                if is_free && self.may(processor, STARTS_SPARKS) {
                    return self.convert(processor, body, from);
                }
                // The thief has found other work meanwhile, so the spark goes back.
                let tag = self.pools.put(from, body, self.rank(body));
                self.progress[body as usize] = BodyProgress::Pooled(from, tag);
                if self.is_free(from) {
                    self.look(from);
                }
            }
            Some(StolenWork::Spark { .. }) => self.statistics.withered += 1,
            Some(StolenWork::Thread { thread, from }) => {
                let input = (self.machine.input_size, from);
                let missing = &mut self.thread(thread).missing;
                *missing = input.max(*missing);
                self.migrate(processor, thread, from);
            }
            None => {}
        }
        if is_free {
            self.look(processor);
        }
    }

    /// GranSim's estimate of the search: half of the processors if all work, and one if none does.
    fn time_of_steal(&self) -> Picoseconds {
        let (all, idle) = (self.processors.len() as f64, (self.idle.len() + 1) as f64);
        let hops = all / 2.0 - idle.min(all - 1.0) * (all / 2.0 - 1.0) / (all - 1.0);
        (self.machine.costs.latency as f64 * hops) as Picoseconds + self.machine.costs.handling()
    }

    fn time_to_carry(&self, stolen: Option<StolenWork>) -> Picoseconds {
        let costs = &self.machine.costs;
        if let Some(StolenWork::Thread { .. }) = stolen {
            4 * (costs.packet + costs.handling())
        } else {
            0
        }
    }

    fn time_of_fish(&self) -> Picoseconds {
        self.machine.costs.latency + self.machine.costs.handling()
    }

    fn send_fish(&mut self, fisher: ProcessorId) {
        let count = self.processors.len() as ProcessorId;
        let in_order = self.machine.fishes_in_order;
        let random = if in_order { 0 } else { self.random.u32(..count - 1) };
        let it = self.processor(fisher);
        let offset = if in_order { it.next_victim } else { random };
        (it.next_victim, it.errands) = ((offset + 1) % (count - 1), it.errands + 1);
        self.statistics.fishes += 1;
        self.plan(
            self.time_of_fish(),
            ScheduledEvent::FishArrives { fisher, at: (fisher + 1 + offset) % count },
        );
    }

    pub(super) fn answer_fish(&mut self, fisher: ProcessorId, at: ProcessorId) {
        let stolen = self.take_stolen(fisher, Some(at));
        self.plan(
            self.time_of_fish() + self.time_to_carry(stolen),
            ScheduledEvent::Return(fisher, stolen),
        );
    }

    /// While there is nothing anywhere, fishes are not sent one by one, but they would have been.
    pub(super) fn count_dormant_fishes(&mut self, processor: ProcessorId) {
        let since = self.processor(processor).dormant_since.take();
        if let Some(since) =
            since.filter(|_| self.machine.model == Model::Gum && self.processors.len() > 1)
        {
            let trips =
                self.now.saturating_sub(since).checked_div(2 * self.time_of_fish()).unwrap_or(0);
            self.statistics.fishes += trips * u64::from(self.machine.fishes);
        }
    }
}
