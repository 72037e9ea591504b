//! Making the graph from a trace's events.

mod ids;
mod sparks;
mod threads;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sparktop_model::trace::event::{Event, status};

use self::ids::BodiesById;
use super::outsider::{Outsider, TraceTime};
use super::{BodyId, BodyKind, BodyStep, Graph, Op, SiteNumber, push_step};
use crate::sources::eventlog::{EventLog, Timed};

/// Times in the graph are microseconds in 32 bits.
const LONGEST_RUN_NS: u64 = 3600 * 1_000_000_000;
/// Ids in the graph have 32 bits, and an event adds at most a few.
const MOST_EVENTS: u64 = 1 << 29;
const OUTSIDE: SiteNumber = 0;
const UNNAMED: SiteNumber = 1;

/// Why a trace gives no graph.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GraphError {
    /// Another runtime wrote it.
    #[error(
        "it is GHC's own eventlog, which does not say what waited for what; only a sparktop trace does"
    )]
    Foreign,
    /// The simulator wrote it.
    #[error("it is a simulated run, which has no graph; use the trace that it was made from")]
    Simulated,
    /// Parts of the graph are missing.
    #[error(
        "{0} of its events were dropped, so its graph has holes; trace a shorter run, or raise SPARKTOP_TRACE_LIMIT"
    )]
    Dropped(u64),
    /// The end of the graph is missing.
    #[error(
        "it is not whole, so neither is its graph; the program has to end by itself, and not be killed"
    )]
    Damaged,
    /// The cluster did nothing.
    #[error("its cluster ran no work")]
    Empty,
    /// It is too long.
    #[error("it is past the simulator's limit of an hour and {MOST_EVENTS} events")]
    TooLong,
    /// It cannot have come from a real run.
    #[error("its work waits for itself, or for more processors than there are")]
    Deadlock,
}

/// The steps of a body whose end has not come yet.
#[derive(Debug)]
struct OpenBody {
    /// `None` for a spark's thread, which only stands for a half or a thunk.
    body: Option<BodyId>,
    steps: Vec<BodyStep>,
    /// The work since its latest step.
    work_ns: u64,
    site: SiteNumber,
    /// The second halves of its joins that are in their first, with the site to go back to.
    joins: Vec<(BodyId, SiteNumber)>,
}

impl OpenBody {
    fn new(body: Option<BodyId>, site: SiteNumber) -> Self {
        Self { body, steps: Vec::new(), work_ns: 0, site, joins: Vec::new() }
    }

    fn push(&mut self, then: Op) {
        push_step(&mut self.steps, std::mem::take(&mut self.work_ns), self.site, then);
    }
}

/// Who is acting: the thread that runs on a capability, or an outside thread.
#[derive(Debug, Default)]
struct Actor {
    /// The innermost last. An outside thread has any only while it evaluates a thunk.
    stack: Vec<OpenBody>,
    latest_ns: u64,
}

#[derive(Default)]
struct CapabilityCursor {
    thread: Option<(u32, Actor)>,
    /// A thread's kind is known only by the time of its label, which follows its creation.
    birth: Option<(u32, Option<BodyKind>)>,
}

#[derive(Default)]
struct GraphReader {
    graph: Graph,
    mark_cost_ns: u64,
    /// The last is for events without one.
    capabilities: Vec<CapabilityCursor>,
    stopped: HashMap<u32, Actor>,
    /// The steps of spark threads that have ended, until their join claims them.
    stolen: HashMap<u32, Vec<BodyStep>>,
    threads: BodiesById,
    thunks: BodiesById,
    site_numbers: HashMap<u32, SiteNumber>,
    site_names: HashMap<Vec<u8>, SiteNumber>,
    outsiders: BTreeMap<u32, (Outsider, Actor)>,
    outsider: u32,
    main: Option<u32>,
    /// When the cluster was first given work.
    start_ns: Option<u64>,
    now: TraceTime,
    /// How many threads and outside evaluations are running.
    active: usize,
}

impl Graph {
    /// Reads the log to its end.
    pub fn read(log: &mut EventLog) -> Result<Self, GraphError> {
        let facts = log.facts();
        let about = facts.about.clone().ok_or(GraphError::Foreign)?;
        match facts {
            _ if about.is_simulated => return Err(GraphError::Simulated),
            _ if facts.dropped > 0 => return Err(GraphError::Dropped(facts.dropped)),
            _ if facts.end_ns > LONGEST_RUN_NS || facts.events > MOST_EVENTS => {
                return Err(GraphError::TooLong);
            }
            _ if !log.warnings().is_empty() => return Err(GraphError::Damaged),
            _ => {}
        }
        let sites = vec!["(the main thread, computing or asleep)".into(), "(unnamed)".into()];
        let graph = Self {
            name: about.name,
            join_cost: about.join_cost_ps.into(),
            sites,
            ..Self::default()
        };
        let mut reader = GraphReader {
            graph,
            mark_cost_ns: u64::from(about.mark_cost_ps / 1000),
            ..GraphReader::default()
        };
        reader
            .capabilities
            .resize_with(usize::from(facts.capabilities) + 1, CapabilityCursor::default);
        while let Some(timed) = log.next() {
            reader.take(timed);
        }
        Some(reader.finish()).filter(|graph| graph.work_ns() > 0).ok_or(GraphError::Empty)
    }
}

impl GraphReader {
    fn take(&mut self, Timed { time_ns, capability, event }: Timed<'_>) -> Option<()> {
        if matches!(
            event,
            Event::CreateThread { .. } | Event::ThunkSparked { .. } | Event::ThunkBegins { .. }
        ) {
            self.start_ns.get_or_insert(time_ns);
        }
        let ns = time_ns.saturating_sub(self.start_ns.unwrap_or(time_ns)).max(self.now.ns);
        self.now.idle_ns += if self.active == 0 { ns - self.now.ns } else { 0 };
        self.now.ns = ns;
        let place = capability.map_or(self.capabilities.len() - 1, usize::from);
        self.capabilities.get(place)?;
        match event {
            Event::Outsider { outsider } => self.outsider = outsider,
            Event::Site { site, text } => {
                let number = self.site(text);
                self.site_numbers.insert(site, number);
            }
            Event::CpuWait { ns } => {
                self.book_work(place, ns);
                if self.is_outside(place) && self.open(place).is_none() {
                    self.outsider().lacked_a_cpu(ns);
                }
            }
            _ => {
                let folded_ns =
                    if let Event::Folded { elapsed_ns, .. } = event { elapsed_ns } else { 0 };
                self.book_work(place, folded_ns.into());
                self.take_of_threads(place, event);
                self.take_of_sparks(place, event);
            }
        }
        None
    }

    fn is_outside(&self, place: usize) -> bool {
        place + 1 == self.capabilities.len()
    }

    fn actor(&mut self, place: usize) -> Option<&mut Actor> {
        if self.is_outside(place) {
            return Some(&mut self.outsiders.entry(self.outsider).or_default().1);
        }
        self.capabilities[place].thread.as_mut().map(|(_, actor)| actor)
    }

    fn open(&mut self, place: usize) -> Option<&mut OpenBody> {
        self.actor(place)?.stack.last_mut()
    }

    fn outsider(&mut self) -> &mut Outsider {
        &mut self.outsiders.entry(self.outsider).or_default().0
    }

    /// The time since the actor's latest event is work, but for `other_ns` and the cost of tracing.
    fn book_work(&mut self, place: usize, other_ns: u64) -> Option<()> {
        let (now_ns, cost_ns) = (self.now.ns, self.mark_cost_ns);
        let actor = self.actor(place)?;
        let spent_ns = now_ns - std::mem::replace(&mut actor.latest_ns, now_ns);
        actor.stack.last_mut()?.work_ns +=
            spent_ns.saturating_sub(other_ns.saturating_add(cost_ns));
        Some(())
    }

    /// What a worker does between threads, as in a destructor, is put down to an outside source.
    fn does(&mut self, place: usize, op: Op) {
        let (now, outsider) = (self.now, if self.is_outside(place) { self.outsider } else { 0 });
        match self.open(place) {
            Some(open) => open.push(op),
            None => self.outsiders.entry(outsider).or_default().0.does(op, now),
        }
    }

    fn site_number(&self, site: u32) -> SiteNumber {
        self.site_numbers.get(&site).copied().unwrap_or(UNNAMED)
    }

    fn site(&mut self, name: &[u8]) -> SiteNumber {
        if let Some(&number) = self.site_names.get(name) {
            return number;
        }
        self.graph.sites.push(Arc::from(String::from_utf8_lossy(name)));
        *self.site_names.entry(name.to_vec()).or_insert(self.graph.sites.len() as SiteNumber - 1)
    }

    fn finish(mut self) -> Graph {
        (0..self.capabilities.len()).for_each(|place| _ = self.stop(place, status::BLOCKED));
        for (thread, actor) in BTreeMap::from_iter(std::mem::take(&mut self.stopped)) {
            self.end(thread, actor);
        }
        for (id, (outsider, _)) in std::mem::take(&mut self.outsiders) {
            let kind = if Some(id) == self.main { BodyKind::Main } else { BodyKind::Source };
            let body = self.graph.add_body(kind, OUTSIDE);
            self.graph.fill(body, &outsider.into_steps(kind, OUTSIDE));
            self.graph.roots.push(body);
        }
        self.graph.insist_on_speculation();
        self.graph
    }
}
