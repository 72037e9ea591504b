//! Where in a file each capability's events are, from one pass over all of it.
//!
//! A *stretch* is a part of the file that holds events of one capability. A *lane* is a series of
//! stretches in which time does not fall, so merging the lanes sorts the file. Most capabilities
//! need one lane.

use std::io::Read;
use std::sync::Arc;

use sparktop_model::trace::event::EXTENSIONS_VERSION;

use super::header::Header;
use super::parser::RawEvent;
use super::{Damage, EventLogError, Facts, MAX_CAPABILITIES, Parser};

/// 24 MB. Past this a stretch grows over the blocks of others, which costs only time.
pub(super) const MOST_STRETCHES: usize = 1 << 20;
/// For events that go back in time. Past this they take the time of the one before.
const MOST_FURTHER_LANES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct ByteRange {
    pub(super) start: u64,
    pub(super) end: u64,
    /// The end of the block that it starts in.
    pub(super) block_end: u64,
}

pub(super) struct CapabilityIndex {
    pub(super) capability: Option<u16>,
    pub(super) stretches: Vec<ByteRange>,
    latest_ns: u64,
}

pub(super) struct Index {
    pub(super) header: Arc<Header>,
    pub(super) lanes: Vec<CapabilityIndex>,
    pub(super) facts: Facts,
    pub(super) damage: Option<Damage>,
    /// Where the end marker or the damage is.
    pub(super) end: u64,
    /// Whether anything follows the end marker.
    pub(super) has_tail: bool,
}

impl Index {
    pub(super) fn of(input: impl Read, most_stretches: usize) -> Result<Self, EventLogError> {
        let (mut parser, mut facts) = (Parser::new(input)?, Facts::default());
        let mut sorter = Sorter {
            lanes: Vec::new(),
            by_capability: vec![Vec::new(); usize::from(MAX_CAPABILITIES) + 1],
            latest: None,
            stretches_left: most_stretches,
            lanes_left: MOST_FURTHER_LANES,
        };
        let damage = loop {
            match parser.find() {
                Ok(Some(found)) => {
                    sorter.add(found, parser.offset(), parser.block.end);
                    parser.decode(found).inspect(|timed| facts.learn(timed));
                }
                Ok(None) => break None,
                Err(damage) if parser.tally.events == 0 => return Err(damage.into()),
                Err(damage) => break Some(damage),
            }
        };
        if let Some(about) = facts.about.as_ref().filter(|it| it.version > EXTENSIONS_VERSION) {
            return Err(EventLogError::TooNew(about.version));
        }
        (facts.events, facts.end_ns) = (parser.tally.events, parser.tally.latest_ns);
        facts.make_room(parser.tally.capabilities);
        let (end, has_tail) = (parser.offset(), damage.is_none() && parser.bytes.peek(3).is_ok());
        Ok(Self { header: parser.header, lanes: sorter.lanes, facts, damage, end, has_tail })
    }
}

struct Sorter {
    lanes: Vec<CapabilityIndex>,
    /// Each one's lanes, with the one that was added to last at the end.
    by_capability: Vec<Vec<usize>>,
    /// The lane of the event before.
    latest: Option<usize>,
    stretches_left: usize,
    lanes_left: usize,
}

impl Sorter {
    #[inline]
    fn add(&mut self, found: RawEvent, end: u64, block_end: u64) {
        let goes_on = |lane: &CapabilityIndex| {
            lane.capability == found.capability && lane.latest_ns <= found.time_ns
        };
        let number = match self.latest {
            Some(number) if goes_on(&self.lanes[number]) => number,
            _ => self.change_lane(found, ByteRange { start: found.offset, end, block_end }),
        };
        let lane = &mut self.lanes[number];
        lane.latest_ns = lane.latest_ns.max(found.time_ns);
        lane.stretches.last_mut().expect("a lane begins with a stretch").end = end;
        self.latest = Some(number);
    }

    #[cold]
    fn change_lane(&mut self, found: RawEvent, stretch: ByteRange) -> usize {
        let own =
            &mut self.by_capability[usize::from(found.capability.unwrap_or(MAX_CAPABILITIES))];
        let fitting = own.iter().rposition(|&lane| self.lanes[lane].latest_ns <= found.time_ns);
        let number = match (own.last(), fitting) {
            (Some(&last), _) if self.stretches_left == 0 => return last,
            (Some(&last), None) if self.lanes_left == 0 => last,
            (_, Some(place)) => own.remove(place),
            (last, None) => {
                self.lanes_left -= usize::from(last.is_some());
                let capability = found.capability;
                self.lanes.push(CapabilityIndex {
                    capability,
                    stretches: Vec::new(),
                    latest_ns: 0,
                });
                self.lanes.len() - 1
            }
        };
        if own.last() != Some(&number) {
            own.push(number);
        }
        self.stretches_left = self.stretches_left.saturating_sub(1);
        self.lanes[number].stretches.push(stretch);
        number
    }
}
