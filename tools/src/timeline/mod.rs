//! What each processor did when, for any stretch of a run.
//!
//! A [`TimelineBuilder`] turns events into a track of records per lane, and one for all lanes together.
//! Tracks lie in a temporary file, in chunks that each begin with the running totals so far, and
//! memory holds only where each chunk is. The totals at any instant take one read, and a
//! [`LaneSummary`] is the difference of two. So it is exact, and costs the same at every zoom.

mod builder;
mod coarse;
mod labels;
#[cfg(test)]
mod tests;
mod track;
mod transition;

use std::fs::File;
use std::io;
use std::ops::Range;

pub use builder::TimelineBuilder;
pub use coarse::Coarse;
use track::LaneTrack;

/// What a processor spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneState {
    /// A task, or a Haskell thread.
    Running,
    /// A converted spark.
    Spark,
    /// Garbage collection.
    Gc,
    /// Looking for work.
    Searching,
    /// Asleep, or without work if the source does not tell that from searching.
    Halted,
}

impl LaneState {
    /// The kinds of work come first.
    pub const ALL: [Self; 5] =
        [Self::Running, Self::Spark, Self::Gc, Self::Searching, Self::Halted];

    /// Whether it is no kind of work.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Searching | Self::Halted)
    }
}

/// All that happened in some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneSummary {
    /// In the order of [`LaneState::ALL`]. Time in which a lane did not exist is in none.
    pub spent_ns: [u64; 5],
    /// How many stretches began or ended.
    pub switches: u64,
    /// Thefts of a spark, or of any number of tasks.
    pub steals: u64,
    /// Wakes of tasks, in the lane that did the waking.
    pub wakes: u64,
    /// Markers and messages. They belong to no lane.
    pub markers: u64,
}

impl LaneSummary {
    /// The time spent on one thing.
    pub fn ns(&self, activity: LaneState) -> u64 {
        self.spent_ns[activity as usize]
    }

    /// The time spent on work of any kind.
    pub fn busy_ns(&self) -> u64 {
        self.spent_ns[..LaneState::Searching as usize].iter().sum()
    }
}

/// An unbroken time that a lane spent on one thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneSpan {
    /// When.
    pub span: Range<u64>,
    /// `None` while the lane did not exist.
    pub activity: Option<LaneState>,
    /// Who ran.
    pub thread: Option<u32>,
    /// Its label at the end of the run.
    pub label: Option<String>,
    /// Why it stopped, if the log says so.
    pub status: Option<u16>,
}

/// A place that is worth a look.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Highlight {
    /// Where.
    pub lane: usize,
    /// When.
    pub span: Range<u64>,
}

/// Lanes over time, whether from events or from frames.
pub trait Chart {
    /// The time that it covers.
    fn span(&self) -> Range<u64>;
    /// The number of lanes.
    fn lanes(&self) -> usize;
    /// How many of them are no stand-ins. They come first.
    fn processors(&self) -> usize;
    /// What a lane is called.
    fn name(&self, lane: usize) -> String;
    /// A tally from each of the rising `edges` up to the next, of one lane or of all.
    fn tallies(&self, lane: Option<usize>, edges: &[u64]) -> io::Result<Vec<LaneSummary>>;
}

/// The index of a whole log.
pub struct Timeline {
    chunks: File,
    labels: File,
    lanes: Vec<LaneTrack>,
    all: LaneTrack,
    /// Each marker ends a stretch here, so that it is found as one.
    markers: LaneTrack,
    end_ns: u64,
    /// Only our own traces say.
    processors: Option<usize>,
    /// How many events it was given.
    pub events: u64,
    /// Those that the writer dropped, and those of capabilities past the last lane.
    pub missing: u64,
    /// The longest runs of a task or a spark, the longest first.
    pub longest_runs: Vec<Highlight>,
    /// The longest times that a processor had no work, the longest first.
    pub longest_idles: Vec<Highlight>,
}

impl Timeline {
    /// Whether sparktop wrote the log. Only then does it tell searching from halted.
    pub fn is_native(&self) -> bool {
        self.processors.is_some()
    }

    /// What a lane was doing at an instant. `None` once it has ended for good.
    pub fn stretch_at(&self, lane: usize, ns: u64) -> io::Result<Option<LaneSpan>> {
        self.lanes.get(lane).map_or(Ok(None), |track| self.stretch_of(track, ns))
    }

    /// The time and text of the first marker at or after an instant.
    pub fn marker_from(&self, ns: u64) -> io::Result<Option<(u64, String)>> {
        let Some((_, record)) = self.markers.switch_from(&self.chunks, ns)? else {
            return Ok(None);
        };
        Ok(Some((record.time_ns, labels::read(&self.labels, record.label)?.unwrap_or_default())))
    }

    /// The time of the last marker before an instant.
    pub fn marker_before(&self, ns: u64) -> io::Result<Option<u64>> {
        let next = self.markers.switch_from(&self.chunks, ns)?;
        Ok(next.map_or(self.markers.switched_ns(), |(before, _)| before))
    }

    fn stretch_of(&self, track: &LaneTrack, ns: u64) -> io::Result<Option<LaneSpan>> {
        let Some((since, record)) = track.switch_from(&self.chunks, ns.saturating_add(1))? else {
            return Ok(None);
        };
        let activity = LaneState::ALL.get(usize::from(record.from)).copied();
        let is_run = matches!(activity, Some(LaneState::Running | LaneState::Spark));
        Ok(Some(LaneSpan {
            span: since.unwrap_or(0)..record.time_ns,
            activity,
            thread: is_run.then_some(record.thread),
            label: labels::read(&self.labels, record.label)?,
            status: (record.status != 0).then_some(record.status),
        }))
    }
}

impl Chart for Timeline {
    fn span(&self) -> Range<u64> {
        0..self.end_ns
    }

    fn lanes(&self) -> usize {
        self.lanes.len()
    }

    fn processors(&self) -> usize {
        self.processors.unwrap_or(usize::MAX).min(self.lanes.len())
    }

    fn name(&self, lane: usize) -> String {
        match lane.checked_sub(self.processors()) {
            Some(extra) => format!("stand-in {}", extra + 1),
            None => format!("#{lane}"),
        }
    }

    fn tallies(&self, lane: Option<usize>, edges: &[u64]) -> io::Result<Vec<LaneSummary>> {
        lane.map_or(&self.all, |lane| &self.lanes[lane]).tallies(&self.chunks, edges)
    }
}
