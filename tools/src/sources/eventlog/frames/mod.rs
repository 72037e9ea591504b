//! From events to frames. `docs/ghc.md` says what becomes what.

mod capability;
mod notes;
mod series;
mod sites;
mod threads;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use hdrhistogram::Histogram;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::frame::{FrameData, ProcessorFrame, Runtime, Source};
use sparktop_model::latency::{Latency, empty_histogram};
use sparktop_model::trace::event::{Event, status};

use self::capability::{Capability, RunningThread};
use self::notes::LogNotes;
pub(crate) use self::series::EventLogFrames;
use self::sites::Sites;
use self::threads::{LoggedThreads, ThreadPhase, ThreadRole};
use super::{Facts, MAX_CAPABILITIES, Timed};

/// Heap overflow, stack overflow and yield leave a thread ready to run.
const STILL_READY: std::ops::RangeInclusive<u16> = 1..=status::YIELDED;

/// Adds up events, and gives a frame of them whenever it is asked.
pub(crate) struct FrameMaker {
    facts: Facts,
    /// Whether the events come in the order of time, with `facts` known from the start.
    is_sorted: bool,
    capabilities: Vec<Capability>,
    /// For events of no capability.
    outside: Capability,
    threads: LoggedThreads,
    sites: Sites,
    notes: LogNotes,
    /// How many capabilities are in GC.
    collecting: u32,
    ready_wait: Histogram<u64>,
    run: Histogram<u64>,
    gc_pause: Histogram<u64>,
    events: u64,
    dropped: u64,
    seq: u64,
}

impl FrameMaker {
    /// For the events of an [`EventLog`](super::EventLog) with these facts.
    pub(crate) fn sorted(facts: Facts) -> Self {
        Self { facts, is_sorted: true, ..Self::live() }
    }

    /// For the events of a [`Parser`](super::Parser), where one capability may be far behind
    /// another. Each one's time is counted up to its own latest event, and ready waits are unknown.
    pub(crate) fn live() -> Self {
        Self {
            facts: Facts::default(),
            is_sorted: false,
            capabilities: Vec::new(),
            outside: Capability::default(),
            threads: LoggedThreads::default(),
            sites: Sites::default(),
            notes: LogNotes::default(),
            collecting: 0,
            ready_wait: empty_histogram(),
            run: empty_histogram(),
            gc_pause: empty_histogram(),
            events: 0,
            dropped: 0,
            seq: 0,
        }
    }

    /// What is known of the log so far.
    pub(crate) fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Takes the next event.
    #[inline]
    pub(crate) fn add(&mut self, timed: &Timed<'_>) {
        if !self.is_sorted {
            self.facts.learn(timed);
        }
        self.events += 1;
        let (now, is_ours) = (timed.time_ns, self.facts.about.is_some());
        let here = match timed.capability.filter(|&it| it < MAX_CAPABILITIES).map(usize::from) {
            None => &mut self.outside,
            Some(number) => {
                if number >= self.capabilities.len() {
                    self.capabilities.resize_with(number + 1, Capability::default);
                }
                &mut self.capabilities[number]
            }
        };
        // The end of a collection is written after this, but with an earlier time.
        if timed.event != Event::GcSync {
            here.book_until(now, &mut self.sites);
        }
        // A worker of ours is awake from its first event on.
        here.is_awake.get_or_insert(is_ours);
        match timed.event {
            Event::CreateThread { thread } => {
                here.counters.add(Counter::TasksSpawned, 1);
                self.threads.enter(thread, ThreadPhase::Ready, now);
            }
            Event::SparkThread { thread } if !is_ours => {
                self.threads.set_kind(thread, ThreadRole::Spark)
            }
            Event::SparkThread { thread } | Event::InstallThread { thread } => {
                let is_spark = matches!(timed.event, Event::SparkThread { .. });
                self.threads.set_kind(
                    thread,
                    if is_spark { ThreadRole::Spark } else { ThreadRole::Install },
                );
                // It follows its creation at once, so no frame has counted that.
                let spawned = here.counters.get(Counter::TasksSpawned).unwrap_or(0);
                here.counters.set(Counter::TasksSpawned, spawned.saturating_sub(1));
            }
            Event::RunThread { thread: id } => {
                let thread = self.threads.run(id);
                let is_task = thread.kind == ThreadRole::Task || !is_ours;
                let (began_ns, wait_ns) = match thread.phase {
                    ThreadPhase::Suspended => (thread.since_ns, None),
                    ThreadPhase::Ready if self.is_sorted => (now, now.checked_sub(thread.since_ns)),
                    _ => (now, None),
                };
                if thread.phase == ThreadPhase::Suspended {
                    here.waits = here.waits.saturating_sub(1);
                } else if is_task {
                    here.counters.add(Counter::TasksRuns, 1);
                    if let Some(wait_ns) = wait_ns {
                        _ = self.ready_wait.record(wait_ns);
                        self.sites.add_wait(thread.site, wait_ns);
                    }
                }
                let (site, kind) = (thread.site, thread.kind);
                here.running = Some(RunningThread { thread: id, site, kind, is_task, began_ns });
            }
            Event::StopThread { thread, status, .. } => {
                let run = here.running.take().filter(|run| run.thread == thread);
                if let Some(run) = run.filter(|_| is_ours && status == status::WAITS_FOR_SPARK) {
                    here.waits = here.waits.saturating_add(1);
                    here.counters.add(Counter::SparksWaits, 1);
                    return self.threads.enter(thread, ThreadPhase::Suspended, run.began_ns);
                }
                if let Some(run) = run.filter(|run| run.is_task) {
                    let run_ns = now.saturating_sub(run.began_ns);
                    _ = self.run.record(run_ns);
                    self.sites.add_run(run.site, run_ns);
                }
                if status == status::FINISHED {
                    let is_task = self.threads.end(thread) == ThreadRole::Task || !is_ours;
                    here.counters.add(Counter::TasksCompleted, is_task.into());
                } else if STILL_READY.contains(&status) {
                    self.threads.enter(thread, ThreadPhase::Ready, now);
                } else {
                    self.threads.enter(thread, ThreadPhase::Blocked, now);
                }
            }
            Event::WakeThread { thread, .. } | Event::ThreadRunnable { thread } => {
                self.threads.wake(thread, now);
            }
            Event::Cancelled { thread } => {
                self.threads.end(thread);
                here.counters.add(Counter::TasksCancelled, 1);
            }
            Event::ThreadLabel { thread, text } => {
                let site = self.sites.named(text);
                let is_running = self.threads.label(thread, site);
                for capability in self.capabilities.iter_mut().filter(|_| is_running) {
                    if capability.running.is_some_and(|run| run.thread == thread) {
                        if self.is_sorted {
                            capability.book_until(now, &mut self.sites);
                        }
                        capability.running.iter_mut().for_each(|run| run.site = site);
                    }
                }
            }
            Event::GcStart if here.gc_began_ns.is_none() => {
                // Every capability that helps has a start and an end. One of them asked for it.
                // Only a whole log shows that it has no requests: live, a helper's may come first.
                let has_no_requests = self.is_sorted && !self.facts.has_gc_requests;
                here.leads_gc |= has_no_requests && self.collecting == 0;
                here.counters.add(Counter::GcCollections, here.leads_gc.into());
                (here.gc_began_ns, self.collecting) = (Some(now), self.collecting + 1);
            }
            // Only the one that leads has this. Without `-threaded` there is no other sign of that.
            Event::GcSync if here.gc_began_ns.is_some() && !self.is_sorted => {
                let is_counted = std::mem::replace(&mut here.leads_gc, true);
                here.counters.add(Counter::GcCollections, (!is_counted).into());
            }
            Event::GcEnd => {
                let Some(began_ns) = here.gc_began_ns.take() else { return };
                self.collecting -= 1;
                if std::mem::take(&mut here.leads_gc) {
                    _ = self.gc_pause.record(now.saturating_sub(began_ns));
                }
            }
            Event::UserMarker { text: b"shutdown" } if is_ours => {}
            Event::UserMarker { text } => self.notes.markers.add(now, text),
            Event::UserMessage { text } => self.notes.messages.add(now, text),
            Event::Dropped { events } => self.dropped = self.dropped.max(events),
            event => here.count(event),
        }
    }

    /// The frame at this time, which no event so far is later than. The `last` one is that of a
    /// log which is whole.
    pub(crate) fn frame(&mut self, elapsed_ns: u64, interval_ns: u64, last: bool) -> FrameData {
        let facts = &self.facts;
        let mut frame = FrameData::empty(Arc::new(source(facts)));
        (frame.elapsed_ns, frame.interval_ns, frame.last) = (elapsed_ns, interval_ns, last);
        (frame.seq, self.seq) = (self.seq, self.seq + 1);

        let count = self.capabilities.len().max(facts.capabilities.into());
        self.capabilities.resize_with(count, Capability::default);
        frame.outside = self.outside.counts(facts);
        for (id, capability) in (0..).zip(&mut self.capabilities) {
            if self.is_sorted || last {
                capability.book_until(elapsed_ns, &mut self.sites);
            }
            if id < u32::from(facts.processors()) {
                frame.processors.push(ProcessorFrame::from(capability.row(id, facts, &self.sites)));
            } else {
                frame.outside.add_all(&capability.counts(facts));
            }
        }
        if facts.about.is_some() {
            frame.outside.set(Counter::TraceEvents, self.events);
            frame.outside.set(Counter::TraceDropped, self.dropped);
        }
        frame.add_up();

        if let Some(spawned) = frame.total.get(Counter::TasksSpawned) {
            let ended = frame.total.sum(Counter::TASK_ENDINGS).unwrap_or(0);
            frame.gauges.set(Gauge::TasksAlive, spawned.saturating_sub(ended));
        }
        if facts.counts_sparks() {
            let pools = self.capabilities.iter().map(|it| it.sparks.remaining);
            frame.gauges.set(Gauge::SparksRemaining, pools.fold(0, u64::saturating_add));
        }
        let latency = |is_known: bool, all: &Histogram<u64>| is_known.then(|| all.clone());
        let has_waits = facts.counts_tasks() && self.is_sorted;
        frame.latency.ready_wait = latency(has_waits, &self.ready_wait).map(Latency::from);
        frame.latency.run = latency(facts.counts_tasks(), &self.run).map(Latency::from);
        frame.latency.gc_pause = latency(facts.has_gc, &self.gc_pause).map(Latency::from);
        frame.sites = self.sites.list(has_waits);
        frame.notes = self.notes.on(&frame, self.threads.has_overflowed);
        frame
    }
}

fn source(facts: &Facts) -> Source {
    // The same file is the same source every time.
    let mut hasher = DefaultHasher::new();
    (facts.pid, facts.started_unix_ms, facts.events, facts.end_ns).hash(&mut hasher);
    let name = facts.about.as_ref().map(|about| &about.name).or(facts.program.as_ref());
    Source {
        id: format!("{:016x}", hasher.finish()),
        runtime: if facts.about.is_some() { Runtime::Sparktop } else { Runtime::Ghc },
        name: name.map_or("eventlog", String::as_str).to_owned(),
        pid: facts.pid,
        host: None,
        started_unix_ms: facts.started_unix_ms,
        simulated: facts.about.as_ref().is_some_and(|about| about.is_simulated),
    }
}
