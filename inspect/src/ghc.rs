//! GHC's capabilities: their spark counters, and whether one ignores the request to yield.
//!
//! The offsets of the registers are those that GHC compiles into every program. The fields after them
//! move between releases, and are known by their neighbours.

use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::inspection::{Readings, UnyieldingLoop};
use sparktop_model::stack::Stack;

use crate::address_space::AddressSpace;
use crate::memory::Memory;
use crate::threads::Threads;

/// In words of a capability. Haskell code has the address of its registers in r13.
const REGISTERS: usize = 3;
const HEAP_LIMIT: usize = REGISTERS + 107;
const CURRENT_THREAD: usize = REGISTERS + 109;
const NURSERY_BLOCK: usize = REGISTERS + 111;
const NUMBER: usize = 118;
const IN_HASKELL: usize = 120;
const RUN_QUEUE: usize = 122;
const WORDS: usize = 170;
/// Before the pointer to the spark pool, which the counters follow.
const INBOX: usize = 2;
const RETURNING: usize = 5;
const SPARK_COUNTERS: [Counter; 6] = [
    Counter::SparksCreated,
    Counter::SparksDud,
    Counter::SparksOverflowed,
    Counter::SparksConverted,
    Counter::SparksPruned,
    Counter::SparksFizzled,
];
const MOST_CAPABILITIES: u64 = 1024;

pub(crate) struct Ghc {
    first: u64,
    all: u64,
    count: u64,
    /// Only the threaded runtime has it.
    pending_sync: Option<u64>,
    end_of_queue: u64,
    /// The index of the word that points to the spark pool.
    pool: Option<usize>,
    /// By capability: what it was running when asked to yield, and since when others have waited.
    unyielding: Vec<Option<([u64; 2], u64)>>,
}

impl Ghc {
    pub(crate) fn find(space: &AddressSpace) -> Option<Self> {
        space.program_and("libHSrts").find_map(|loaded| {
            let symbol = |name| loaded.symbol(name).map(|it| it.start);
            Some(Self {
                first: symbol("MainCapability")?,
                all: symbol("capabilities")?,
                count: symbol("n_capabilities")?,
                pending_sync: symbol("pending_sync"),
                end_of_queue: symbol("stg_END_TSO_QUEUE_closure")?,
                pool: None,
                unyielding: Vec::new(),
            })
        })
    }

    /// Each with its address.
    fn capabilities(&self, memory: &dyn Memory) -> Option<Vec<(u64, Vec<u64>)>> {
        let count = memory.number(self.count, 4).filter(|&it| it <= MOST_CAPABILITIES)?;
        // From 9.6 on it is the array itself, and no pointer to one.
        let list = [self.all, memory.word(self.all).ok()?]
            .into_iter()
            .find(|&it| memory.word(it).ok() == Some(self.first))?;
        let read = |(number, address)| {
            Some((
                address,
                memory.words(address, WORDS).ok().filter(|it| it[NUMBER] as u32 == number)?,
            ))
        };
        (0..).zip(memory.words(list, count as usize).ok()?).map(read).collect()
    }

    pub(crate) fn read(
        &mut self,
        memory: &dyn Memory,
        threads: &Threads,
        now_ns: u64,
    ) -> Option<(Readings, Vec<UnyieldingLoop>)> {
        let capabilities = self.capabilities(memory)?;
        // A pool begins with its size, which is a power of two, and one less.
        let is_pool = |&at: &usize| {
            memory
                .words(capabilities[0].1[at], 2)
                .is_ok_and(|it| it[0] > 1 && it[0].is_power_of_two() && it[1] == it[0] - 1)
        };
        self.pool = self.pool.or_else(|| {
            (RUN_QUEUE + RETURNING..WORDS - 6)
                .filter(|_| self.pending_sync.is_some() && !capabilities.is_empty())
                .find(is_pool)
        });
        let wants_all = self.pending_sync.is_some_and(|at| memory.word(at).is_ok_and(|it| it != 0));
        let is_stopped = threads.all.values().any(|it| it.is_stopped);
        let (mut readings, mut loops) = (Readings::default(), Vec::new());
        readings.gauges.set(Gauge::ProcessorsAlive, capabilities.len() as u64);
        self.unyielding.resize(capabilities.len(), None);
        for ((address, words), unyielding) in capabilities.iter().zip(&mut self.unyielding) {
            let counts = self.pool.into_iter().flat_map(|pool| &words[pool + 1..]);
            SPARK_COUNTERS
                .into_iter()
                .zip(counts)
                .for_each(|(counter, &count)| readings.counters.add(counter, count));
            let has_mail = self.pool.is_some_and(|pool| {
                words[pool - INBOX] != self.end_of_queue || words[pool - RETURNING] != 0
            });
            let others_wait = wants_all || has_mail || words[RUN_QUEUE] != self.end_of_queue;
            let is_asked = words[IN_HASKELL] as u8 == 1 && words[HEAP_LIMIT] == 0 && !is_stopped;
            let running = [words[CURRENT_THREAD], words[NURSERY_BLOCK]];
            *unyielding = (is_asked && others_wait)
                .then(|| unyielding.filter(|it| it.0 == running).unwrap_or((running, now_ns)));
            loops.extend(unyielding.map(|(_, since_ns)| UnyieldingLoop {
                capability: words[NUMBER] as u32,
                ns: now_ns - since_ns,
                stack: stack_on(address + 8 * REGISTERS as u64, threads).unwrap_or_default(),
            }));
        }
        Some((readings, loops))
    }
}

fn stack_on(registers: u64, threads: &Threads) -> Option<Stack> {
    let mut sightings = threads.all.values().filter_map(|it| it.sighting.as_ref());
    let is_there = |it: &&crate::threads::Sighting| {
        it.unwound
            .frames
            .first()
            .is_some_and(|it| it.registers.get(gimli::X86_64::R13) == Some(registers))
    };
    Some(sightings.find(is_there)?.known.stack.clone())
}
