//! Events as slices and arrows, on a track for each capability.
//!
//! A slice is written when it ends, since a thread may get its label while it runs.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use sparktop_model::trace::event::{Event, NO_CAPABILITY, status};

use super::json::{TraceJson, TrackTime};
use crate::sources::eventlog::{Timed, short};

/// Those that are alive at once. This bounds the memory.
const MOST_THREADS: usize = 400_000;

#[derive(Default)]
pub struct Lanes {
    /// What each capability that has a track is in the middle of.
    open: BTreeMap<u16, Option<Slice>>,
    /// Those that have not ended, if there is something to know of them.
    threads: HashMap<u32, TracedThread>,
    has_forgotten: bool,
    /// The capabilities from this one on are stand-ins.
    processors: u16,
    now_ns: u64,
}

#[derive(Default)]
struct TracedThread {
    label: Option<Box<str>>,
    is_spark: bool,
    woken_at: Option<TrackTime>,
}

struct Slice {
    work: SliceKind,
    start: TrackTime,
    woken_at: Option<TrackTime>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SliceKind {
    Run(u32),
    Gc,
    Halt,
}

impl Lanes {
    pub fn new(processors: u16) -> Self {
        Self { processors, ..Self::default() }
    }

    pub fn take(&mut self, json: &mut TraceJson<impl Write>, timed: Timed) -> io::Result<()> {
        let Timed { time_ns, capability, event } = timed;
        self.now_ns = self.now_ns.max(time_ns);
        let lane = capability.unwrap_or(NO_CAPABILITY);
        match event {
            Event::CreateCapability { capability } => _ = self.place(json, capability)?,
            Event::DeleteCapability { capability } => self.end_any(json, capability)?,
            Event::RunThread { thread } => self.begin(json, lane, SliceKind::Run(thread))?,
            Event::GcStart => self.begin(json, lane, SliceKind::Gc)?,
            Event::Halt => self.begin(json, lane, SliceKind::Halt)?,
            Event::GcEnd => self.end(json, lane, SliceKind::Gc)?,
            Event::Rise => self.end(json, lane, SliceKind::Halt)?,
            Event::StopThread { thread, status, .. } => {
                self.end(json, lane, SliceKind::Run(thread))?;
                if status == status::FINISHED {
                    self.threads.remove(&thread);
                }
            }
            Event::Cancelled { thread } => _ = self.threads.remove(&thread),
            Event::SparkThread { thread } => self.note(thread, |it| it.is_spark = true),
            Event::ThreadLabel { thread, text } => {
                self.note(thread, |it| it.label = Some(short(text).into()));
            }
            Event::WakeThread { thread, .. } => {
                let here = self.place(json, lane)?;
                json.slice(("wake", "wake"), here, 0, format_args!(r#""thread":{thread}"#))?;
                self.note(thread, |it| _ = it.woken_at.get_or_insert(here));
            }
            Event::SparkSteal { victim } => self.steal(json, victim, lane, ("sparks", 1))?,
            Event::StealTasks { victim, tasks } => {
                self.steal(json, victim, lane, ("tasks", tasks))?;
            }
            Event::UserMarker { text } | Event::UserMessage { text } => {
                let (here, wide) =
                    (self.place(json, lane)?, matches!(event, Event::UserMarker { .. }));
                json.instant(&String::from_utf8_lossy(text), here, wide)?;
            }
            Event::Dropped { events: events @ 1.. } => {
                let here = self.place(json, lane)?;
                json.instant(&format!("{events} events dropped so far"), here, true)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Ends the slices that are still open.
    pub fn finish(
        mut self,
        json: &mut TraceJson<impl Write>,
        end_ns: u64,
    ) -> io::Result<Option<String>> {
        self.now_ns = self.now_ns.max(end_ns);
        for lane in Vec::from_iter(self.open.keys().copied()) {
            self.end_any(json, lane)?;
        }
        Ok(self.has_forgotten.then(|| {
            format!("over {MOST_THREADS} threads were alive at once, so some lack label and wakes")
        }))
    }

    fn note(&mut self, thread: u32, change: impl FnOnce(&mut TracedThread)) {
        if self.threads.len() < MOST_THREADS || self.threads.contains_key(&thread) {
            change(self.threads.entry(thread).or_default());
        } else {
            self.has_forgotten = true;
        }
    }

    /// The present on a lane's track, which gets its name on first use.
    fn place(&mut self, json: &mut TraceJson<impl Write>, lane: u16) -> io::Result<TrackTime> {
        // Perfetto takes track 0 for the idle thread, and the pid's own for the main one.
        let track = 100 + u32::from(lane);
        if !self.open.contains_key(&lane) {
            let name = match lane.checked_sub(self.processors) {
                _ if lane == NO_CAPABILITY => "outside".to_owned(),
                Some(extra) => format!("stand-in {}", extra + 1),
                None => format!("processor {lane}"),
            };
            json.name_track(track, &name)?;
        }
        self.open.entry(lane).or_default();
        Ok(TrackTime { track, time_ns: self.now_ns })
    }

    /// Slices must not overlap, even where the end of one was lost.
    fn begin(
        &mut self,
        json: &mut TraceJson<impl Write>,
        lane: u16,
        work: SliceKind,
    ) -> io::Result<()> {
        self.end_any(json, lane)?;
        let woken_at = match work {
            SliceKind::Run(thread) => {
                self.threads.get_mut(&thread).and_then(|it| it.woken_at.take())
            }
            SliceKind::Gc | SliceKind::Halt => None,
        };
        let start = self.place(json, lane)?;
        self.open.insert(lane, Some(Slice { work, start, woken_at }));
        Ok(())
    }

    fn end(
        &mut self,
        json: &mut TraceJson<impl Write>,
        lane: u16,
        work: SliceKind,
    ) -> io::Result<()> {
        match self.open.get(&lane) {
            Some(Some(slice)) if slice.work == work => self.end_any(json, lane),
            _ => Ok(()),
        }
    }

    fn end_any(&mut self, json: &mut TraceJson<impl Write>, lane: u16) -> io::Result<()> {
        let Some(Slice { work, start, woken_at }) = self.open.get_mut(&lane).and_then(Option::take)
        else {
            return Ok(());
        };
        let length_ns = self.now_ns - start.time_ns;
        match work {
            SliceKind::Gc => json.slice(("gc", "GC"), start, length_ns, format_args!(""))?,
            SliceKind::Halt => {
                json.slice(("halt", "halted"), start, length_ns, format_args!(""))?
            }
            SliceKind::Run(id) => {
                let thread = self.threads.get(&id);
                let kind = if thread.is_some_and(|it| it.is_spark) { "spark" } else { "task" };
                let name = match thread.and_then(|it| it.label.as_deref()) {
                    Some(label) => label,
                    None => &format!("{kind} {id}"),
                };
                json.slice((kind, name), start, length_ns, format_args!(r#""thread":{id}"#))?;
            }
        }
        woken_at.map_or(Ok(()), |from| json.arrow("wake", from, start))
    }

    /// Neither side need be in a slice, so each gets an empty one to hold the arrow.
    fn steal(
        &mut self,
        json: &mut TraceJson<impl Write>,
        victim: u16,
        thief: u16,
        (what, count): (&str, u32),
    ) -> io::Result<()> {
        let (from, to) = (self.place(json, victim)?, self.place(json, thief)?);
        for (name, place) in [("stolen", from), ("steal", to)] {
            json.slice(("steal", name), place, 0, format_args!(r#""{what}":{count}"#))?;
        }
        json.arrow("steal", from, to)
    }
}
