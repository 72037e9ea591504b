//! What an eventlog says of itself and of its program.

use sparktop_model::trace::event::{Event, SIMULATED};

use super::{MAX_CAPABILITIES, Timed};

/// No text of a log is kept at a greater length.
pub(super) const LONGEST_TEXT: usize = 200;

/// What is known from the events so far. An [`EventLog`](super::EventLog) has read them all.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// All but block markers. Only an `EventLog` counts the unknown ones too.
    pub events: u64,
    /// The time of the latest of them.
    pub end_ns: u64,
    /// One more than the highest that was created or has events. Stand-ins count.
    pub capabilities: u16,
    /// The program's file name.
    pub program: Option<String>,
    /// Its process.
    pub pid: Option<u32>,
    /// The wall-clock time at time 0.
    pub started_unix_ms: Option<u64>,
    /// Only in our own traces.
    pub about: Option<About>,
    /// How many events our writer had to leave out.
    pub dropped: u64,
    /// Whether any thread is created or run. GHC can be told to log none.
    pub(super) has_threads: bool,
    /// Whether there is any garbage collection.
    pub(super) has_gc: bool,
    /// Whether a capability ever asks the others for one, as in a threaded program.
    pub(super) has_gc_requests: bool,
    /// Whether there are spark counters.
    pub(super) has_spark_counters: bool,
    /// Whether there are events of single sparks.
    pub(super) has_spark_events: bool,
    /// Whether those begin at creation. GHC 7.0 has only runs and steals.
    pub(super) has_spark_fates: bool,
}

/// The fields of [`Event::About`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the page on traces has them")]
pub struct About {
    pub version: u16,
    pub is_simulated: bool,
    pub processors: u16,
    pub mark_cost_ps: u32,
    pub join_cost_ps: u32,
    pub name: String,
}

impl Facts {
    /// How many of the capabilities are processors. The rest are stand-ins.
    pub fn processors(&self) -> u16 {
        self.about.as_ref().map_or(self.capabilities, |about| about.processors)
    }

    pub(crate) fn counts_tasks(&self) -> bool {
        self.has_threads || self.about.is_some()
    }

    pub(super) fn counts_sparks(&self) -> bool {
        self.has_spark_counters || self.about.is_some()
    }

    /// Adds an event. Their order does not matter.
    #[inline]
    pub(super) fn learn(&mut self, &Timed { time_ns, capability, event }: &Timed<'_>) {
        (self.events, self.end_ns) = (self.events + 1, self.end_ns.max(time_ns));
        self.make_room(capability.map_or(0, |it| it.saturating_add(1)));
        match event {
            Event::CreateThread { .. } | Event::RunThread { .. } => self.has_threads = true,
            Event::GcStart => self.has_gc = true,
            Event::SparkCounters { .. } => self.has_spark_counters = true,
            Event::RequestSequentialGc | Event::RequestParallelGc => self.has_gc_requests = true,
            Event::SparkRun | Event::SparkSteal { .. } => self.has_spark_events = true,
            Event::SparkCreate => (self.has_spark_events, self.has_spark_fates) = (true, true),
            Event::CreateCapability { capability } => self.make_room(capability.saturating_add(1)),
            Event::Startup { capabilities } => self.make_room(capabilities),
            Event::Arguments { text, .. } => {
                let path = text.split(|&byte| byte == 0).next().unwrap_or_default();
                let name = path.rsplit(|byte| b"/\\".contains(byte)).next();
                self.program = name.filter(|name| !name.is_empty()).map(short);
            }
            Event::Pid { pid, .. } => self.pid = Some(pid),
            Event::WallClock { seconds, nanoseconds, .. } => {
                let now_ns = u128::from(seconds) * 1_000_000_000 + u128::from(nanoseconds);
                let started_ns = now_ns.checked_sub(time_ns.into());
                self.started_unix_ms = started_ns.and_then(|ns| (ns / 1_000_000).try_into().ok());
            }
            Event::About { version, flags, processors, mark_cost_ps, join_cost_ps, name } => {
                let (is_simulated, name) = (flags & SIMULATED != 0, short(name));
                let processors = processors.min(MAX_CAPABILITIES);
                self.make_room(processors);
                self.about = Some(About {
                    version,
                    is_simulated,
                    processors,
                    mark_cost_ps,
                    join_cost_ps,
                    name,
                });
            }
            Event::Dropped { events } => self.dropped = self.dropped.max(events),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn make_room(&mut self, capabilities: u16) {
        self.capabilities = self.capabilities.max(capabilities.min(MAX_CAPABILITIES));
    }
}

/// The start of a log's text, which need not be UTF-8.
pub(crate) fn short(text: &[u8]) -> String {
    // A character that this cuts in two lies past what is kept.
    let text = String::from_utf8_lossy(&text[..text.len().min(LONGEST_TEXT + 4)]);
    text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned()
}
