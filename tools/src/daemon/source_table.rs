//! The latest frame of each source, for as long as it is of interest.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sparktop_model::frame::{Frame, Source};
use sparktop_model::units::{or_absent, printable};

/// How many sources are known at once, which bounds the memory and the number of series.
pub(super) const MOST_SOURCES: usize = 2048;
/// How long a source stays after its end, so that its final values are scraped.
const LINGER: Duration = Duration::from_secs(60);
/// How much later than due a frame may be before the numbers stop passing as live.
const LATE: Duration = Duration::from_secs(2);
const LONGEST_TEXT: usize = 200;

/// What tells one source from another. It is also the labels of its series, which so never clash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub(super) name: String,
    /// As we see it, if we can.
    pub(super) pid: Option<u32>,
    pub(super) id: String,
    pub(super) runtime: String,
}

impl Identity {
    pub(super) fn of(source: &Source, pid: Option<u32>) -> Self {
        let [name, id, runtime] = [&source.name, &source.id, source.runtime.name()].map(tamed);
        Self { name, pid: source.process_behind(pid).or(source.pid), id, runtime }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", printable(&self.name), or_absent(self.pid, |it| it.to_string()))
    }
}

/// Another program's text, cut short and with nothing that steers a terminal but line breaks.
pub(super) fn tamed(text: &str) -> String {
    let lines = text[..text.floor_char_boundary(LONGEST_TEXT)].split('\n');
    Vec::from_iter(lines.map(printable)).join("\n")
}

/// How far a source's numbers are of the present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Live,
    Silent,
    Ended,
    Gone,
}

impl Standing {
    pub(super) const ALL: [Self; 4] = [Self::Live, Self::Silent, Self::Ended, Self::Gone];

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Silent => "silent",
            Self::Ended => "ended",
            Self::Gone => "gone",
        }
    }

    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Live => "is being collected",
            Self::Silent => "does not answer",
            Self::Ended => "has ended",
            Self::Gone => "went away without a last frame",
        }
    }

    pub(super) fn is_over(self) -> bool {
        matches!(self, Self::Ended | Self::Gone)
    }
}

/// One source at one moment.
pub(super) struct SourceStatus {
    pub(super) identity: Arc<Identity>,
    pub(super) frame: Arc<Frame>,
    pub(super) standing: Standing,
    /// Since that frame came.
    pub(super) age: Duration,
}

struct SourceEntry {
    frame: Arc<Frame>,
    heard: Instant,
    left: Option<Instant>,
}

#[derive(Default)]
pub(super) struct SourceTable {
    entries: BTreeMap<Arc<Identity>, SourceEntry>,
    /// How many sources it has ever had.
    pub(super) seen: u64,
}

impl SourceTable {
    /// Takes the frame as the source's latest, unless another connection has brought a later one.
    pub(super) fn hear(&mut self, who: &Arc<Identity>, frame: &Arc<Frame>, now: Instant) -> bool {
        match self.entries.get(who) {
            Some(known) if known.frame.last => return false,
            Some(known) if known.frame.elapsed_ns > frame.elapsed_ns && !frame.last => {
                return false;
            }
            // A relay repeats its latest frame while its program is silent.
            Some(known)
                if frame.source.is_relayed() && known.frame.seq == frame.seq && !frame.last =>
            {
                return false;
            }
            Some(_) => {}
            None => {
                if !self.make_room() {
                    return false;
                }
                self.seen += 1;
            }
        }
        let entry =
            SourceEntry { frame: Arc::clone(frame), heard: now, left: frame.last.then_some(now) };
        self.entries.insert(Arc::clone(who), entry);
        true
    }

    /// Notes that no more will come from the source, and says how it ended.
    pub(super) fn part(&mut self, who: &Identity, now: Instant) -> Option<Standing> {
        let entry = self.entries.get_mut(who)?;
        entry.left.get_or_insert(now);
        Some(if entry.frame.last { Standing::Ended } else { Standing::Gone })
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.entries.retain(|_, entry| entry.left.is_none_or(|left| now < left + LINGER));
    }

    /// Every source, in order of name. Frames are due once per `interval`.
    pub(super) fn statuses(&self, interval: Duration, now: Instant) -> Vec<SourceStatus> {
        let sight = |(identity, entry): (&Arc<Identity>, &SourceEntry)| {
            let age = now.saturating_duration_since(entry.heard);
            let standing = match entry.left {
                Some(_) if entry.frame.last => Standing::Ended,
                Some(_) => Standing::Gone,
                None if age
                    > interval.max(Duration::from_nanos(entry.frame.interval_ns)) + LATE =>
                {
                    Standing::Silent
                }
                None => Standing::Live,
            };
            let (identity, frame) = (Arc::clone(identity), Arc::clone(&entry.frame));
            SourceStatus { identity, frame, standing, age }
        };
        self.entries.iter().map(sight).collect()
    }

    /// When it is full, the source that ended first gives way.
    fn make_room(&mut self) -> bool {
        if self.entries.len() < MOST_SOURCES {
            return true;
        }
        let ended = self.entries.iter().filter_map(|(who, entry)| Some((entry.left?, who)));
        let first = ended.min().map(|(_, who)| Arc::clone(who));
        first.is_some_and(|who| self.entries.remove(&who).is_some())
    }
}

#[cfg(test)]
mod tests {
    use sparktop_model::frame::FrameData;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn who(pid: u32) -> Arc<Identity> {
        Arc::new(Identity::of(&Source::default(), Some(pid)))
    }

    fn frame(elapsed_ns: u64, last: bool) -> Arc<Frame> {
        Arc::new(Frame::from(FrameData { elapsed_ns, last, ..FrameData::empty(Arc::default()) }))
    }

    #[test]
    fn ended_sources_expire_and_silent_ones_do_not() {
        use Standing::*;

        let (mut sources, start) = (SourceTable::default(), Instant::now());
        (1..=3).for_each(|pid| assert!(sources.hear(&who(pid), &frame(5, pid == 2), start)));
        assert_eq!(sources.part(&who(3), start), Some(Gone));
        let mut after = |seconds| {
            let now = start + SECOND * seconds;
            sources.expire(now);
            Vec::from_iter(sources.statuses(SECOND, now).iter().map(|it| it.standing))
        };
        assert_eq!(after(3), [Live, Ended, Gone]);
        assert_eq!(after(59), [Silent, Ended, Gone]);
        assert_eq!(after(60), [Silent]);
    }

    #[test]
    fn counters_never_go_back_and_nothing_follows_a_last_frame() {
        let (mut sources, now) = (SourceTable::default(), Instant::now());
        let taken = [(5, false), (4, false), (6, true), (7, false)]
            .map(|(elapsed_ns, last)| sources.hear(&who(1), &frame(elapsed_ns, last), now));
        assert_eq!((taken, sources.seen), ([true, false, true, false], 1));
    }

    #[test]
    fn a_storm_of_short_lives_is_bounded_and_pushes_out_nobody_who_lives() {
        let (mut sources, now) = (SourceTable::default(), Instant::now());
        (0..2200).for_each(|pid| assert!(sources.hear(&who(pid), &frame(0, pid > 0), now)));
        let statuses = sources.statuses(SECOND, now);
        assert_eq!((statuses.len(), statuses[0].standing), (MOST_SOURCES, Standing::Live));
    }
}
