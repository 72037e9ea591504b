//! Threads that cannot go on: at a gate, or for data from another processor.

use super::running::Turn;
use super::seeking::SPIN;
use super::{BodyProgress, Engine, Gate, ProcessorId, ScheduledEvent, SimThreadId};
use crate::sim::graph::{BodyId, BodyKind, Op, Picoseconds};
use crate::sim::machine::Model;
use crate::sim::observer::{Observer, SimEvent, Stop};

/// A waiting join looks for halves to help with as often as the runtime's does.
const NAPS: std::ops::RangeInclusive<Picoseconds> = 30_000_000..=5_000_000_000;

impl<W: Observer> Engine<'_, W> {
    pub(super) fn wait(&mut self, processor: ProcessorId, thread: SimThreadId, gate: Gate) -> Turn {
        let waiters = self.waiters.entry(gate).or_default();
        if waiters.last() != Some(&thread) {
            waiters.push(thread);
            let statistics = &mut self.statistics;
            statistics.blocking_queues += u64::from(waiters.len() == 1);
            statistics.blocks += 1;
            statistics.longest_blocking_queue =
                statistics.longest_blocking_queue.max(waiters.len() as u64);
        }
        let kind =
            if let Gate::Body(body) = gate { Some(self.graph.body(body).kind) } else { None };
        let is_spark = matches!(kind, Some(BodyKind::Half | BodyKind::Thunk));
        let root = self.thread(thread).root;
        let is_outside = matches!(self.graph.body(root).kind, BodyKind::Main | BodyKind::Source);
        // Where threads take turns, the one that is waited for may need this very processor.
        let holds = self.machine.model == Model::Shared && self.machine.time_slice.is_none();
        if holds && is_spark && !is_outside {
            self.tell(processor, SimEvent::Stops(root, Stop::WaitsForSpark));
            self.processor(processor).idle_since = Some(self.now);
            self.plan_for(processor, self.machine.costs.steal, ScheduledEvent::Help);
        } else {
            self.thread(thread).is_parked = true;
            self.stop(processor, if is_spark { Stop::WaitsForSpark } else { Stop::Blocked });
        }
        Turn::Pauses
    }

    /// Unblocks all that wait at the gate, which `processor` has opened.
    pub(super) fn open(&mut self, processor: ProcessorId, gate: Gate) {
        if self.waiters.is_empty() {
            return;
        }
        let costs = &self.machine.costs;
        for thread in self.waiters.remove(&gate).unwrap_or_default() {
            let Some(it) = self.threads.get_mut(thread as usize) else { continue };
            let (home, root) = (it.home, it.root);
            if std::mem::take(&mut it.is_parked) {
                let to = if self.machine.model.is_distributed() { home } else { processor };
                self.tell(processor, SimEvent::Wakes { body: root, on: to });
                let delay = if to == processor { costs.unblock } else { costs.global_unblock };
                self.plan(delay, ScheduledEvent::Ready(to, thread));
            } else if self.processor(home).threads.last() == Some(&thread)
                && self.processor(home).idle_since.is_some()
            {
                self.plan_for(home, self.time_to_wake(home), ScheduledEvent::GoOn);
            }
        }
    }

    /// A waiting join takes a half that descends from the one it waits for. See Note "Leapfrog".
    pub(super) fn help(&mut self, processor: ProcessorId) {
        let Some(BodyProgress::Started(thief)) = self.awaited_half(processor) else { return };
        let (graph, mut family) = (self.graph, vec![thief]);
        while let Some(member) = family.pop() {
            let (home, root) = (self.thread(member).home, self.thread(member).root);
            // With spark priorities, the pool may also hold halves of the threads below the member.
            let descends =
                |it| graph.body(it).kind == BodyKind::Half && self.makers[it as usize] == member;
            if graph.body(root).kind == BodyKind::Half
                && let Some(half) = self.pools.take_if(home, descends)
            {
                return self.convert(processor, half, home);
            }
            family.extend(&self.thread(member).children);
        }
        // With nothing else on the agenda, no half will ever come.
        if self.agenda.len() > self.helps {
            let waited = self.now - self.processor(processor).idle_since.unwrap_or(0);
            let nap = if waited < SPIN {
                SPIN / 4
            } else {
                (waited / 8).clamp(*NAPS.start(), *NAPS.end())
            };
            self.plan_for(processor, nap, ScheduledEvent::Help);
        }
    }

    fn awaited_half(&self, processor: ProcessorId) -> Option<BodyProgress> {
        let thread = *self.processors[processor as usize].threads.last()?;
        let &(_, index) = self.threads[thread as usize].frames.last()?;
        let Op::Need(body) = self.graph.steps[index as usize].then else { return None };
        (self.graph.body(body).kind == BodyKind::Half).then(|| self.progress[body as usize])
    }

    /// The thread takes the result of a body that ended `at` some processor.
    pub(super) fn collect(
        &mut self,
        processor: ProcessorId,
        thread: SimThreadId,
        body: BodyId,
        at: ProcessorId,
    ) {
        let size = self.machine.result_size;
        let is_thunk = self.graph.body(body).kind == BodyKind::Thunk;
        if at != processor && size > 0 && (!is_thunk || self.copies.insert((body, processor))) {
            self.thread(thread).missing = (size, at);
        }
    }

    pub(super) fn fetch(&mut self, processor: ProcessorId, thread: SimThreadId) {
        let (machine, costs) = (self.machine, &self.machine.costs);
        let (missing, from) = self.thread(thread).missing;
        let (closures, packets) = match machine.packet_size {
            Some(size) => (missing, u64::from(missing.div_ceil(size))),
            None => (1, 1),
        };
        self.thread(thread).missing.0 -= closures;
        self.statistics.fetches += 1;
        self.statistics.packets += packets;
        self.processor(processor).fetches += 1;
        let body = self.thread(thread).root;
        self.tell(processor, SimEvent::Fetches { body, from });
        self.stop(processor, Stop::Blocked);
        let time = costs.fetch + 2 * costs.handling() + costs.packet.saturating_mul(packets - 1);
        self.plan(time, ScheduledEvent::Reply(thread));
    }

    pub(super) fn take_reply(&mut self, thread: SimThreadId) {
        let it = self.thread(thread);
        let (processor, body, from) = (it.home, it.root, it.missing.1);
        self.processor(processor).fetches -= 1;
        self.tell(processor, SimEvent::Replies { body, from });
        if self.machine.fetch_strategy == 0 {
            self.start(processor, thread, 0);
        } else {
            self.processor(processor).arrived.push_back(thread);
            if self.is_free(processor) {
                self.look(processor);
            }
        }
    }
}
