//! Events as the lines of a profile.

use std::io;

use foldhash::HashMap;
use sparktop_model::trace::event::{Event, status};

use super::line::{GrEvent, ThreadTotals};
use super::sites::GrSites;
use super::threads::{GrThread, GrThreadState, LineWriter, Out};
use crate::sources::eventlog::Timed;

/// Those that are alive at once. This bounds the memory.
const MOST_THREADS: usize = 900_000;

pub struct GrTranslator<F> {
    pen: LineWriter<F>,
    threads: HashMap<u32, GrThread>,
    /// Those that may hold a line of the present instant.
    held: Vec<u32>,
    processors: Vec<GrProcessor>,
    sites: GrSites,
    /// The sparks that are in some thread's totals.
    credited_sparks: u64,
    has_overflowed: bool,
}

#[derive(Clone, Default)]
struct GrProcessor {
    latest_thread: Option<u32>,
    /// By its spark counters.
    created_sparks: u64,
}

impl<F: Out> GrTranslator<F> {
    pub fn new(processors: u16, out: F) -> Self {
        Self {
            pen: LineWriter { out, now_ns: 0, pools: vec![0; processors.into()] },
            threads: HashMap::default(),
            held: Vec::new(),
            processors: vec![GrProcessor::default(); processors.into()],
            sites: GrSites::default(),
            credited_sparks: 0,
            has_overflowed: false,
        }
    }

    pub fn take(&mut self, Timed { time_ns, capability, event }: Timed) -> io::Result<()> {
        self.advance(time_ns)?;
        let count = self.processors.len();
        let known = |pe: u16| Some(pe).filter(|&pe| usize::from(pe) < count);
        let (here, now_ns) = (capability.and_then(known), self.pen.now_ns);
        let pe = here.unwrap_or(0);
        match event {
            Event::CreateThread { thread } => {
                self.admit(thread);
                here.map_or(Ok(()), |pe| self.change(thread, |it| it.start(pe, now_ns)))
            }
            Event::SparkThread { thread } => {
                // Mercury logs no other creation of such a thread.
                self.admit(thread);
                self.change(thread, |it| it.totals.is_spark = true)
            }
            Event::ThreadLabel { thread, text } => {
                if let Some(it) = self.threads.get_mut(&thread).filter(|it| it.totals.site == 0) {
                    it.totals.site = self.sites.number(text);
                }
                Ok(())
            }
            Event::RunThread { thread } => self.run(thread, pe),
            Event::StopThread { thread, status: status::FINISHED, .. }
            | Event::Cancelled { thread } => self.end(thread),
            // GHC also stops a thread to give it more heap or stack.
            Event::StopThread { thread, status: 1 | 2 | status::YIELDED, .. } => {
                self.step(thread, GrThread::deschedule)
            }
            Event::StopThread { thread, blocked_on, .. } => {
                let owner = self.threads.get(&blocked_on).map_or(pe, |owner| owner.pe);
                self.step(thread, |it, pen| it.block(owner, pen))
            }
            Event::WakeThread { thread, .. } | Event::ThreadRunnable { thread } => {
                self.change(thread, |it| it.resume(now_ns))
            }
            Event::MigrateThread { thread, to } => {
                known(to).map_or(Ok(()), |to| self.step(thread, |it, pen| it.move_to(to, pen)))
            }
            Event::Fetch { thread, from } => self.step(thread, |it, pen| it.fetch(from, pen)),
            Event::Reply { thread, from } => self.step(thread, |it, pen| it.reply(from, pen)),
            Event::SparkCreate => {
                self.credit(here, 1, |totals| &mut totals.sparks)?;
                self.spark(pe, "SPARK", 1)
            }
            Event::Folded { joins, .. } => {
                self.credit(here, joins.into(), |totals| &mut totals.folded_joins)
            }
            Event::SparkFizzle | Event::SparkPrune => self.spark(pe, "PRUNED", -1),
            Event::SparkRun => self.convert(pe, pe),
            Event::SparkSteal { victim } => self.convert(pe, known(victim).unwrap_or(pe)),
            Event::SparkCounters { counts } => {
                self.pen.pools[usize::from(pe)] = counts.remaining;
                self.processors[usize::from(pe)].created_sparks = counts.created;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Ends the threads that are still alive, and gives the notes.
    pub fn finish(mut self, end_ns: u64) -> io::Result<Vec<String>> {
        self.advance(end_ns)?;
        let mut alive = Vec::from_iter(self.threads.keys().copied());
        alive.sort_unstable();
        alive.iter().try_for_each(|&thread| self.end(thread))?;
        let created = self.processors.iter().map(|it| it.created_sparks);
        let uncredited = created.fold(0, u64::saturating_add).saturating_sub(self.credited_sparks);
        let counts = [
            (
                alive.len() as u64,
                "threads that had not ended, and get their END where the log ends",
            ),
            (uncredited, "sparks that no END counts, since the log does not say who made them"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let overflow = self.has_overflowed.then(|| {
            format!(
                "over {MOST_THREADS} threads were alive at once, so some start late or not at all"
            )
        });
        let notes = counts.map(|(count, what)| format!("{what}: {count}")).chain(overflow);
        Ok(notes.chain(self.sites.legend()).collect())
    }

    fn advance(&mut self, time_ns: u64) -> io::Result<()> {
        if time_ns > self.pen.now_ns {
            for id in self.held.drain(..) {
                self.threads.get_mut(&id).map_or(Ok(()), |it| it.settle(&mut self.pen))?;
            }
            self.pen.now_ns = time_ns;
        }
        Ok(())
    }

    fn admit(&mut self, id: u32) {
        if self.threads.len() < MOST_THREADS {
            self.threads.entry(id).or_insert_with(|| GrThread::new(id));
        } else {
            self.has_overflowed |= !self.threads.contains_key(&id);
        }
    }

    fn step(
        &mut self,
        id: u32,
        step: impl FnOnce(&mut GrThread, &mut LineWriter<F>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(thread) = self.threads.get_mut(&id) else { return Ok(()) };
        let was_held = thread.is_held();
        step(thread, &mut self.pen)?;
        self.held.extend((thread.is_held() && !was_held).then_some(id));
        Ok(())
    }

    fn change(&mut self, id: u32, change: impl FnOnce(&mut GrThread)) -> io::Result<()> {
        self.step(id, |thread, _| {
            change(thread);
            Ok(())
        })
    }

    fn running(&self, pe: u16) -> Option<u32> {
        let is_running = |it: &GrThread| it.phase == GrThreadState::Running && it.pe == pe;
        let latest = self.processors[usize::from(pe)].latest_thread;
        latest.filter(|id| self.threads.get(id).is_some_and(is_running))
    }

    /// Runs must not overlap, even where a creation or a stop was lost.
    fn run(&mut self, id: u32, pe: u16) -> io::Result<()> {
        self.admit(id);
        for earlier in self.running(pe).into_iter().chain([id]) {
            self.step(earlier, GrThread::deschedule)?;
        }
        self.processors[usize::from(pe)].latest_thread = Some(id);
        self.step(id, |it, pen| it.run(pe, pen))
    }

    fn end(&mut self, id: u32) -> io::Result<()> {
        self.threads.remove(&id).map_or(Ok(()), |thread| thread.end(&mut self.pen))
    }

    /// Adds sparks to the totals of the thread that is running there, if any.
    fn credit(
        &mut self,
        here: Option<u16>,
        sparks: u64,
        total: impl FnOnce(&mut ThreadTotals) -> &mut u64,
    ) -> io::Result<()> {
        let Some(id) = here.and_then(|pe| self.running(pe)) else { return Ok(()) };
        self.credited_sparks += sparks;
        self.step(id, |it, pen| {
            *total(&mut it.totals) += sparks;
            it.settle(pen)
        })
    }

    fn convert(&mut self, pe: u16, from: u16) -> io::Result<()> {
        if from != pe {
            self.spark(from, "EXPORTED", -1)?;
            self.spark(pe, "ACQUIRED", 1)?;
        }
        self.spark(pe, "USED", -1)?;
        let Some(id) = self.running(pe) else { return Ok(()) };
        self.step(id, |it, pen| {
            it.totals.is_exported |= from != pe;
            it.settle(pen)
        })
    }

    fn spark(&mut self, pe: u16, name: &'static str, change: i64) -> io::Result<()> {
        let pool = &mut self.pen.pools[usize::from(pe)];
        *pool = pool.saturating_add_signed(change);
        let sparks = *pool;
        self.pen.write(pe, GrEvent::Spark { name, sparks })
    }
}
