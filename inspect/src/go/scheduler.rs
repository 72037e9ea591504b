//! The Ps, and how many goroutines are in which state. See Note "Go's layout".

use std::ops::Range;

use super::GoError;
use super::module::Module;
use super::types::{Field, Struct};
use crate::executable::Executable;
use crate::memory::{Memory, number_at};

const MOST_PROCESSORS: u64 = 16_384;
const MOST_GOROUTINES: u64 = 1 << 26;
const LOCAL_QUEUE: u32 = 256;
/// The collector sets this in a goroutine's status while it scans its stack.
pub(super) const SCANNING: u64 = 0x1000;
pub(super) const RUNNABLE: u64 = 1;
/// Not yet set up, ended, or kept for a thread that Go did not start.
pub(super) const NOT_ALIVE: [u64; 3] = [0, 6, 11];

/// The scheduler over the moment that it took to read it.
#[derive(Debug)]
pub struct GoScheduler {
    /// By id.
    pub processors: Vec<GoProcessor>,
    /// The runtime's own included.
    pub goroutines: u64,
    /// Those of them that wait for a P.
    pub runnable: u64,
}

/// One P.
#[derive(Debug)]
pub struct GoProcessor {
    /// What it does.
    pub status: ProcessorStatus,
    /// Its time slices so far. It wraps.
    pub ticks: u32,
    /// The length of its run queue.
    pub queue: u32,
    /// Whether it has one more goroutine, which runs next.
    pub has_next: bool,
}

/// What a P does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessorStatus {
    /// No thread has it.
    Idle,
    /// Its thread looks for work.
    Spinning,
    /// Its thread runs a goroutine, or makes a system call for one.
    Running,
    /// The world is stopped, most often for the collector.
    Stopped,
}

#[derive(Debug)]
pub(super) struct SchedulerLayout {
    /// The addresses of two slices.
    all_processors: u64,
    all_goroutines: u64,
    status: Field,
    ticks: Field,
    thread: Field,
    queue: [Field; 2],
    next: Field,
    is_spinning: Field,
    goroutine_status: Field,
}

impl SchedulerLayout {
    pub(super) fn find(
        executable: &Executable,
        memory: &impl Memory,
        module: &Module,
    ) -> Result<Self, GoError> {
        let named = |name| Struct::find(name, executable, memory, module);
        let (p, m, g) = (named("runtime.p")?, named("runtime.m")?, named("runtime.g")?);
        let number = |field: Field, address| {
            memory
                .bytes(field.at(address), field.size.min(8))
                .ok()
                .and_then(|it| number_at(&it, 0, it.len()))
        };
        let (id, cache, buffer) = (p.field("id")?, p.field("sudogcache")?, p.field("sudogbuf")?);
        let is_first_p = |at| number(cache, at) == Some(buffer.at(at)) && number(id, at) == Some(0);
        let (goid, entry) = (g.field("goid")?, g.field("startpc")?);
        let is_first_g = |at| {
            number(goid, at) == Some(1)
                && number(entry, at).is_some_and(|pc| module.text.contains(&pc))
        };
        Ok(Self {
            status: p.field("status")?,
            ticks: p.field("schedtick")?,
            thread: p.field("m")?,
            queue: [p.field("runqhead")?, p.field("runqtail")?],
            next: p.field("runnext")?,
            is_spinning: m.field("spinning")?,
            goroutine_status: g.field("atomicstatus")?,
            all_processors: find_slice(memory, &module.bss, is_first_p)?,
            all_goroutines: find_slice(memory, &module.bss, is_first_g)?,
        })
    }

    /// The addresses of all, those that have ended included.
    pub(super) fn goroutines(&self, memory: &impl Memory) -> Option<Vec<u64>> {
        slice(memory, self.all_goroutines, MOST_GOROUTINES)
    }

    pub(super) fn processors(&self, memory: &impl Memory) -> Option<Vec<u64>> {
        slice(memory, self.all_processors, MOST_PROCESSORS)
    }

    pub(super) fn read(&self, memory: &impl Memory) -> Option<GoScheduler> {
        let addresses = self.processors(memory)?;
        let length =
            [self.status, self.ticks, self.thread, self.queue[0], self.queue[1], self.next]
                .map(Field::end)
                .into_iter()
                .max()?;
        let mut processors = Vec::new();
        memory.gather(&addresses, length, &mut |_, bytes| {
            processors.extend(self.processor(memory, bytes))
        });
        (processors.len() == addresses.len()).then_some(())?;

        let mut statuses = self.goroutines(memory)?;
        statuses.iter_mut().for_each(|address| *address = self.goroutine_status.at(*address));
        let (mut read, mut goroutines, mut runnable) = (0, 0, 0);
        memory.gather(&statuses, 4, &mut |_, bytes| {
            let status = number_at(bytes, 0, 4).unwrap_or(0) & !SCANNING;
            read += 1;
            goroutines += u64::from(!NOT_ALIVE.contains(&status));
            runnable += u64::from(status == RUNNABLE);
        });
        (read == statuses.len()).then_some(GoScheduler { processors, goroutines, runnable })
    }

    fn processor(&self, memory: &impl Memory, bytes: &[u8]) -> Option<GoProcessor> {
        let is_spinning = || {
            memory.bytes(self.is_spinning.at(self.thread.of(bytes)), 1).is_ok_and(|it| it == [1])
        };
        let [head, tail] = self.queue.map(|it| it.of(bytes) as u32);
        Some(GoProcessor {
            status: match self.status.of(bytes) {
                0 => ProcessorStatus::Idle,
                1 if is_spinning() => ProcessorStatus::Spinning,
                1 | 2 => ProcessorStatus::Running,
                3 => ProcessorStatus::Stopped,
                _ => return None,
            },
            ticks: self.ticks.of(bytes) as u32,
            queue: Some(tail.wrapping_sub(head)).filter(|&length| length <= LOCAL_QUEUE)?,
            has_next: self.next.of(bytes) != 0,
        })
    }
}

/// The pointers in the slice at this address. `None` if it moved or shrank meanwhile.
fn slice(memory: &impl Memory, address: u64, most: u64) -> Option<Vec<u64>> {
    /// So that an absurd length fails before it takes memory.
    const PIECE: usize = 1 << 16;

    let [start, length] = memory.words(address, 2).ok()?[..] else { return None };
    let (length, mut pointers) =
        (Some(length).filter(|it| (1..=most).contains(it))? as usize, Vec::new());
    while pointers.len() < length {
        let at = start.checked_add(8 * pointers.len() as u64)?;
        pointers.extend(memory.words(at, PIECE.min(length - pointers.len())).ok()?);
    }
    let after = memory.words(address, 2).ok()?;
    (after[0] == start && after[1] >= length as u64).then_some(pointers)
}

/// The address of the variable that is a slice of pointers, of which the first `leads_right`.
fn find_slice(
    memory: &impl Memory,
    variables: &Range<u64>,
    leads_right: impl Fn(u64) -> bool,
) -> Result<u64, GoError> {
    /// The linker sorts variables by size, so slices come early.
    const NEAR: u64 = 4 << 20;
    const PIECE: u64 = 32 << 10;

    let end = variables.end.min(variables.start.saturating_add(NEAR));
    for at in (variables.start.next_multiple_of(8)..end).step_by(PIECE as usize) {
        let words = memory.words(at, ((PIECE + 16).min(end - at) / 8) as usize)?;
        let is_it = |&[start, length, capacity]: &[u64; 3]| {
            start >= 4096
                && (1..=capacity).contains(&length)
                && capacity <= 2 * MOST_GOROUTINES
                && memory.word(start).is_ok_and(&leads_right)
        };
        if let Some(index) = words.array_windows().position(is_it) {
            return Ok(at + 8 * index as u64);
        }
    }
    Err(GoError::NotRunning)
}
