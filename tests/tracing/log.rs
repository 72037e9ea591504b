//! A reader and a validator of their own, so that the writer is not checked by its twin.

use std::collections::HashMap;
use std::path::Path;

pub const NO_CAPABILITY: u16 = 0xffff;

#[derive(Clone, Debug)]
pub struct Event {
    pub id: u16,
    pub time: u64,
    pub capability: u16,
    pub payload: Vec<u8>,
}

impl Event {
    pub fn number(&self, at: usize, size: usize) -> u64 {
        number(&self.payload[at..at + size])
    }

    pub fn thread(&self) -> u64 {
        self.number(0, 4)
    }
}

pub struct Log {
    /// In the order of time.
    pub events: Vec<Event>,
    pub has_end: bool,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

impl Log {
    pub fn read(file: &Path) -> Self {
        Self::parse(&std::fs::read(file).unwrap()).expect("a whole header")
    }

    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        assert_eq!(take(bytes, 8)?, b"hdrbhetb");
        let mut sizes = HashMap::new();
        while take(bytes, 4)? == b"etb\0" {
            sizes.insert(number(take(bytes, 2)?), number(take(bytes, 2)?));
            for _ in 0..2 {
                let length = number(take(bytes, 4)?);
                take(bytes, length as usize)?;
            }
            assert_eq!(take(bytes, 4)?, b"ete\0");
        }
        assert_eq!(take(bytes, 8)?, b"hdredatb");
        let mut log = Self { events: Vec::new(), has_end: false };
        let _ = log.parse_events(bytes, &sizes);
        log.events.sort_by_key(|event| event.time);
        Some(log)
    }

    fn parse_events(&mut self, bytes: &mut &[u8], sizes: &HashMap<u64, u64>) -> Option<()> {
        let (mut capability, mut left_after_block) = (NO_CAPABILITY, bytes.len() as i64);
        let mut latest = HashMap::new();
        loop {
            let (left, id) = (bytes.len() as i64, number(take(bytes, 2)?));
            assert_eq!(left == left_after_block, matches!(id, 18 | 0xffff), "a block's length");
            if id == 0xffff {
                self.has_end = true;
                assert!(bytes.is_empty());
                return Some(());
            }
            let time = number(take(bytes, 8)?);
            let size = if sizes[&id] == 0xffff { number(take(bytes, 2)?) } else { sizes[&id] };
            let payload = take(bytes, size as usize)?.to_vec();
            let event = Event { id: id as u16, time, capability, payload };
            if id == 18 {
                capability = event.number(12, 2) as u16;
                left_after_block = left - event.number(0, 4) as i64;
            } else {
                assert!(
                    latest.insert(capability, time) <= Some(time) || capability == NO_CAPABILITY
                );
                self.events.push(event);
            }
        }
    }

    pub fn of(&self, id: u16) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.id == id)
    }

    pub fn count(&self, id: u16) -> u64 {
        self.of(id).count() as u64
    }

    pub fn dropped(&self) -> u64 {
        self.of(401).last().map_or(0, |event| event.number(0, 8))
    }

    /// The sums of each capability's last spark counters.
    pub fn spark_counters(&self) -> [u64; 7] {
        let last: HashMap<_, _> = self.of(34).map(|event| (event.capability, event)).collect();
        std::array::from_fn(|field| last.values().map(|event| event.number(8 * field, 8)).sum())
    }

    /// The rules of `ghc-events validate threads` and `validate sparks`.
    pub fn validate(&self) {
        #[derive(Debug, PartialEq)]
        enum State {
            Waiting,
            Running,
            Finished,
        }

        let (mut threads, mut running) = (HashMap::new(), HashMap::new());
        let mut without_spark = std::collections::HashSet::new();
        for event in &self.events {
            let mut change =
                |from, to| assert_eq!(threads.insert(event.thread(), to), from, "{event:?}");
            match event.id {
                0 => change(None, State::Waiting),
                8 => change(Some(State::Waiting), State::Waiting),
                1 => {
                    change(Some(State::Waiting), State::Running);
                    assert_eq!(running.insert(event.capability, event.thread()), None, "{event:?}");
                }
                2 => {
                    let is_end = event.number(4, 2) == 5;
                    change(
                        Some(State::Running),
                        if is_end { State::Finished } else { State::Waiting },
                    );
                    assert_eq!(
                        running.remove(&event.capability),
                        Some(event.thread()),
                        "{event:?}"
                    );
                    assert!(!without_spark.contains(&event.thread()), "{event:?}");
                }
                15 => assert!(without_spark.insert(event.thread())),
                38 | 39 => assert!(without_spark.remove(&running[&event.capability])),
                34 => assert_ne!(event.capability, NO_CAPABILITY),
                _ => {}
            }
        }
    }
}
