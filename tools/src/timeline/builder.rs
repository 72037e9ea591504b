//! Following each capability through its events.

use std::io;

use sparktop_model::trace::event::{Event, status};

use super::labels::{LabelFile, ThreadLabels};
use super::track::{ChunkFile, LaneTrack};
use super::transition::{ABSENT, MARKER, STEAL, Transition, WAKE};
use super::{Highlight, LaneState, Timeline};

/// Room for the most processors that a cluster has, and as many stand-ins.
const MOST_LANES: usize = 2048;
/// 52 days. Up to here, the time of all lanes together fits in 64 bits.
const LATEST_NS: u64 = 1 << 52;
const PLACES_KEPT: usize = 20;

/// Makes a [`Timeline`] of events that come in time order.
pub struct TimelineBuilder {
    chunk_file: ChunkFile,
    labels: LabelFile,
    threads: ThreadLabels,
    lanes: Vec<LaneBuilder>,
    all: LaneTrack,
    markers: LaneTrack,
    now_ns: u64,
    processors: Option<usize>,
    events: u64,
    dropped: u64,
    without_lane: u64,
    longest_runs: Vec<Highlight>,
    longest_idles: Vec<Highlight>,
}

#[derive(Default)]
struct LaneBuilder {
    track: LaneTrack,
    facts: LaneFacts,
    /// What it is doing, and as which thread.
    doing: Option<(LaneState, Option<u32>)>,
    since_ns: u64,
    idle_since_ns: Option<u64>,
}

/// What the events have said of a lane.
#[derive(Clone, Copy, Default)]
struct LaneFacts {
    exists: bool,
    collecting: bool,
    halted: bool,
    thread: Option<u32>,
}

impl TimelineBuilder {
    /// It needs two temporary files.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            chunk_file: ChunkFile::new()?,
            labels: LabelFile::new()?,
            threads: ThreadLabels::default(),
            lanes: Vec::new(),
            all: LaneTrack::default(),
            markers: LaneTrack::default(),
            now_ns: 0,
            processors: None,
            events: 0,
            dropped: 0,
            without_lane: 0,
            longest_runs: Vec::new(),
            longest_idles: Vec::new(),
        })
    }

    /// An event that is earlier than the one before counts as at the same time.
    pub fn add(&mut self, time_ns: u64, capability: Option<u16>, event: Event) -> io::Result<()> {
        self.now_ns = time_ns.clamp(self.now_ns, LATEST_NS);
        self.events += 1;
        match event {
            Event::About { processors, .. } => self.processors = Some(processors.into()),
            Event::Dropped { events } => self.dropped = self.dropped.max(events),
            Event::SparkThread { thread } => self.threads.get(thread).is_spark = true,
            Event::ThreadLabel { thread, text } => {
                self.threads.get(thread).label = self.labels.store(text)?;
            }
            Event::Cancelled { thread } => self.threads.forget(thread),
            Event::UserMarker { text } | Event::UserMessage { text } => {
                let label = self.labels.store(text)?;
                let record = Transition { label, ..Transition::instant(self.now_ns, MARKER) };
                self.markers.push(&record, &mut self.chunk_file)?;
                self.all.push(&record, &mut self.chunk_file)?;
            }
            Event::SparkSteal { .. } | Event::StealTasks { .. } => self.note(capability, STEAL)?,
            Event::WakeThread { .. } => self.note(capability, WAKE)?,
            Event::ThreadRunnable { thread } if self.processors.is_some() => {
                if let Some(lane) = self.lane(capability) {
                    self.lanes[lane].track.amend(thread, status::BLOCKED, status::YIELDED);
                }
            }
            Event::CreateCapability { capability } => self.change(Some(capability), 0, |_| {})?,
            Event::DeleteCapability { capability } => {
                self.change(Some(capability), 0, |it| *it = LaneFacts::default())?;
            }
            Event::RunThread { thread } => {
                self.change(capability, 0, |it| (it.thread, it.halted) = (Some(thread), false))?;
            }
            Event::StopThread { thread, status, .. } => {
                self.change(capability, status, |it| it.thread = None)?;
                if status == status::FINISHED {
                    self.threads.forget(thread);
                }
            }
            Event::GcStart => self.change(capability, 0, |it| it.collecting = true)?,
            Event::GcEnd => self.change(capability, 0, |it| it.collecting = false)?,
            Event::Halt => self.change(capability, 0, |it| it.halted = true)?,
            Event::Rise => self.change(capability, 0, |it| it.halted = false)?,
            _ => {}
        }
        Ok(())
    }

    /// Whatever is still going on ends with the last event.
    pub fn finish(mut self) -> io::Result<Timeline> {
        for lane in 0..self.lanes.len() {
            self.switch(lane, None, 0)?;
        }
        Ok(Timeline {
            chunks: self.chunk_file.finish()?,
            labels: self.labels.finish()?,
            lanes: self.lanes.into_iter().map(|lane| lane.track).collect(),
            all: self.all,
            markers: self.markers,
            end_ns: self.now_ns + 1,
            processors: self.processors,
            events: self.events,
            missing: self.dropped.saturating_add(self.without_lane),
            longest_runs: self.longest_runs,
            longest_idles: self.longest_idles,
        })
    }

    fn lane(&mut self, capability: Option<u16>) -> Option<usize> {
        let lane = usize::from(capability?);
        if lane >= MOST_LANES {
            self.without_lane += 1;
            return None;
        }
        if lane >= self.lanes.len() {
            self.lanes.resize_with(lane + 1, LaneBuilder::default);
        }
        Some(lane)
    }

    fn note(&mut self, capability: Option<u16>, kind: u8) -> io::Result<()> {
        let record = Transition::instant(self.now_ns, kind);
        if let Some(lane) = self.lane(capability) {
            self.lanes[lane].track.push(&record, &mut self.chunk_file)?;
        }
        self.all.push(&record, &mut self.chunk_file)
    }

    fn change(
        &mut self,
        capability: Option<u16>,
        status: u16,
        learn: impl FnOnce(&mut LaneFacts),
    ) -> io::Result<()> {
        let Some(lane) = self.lane(capability) else { return Ok(()) };
        let facts = &mut self.lanes[lane].facts;
        facts.exists = true;
        learn(facts);
        let activity = match facts.thread {
            _ if facts.collecting => LaneState::Gc,
            Some(thread) if self.threads.get(thread).is_spark => LaneState::Spark,
            Some(_) => LaneState::Running,
            None if facts.halted || self.processors.is_none() => LaneState::Halted,
            None => LaneState::Searching,
        };
        let doing = facts.exists.then_some((activity, facts.thread.filter(|_| !facts.collecting)));
        self.switch(lane, doing, status)
    }

    fn switch(
        &mut self,
        index: usize,
        doing: Option<(LaneState, Option<u32>)>,
        status: u16,
    ) -> io::Result<()> {
        let (lane, time_ns) = (&mut self.lanes[index], self.now_ns);
        let did = std::mem::replace(&mut lane.doing, doing);
        if did == doing {
            return Ok(());
        }
        let [from, to] = [did, doing].map(|it| it.map_or(ABSENT, |(activity, _)| activity as u8));
        let mut record = Transition { time_ns, from, to, ..Transition::default() };
        let since_ns = std::mem::replace(&mut lane.since_ns, time_ns);
        if let Some((_, Some(thread))) = did {
            record = Transition { thread, status, label: self.threads.get(thread).label, ..record };
            rank(&mut self.longest_runs, Highlight { lane: index, span: since_ns..time_ns });
        }
        if doing.is_some_and(|(activity, _)| activity.is_idle()) {
            lane.idle_since_ns.get_or_insert(time_ns);
        } else if let Some(since_ns) = lane.idle_since_ns.take()
            && self.processors.is_none_or(|processors| index < processors)
        {
            rank(&mut self.longest_idles, Highlight { lane: index, span: since_ns..time_ns });
        }
        lane.track.push(&record, &mut self.chunk_file)?;
        self.all.push(&record, &mut self.chunk_file)
    }
}

fn rank(longest: &mut Vec<Highlight>, place: Highlight) {
    let length = |place: &Highlight| place.span.end - place.span.start;
    if length(&place) > longest.get(PLACES_KEPT - 1).map_or(0, length) {
        longest.insert(longest.partition_point(|it| length(it) >= length(&place)), place);
        longest.truncate(PLACES_KEPT);
    }
}
