//! Taking a thread through its steps.

use std::cmp::Reverse;

use super::{BodyProgress, Engine, Gate, ProcessorId, ScheduledEvent, SimThread, SimThreadId};
use crate::sim::graph::{BodyId, BodyKind, BodyStep, Fold, Op, Picoseconds, picoseconds};
use crate::sim::machine::Model;
use crate::sim::observer::{Observer, SimEvent, Stop};

/// What becomes of a thread at an operation.
pub(super) enum Turn {
    GoesOn,
    /// It is off the processor or waits on it, and has been seen to.
    Pauses,
}

impl<W: Observer> Engine<'_, W> {
    pub(super) fn create_thread(&mut self, root: BodyId, home: ProcessorId) -> SimThreadId {
        let thread = self.threads.insert(SimThread {
            root,
            frames: vec![(root, self.graph.body(root).first)],
            left: None,
            slice_used: 0,
            home,
            missing: (0, home),
            is_parked: false,
            parent: None,
            children: Vec::new(),
        }) as SimThreadId;
        self.progress[root as usize] = BodyProgress::Started(thread);
        if !matches!(self.graph.body(root).kind, BodyKind::Main | BodyKind::Source) {
            self.processor(home).totals.threads += 1;
        }
        self.tell(home, SimEvent::Creates(root));
        thread
    }

    /// Makes the thread runnable on this processor, or on the light machine on a free one.
    pub(super) fn enqueue(&mut self, mut processor: ProcessorId, thread: SimThreadId) {
        if self.machine.model == Model::Light {
            processor = self.free_processor();
        }
        let size_ns = self.graph.body(self.threads[thread as usize].root).size_ns;
        self.thread(thread).home = processor;
        self.queues.put(processor, thread, self.machine.thread_priority.then_some(!size_ns));
        if self.is_free(processor) {
            self.look(processor);
        }
        self.announce();
    }

    /// Gives the thread the processor, after `delay` and the cost of that.
    pub(super) fn start(
        &mut self,
        processor: ProcessorId,
        thread: SimThreadId,
        delay: Picoseconds,
    ) {
        self.end_idleness(processor);
        self.processor(processor).threads.push(thread);
        let it = self.thread(thread);
        (it.home, it.slice_used) = (processor, 0);
        let root = it.root;
        self.tell(processor, SimEvent::Runs(root));
        // An outside source borrows a processor only to act, so that is free.
        let cost = if self.is_source(thread) { 0 } else { self.machine.costs.schedule };
        self.plan_for(processor, delay + cost, ScheduledEvent::GoOn);
    }

    /// Takes the processor from its thread, and lets it go on to other work.
    pub(super) fn stop(&mut self, processor: ProcessorId, why: Stop) -> SimThreadId {
        let thread = self.processor(processor).threads.pop().expect("a thread runs");
        let root = self.thread(thread).root;
        self.tell(processor, SimEvent::Stops(root, why));
        let is_free = why == Stop::Finished || self.is_source(thread);
        let cost = if is_free { 0 } else { self.machine.costs.deschedule };
        self.plan_for(processor, cost, ScheduledEvent::Look);
        thread
    }

    pub(super) fn go_on(&mut self, processor: ProcessorId) {
        let thread = *self.processor(processor).threads.last().expect("a thread runs");
        if self.processor(processor).idle_since.is_some() {
            self.end_idleness(processor);
            let root = self.thread(thread).root;
            self.tell(processor, SimEvent::Runs(root));
        }
        loop {
            let it = &self.threads[thread as usize];
            if it.missing.0 > 0 && !self.is_source(thread) {
                return self.fetch(processor, thread);
            }
            let Some(&(body, index)) = it.frames.last() else { return self.end_thread(processor) };
            if index == self.graph.body(body).end {
                self.thread(thread).frames.pop();
                self.end_body(processor, body);
                continue;
            }
            let step = self.graph.steps[index as usize];
            let left = it.left.unwrap_or_else(|| self.begin_step(processor, step));
            let turn = match left {
                0 => self.operate(processor, thread, step.then),
                _ => self.work(processor, thread, left),
            };
            if let Turn::Pauses = turn {
                return;
            }
        }
    }

    /// Gives the time that it takes.
    fn begin_step(&mut self, processor: ProcessorId, step: BodyStep) -> Picoseconds {
        let (machine, costs) = (self.machine, &self.machine.costs);
        let (work_ns, time) = match step.then {
            Op::Spark(body) if self.graph.body(body).size_ns >= machine.cutoff_ns => {
                (0, costs.spark)
            }
            Op::Spawn(_) => (0, costs.create + costs.queue),
            Op::Folded(fold) => {
                let fold = self.graph.folds[fold as usize];
                let is_cut_off = u64::from(fold.work_ns) < machine.cutoff_ns;
                let joins = if is_cut_off { 0 } else { fold.joins.into() };
                self.count_folded(processor, Fold { joins: joins as u32, ..fold });
                // Its joins are too brief to steal, so only a machine without costs gains by them.
                let ns = if machine.model == Model::Light { fold.span_ns } else { fold.work_ns };
                (
                    fold.work_ns.into(),
                    picoseconds(ns).saturating_add(costs.spark.saturating_mul(joins)),
                )
            }
            _ => (0, 0),
        };
        self.processor(processor).totals.work_ns += work_ns + u64::from(step.work_ns);
        time.saturating_add(picoseconds(step.work_ns))
    }

    fn work(&mut self, processor: ProcessorId, thread: SimThreadId, left: Picoseconds) -> Turn {
        let (slice, others_wait) = (self.machine.time_slice, self.others_wait(processor));
        let it = self.thread(thread);
        it.left = Some(left);
        if slice.is_some_and(|slice| it.slice_used >= slice) {
            it.slice_used = 0;
            if others_wait {
                return self.give_way(processor);
            }
        }
        let time = slice.map_or(left, |slice| left.min(slice - it.slice_used));
        (it.left, it.slice_used) = (Some(left - time), it.slice_used.saturating_add(time));
        let then = self.now.saturating_add(time);
        // Most steps end before anything else happens, and then need no place in the agenda.
        if self.agenda.peek().is_none_or(|&Reverse((next, ..))| then < next) {
            self.now = then;
            return Turn::GoesOn;
        }
        self.plan_for(processor, time, ScheduledEvent::GoOn);
        Turn::Pauses
    }

    pub(super) fn is_source(&self, thread: SimThreadId) -> bool {
        self.graph.body(self.threads[thread as usize].root).kind == BodyKind::Source
    }

    fn others_wait(&self, processor: ProcessorId) -> bool {
        self.queues.len(processor) + self.processors[processor as usize].arrived.len() > 0
    }

    fn give_way(&mut self, processor: ProcessorId) -> Turn {
        let thread = self.stop(processor, Stop::Yielded);
        self.enqueue(processor, thread);
        Turn::Pauses
    }

    /// An operation that has to wait is tried again afterwards.
    fn operate(&mut self, processor: ProcessorId, thread: SimThreadId, op: Op) -> Turn {
        self.thread(thread).left = Some(0);
        match op {
            Op::Need(body) | Op::Await(body) => match self.progress[body as usize] {
                BodyProgress::Done(at) => self.collect(processor, thread, body, at),
                BodyProgress::Started(_) => return self.wait(processor, thread, Gate::Body(body)),
                _ if op == Op::Await(body) => {
                    return self.wait(processor, thread, Gate::Body(body));
                }
                _ => {
                    self.advance(thread);
                    self.run_in_place(processor, thread, body);
                    return Turn::GoesOn;
                }
            },
            Op::Wait(signal) if !self.signalled[signal as usize] => {
                return self.wait(processor, thread, Gate::Signal(signal));
            }
            Op::Signal(signal) => {
                self.signalled[signal as usize] = true;
                self.open(processor, Gate::Signal(signal));
            }
            Op::Spark(body) => self.spark(processor, thread, body),
            Op::Spawn(body) if self.progress[body as usize] == BodyProgress::Fresh => {
                let child = self.create_thread(body, processor);
                self.enqueue(processor, child);
            }
            Op::Yield if self.others_wait(processor) => {
                self.advance(thread);
                return self.give_way(processor);
            }
            Op::Delay(us) | Op::Until(us) => {
                let time = picoseconds(u64::from(us) * 1000);
                let delay = if op == Op::Until(us) { time.saturating_sub(self.now) } else { time };
                self.advance(thread);
                self.stop(processor, Stop::Blocked);
                self.plan(delay, ScheduledEvent::Ready(processor, thread));
                return Turn::Pauses;
            }
            Op::Nothing | Op::Folded(_) | Op::Wait(_) | Op::Spawn(_) | Op::Yield => {}
        }
        self.advance(thread);
        Turn::GoesOn
    }

    fn advance(&mut self, thread: SimThreadId) {
        let thread = self.thread(thread);
        thread.left = None;
        thread.frames.last_mut().into_iter().for_each(|(_, index)| *index += 1);
    }

    fn end_body(&mut self, processor: ProcessorId, body: BodyId) {
        self.progress[body as usize] = BodyProgress::Done(processor);
        self.end = self.now;
        self.open(processor, Gate::Body(body));
    }

    fn end_thread(&mut self, processor: ProcessorId) {
        let thread = self.stop(processor, Stop::Finished);
        let SimThread { parent, children, .. } = self.threads.remove(thread as usize);
        if let Some(parent) = parent {
            self.thread(parent).children.retain(|&child| child != thread);
        }
        children.into_iter().for_each(|child| self.thread(child).parent = None);
    }
}
