//! What a parked goroutine waits for. Its calls tell the kind, since the runtime's numbers for the
//! reasons shift between releases. Its `sudog`, the record of it in a queue, tells which one.

use sparktop_model::stack::{Primitive, Stack};

use super::GoError;
use super::types::{Field, Struct};
use crate::memory::{Memory, words_of};

/// The first that is among a goroutine's innermost library calls decides.
const CALLS: [(&str, Primitive); 16] = [
    ("(*RWMutex).RLock", Primitive::ReadLock),
    ("(*RWMutex).Lock", Primitive::WriteLock),
    ("(*Mutex).lockSlow", Primitive::Mutex),
    ("(*WaitGroup).Wait", Primitive::Join),
    ("(*Cond).Wait", Primitive::Condition),
    ("semaphore.(*Weighted).Acquire", Primitive::Semaphore),
    ("runtime.chansend", Primitive::Send),
    ("runtime.chanrecv", Primitive::Receive),
    ("runtime.selectgo", Primitive::Receive),
    ("runtime.block", Primitive::Forever),
    ("time.Sleep", Primitive::Sleep),
    ("signal_recv", Primitive::Signal),
    ("os.(*Process).", Primitive::Child),
    ("poll.(*FD).Accept", Primitive::Accept),
    ("net.(*netFD).", Primitive::Socket),
    ("runtime_pollWait", Primitive::Pipe),
];
/// In `hchan`, which has begun like this since Go 1.5.
const BUFFERED: usize = 0;
const CAPACITY: usize = 1;
const ITEM_SIZE: usize = 3;
/// That of a `time.Time`.
const TIME_SIZE: u16 = 24;
const MOST_CASES: usize = 16;
/// The frame that has the pointer to a lock's `sudog` lies within so many bytes of the stack's end.
const SUDOG_WITHIN: usize = 256;

/// What all goroutines with one stack share.
#[derive(Clone, Copy)]
pub(super) struct WaitKind {
    /// `None` if they only wait for the collector.
    pub(super) on: Option<Primitive>,
    /// From the address of the semaphore that they wait on back to that of its lock.
    semaphore_offset: u64,
    /// The index of the word of their stacks that has pointed to the `sudog`.
    sudog_word: Option<usize>,
}

impl WaitKind {
    pub(super) fn of(stack: &Stack) -> Self {
        let inner = || stack.locations().iter().take_while(|it| !it.own);
        let has = |call: &str| inner().any(|it| it.function.contains(call));
        let on = match CALLS.iter().find(|it| has(it.0)) {
            _ if has("runtime.mallocgc") || has("runtime.gcStart") => None,
            _ if stack.locations().iter().all(|it| it.function.starts_with("runtime.")) => {
                Some(Primitive::Work)
            }
            Some(&(_, on)) => Some(on),
            None if has("os.") => Some(Primitive::Disk),
            None => Some(Primitive::Unknown),
        };
        // A read-write lock is a mutex for its writers, and then a semaphore for each side.
        let semaphore_offset = match on {
            _ if has("(*Mutex).lockSlow") => 4,
            Some(Primitive::WriteLock) => 8,
            _ => 12,
        };
        Self { on, semaphore_offset, sudog_word: None }
    }
}

pub(super) struct Sudogs {
    goroutine: Field,
    element: Field,
    channel: Field,
    next_case: Field,
}

impl Sudogs {
    pub(super) fn new(sudog: &Struct) -> Result<Self, GoError> {
        // From Go 1.26 on these are two words, of which the last always has the address.
        let pointer = |name| sudog.field(name).map(|it| it.word((it.size / 8).saturating_sub(1)));
        Ok(Self {
            goroutine: sudog.field("g")?,
            element: pointer("elem")?,
            channel: pointer("c")?,
            next_case: sudog.field("waitlink")?,
        })
    }

    /// The address of the lock that the goroutine at `address` waits for.
    pub(super) fn lock(
        &self,
        memory: &dyn Memory,
        address: u64,
        stack: &[u8],
        kind: &mut WaitKind,
    ) -> Option<u64> {
        let words = Vec::from_iter(words_of(&stack[..stack.len().min(SUDOG_WITHIN)]));
        let is_sudog = |&index: &usize| {
            words
                .get(index)
                .is_some_and(|&it| it > 4096 && self.goroutine.read(memory, it) == Some(address))
        };
        let element = |index: usize| {
            Some((index, self.element.read(memory, words[index]).filter(|&it| it != 0)?))
        };
        let (index, semaphore) =
            kind.sudog_word.into_iter().chain(0..words.len()).filter(is_sudog).find_map(element)?;
        kind.sudog_word = Some(index);
        semaphore.checked_sub(kind.semaphore_offset)
    }

    pub(super) fn channel(&self, memory: &dyn Memory, sudog: u64) -> Option<u64> {
        self.channel.read(memory, sudog).filter(|&it| it != 0)
    }

    /// Whether any of the cases from this one on is a timer's channel, and whether all are.
    pub(super) fn timers(&self, memory: &dyn Memory, first: u64) -> (bool, bool) {
        let cases = std::iter::successors(Some(first), |&it| {
            self.next_case.read(memory, it).filter(|&it| it != 0)
        });
        let is_timer = |case| {
            let words =
                self.channel(memory, case).and_then(|it| memory.words(it, ITEM_SIZE + 1).ok());
            words.is_some_and(|it| it[CAPACITY] == 1 && it[ITEM_SIZE] as u16 == TIME_SIZE)
        };
        cases
            .take(MOST_CASES)
            .map(is_timer)
            .fold((false, true), |(any, all), it| (any || it, all && it))
    }

    pub(super) fn fullness(&self, memory: &dyn Memory, sudog: u64) -> Option<String> {
        self.next_case.read(memory, sudog).filter(|&it| it == 0)?;
        let words = memory
            .words(self.channel(memory, sudog)?, CAPACITY + 1)
            .ok()
            .filter(|it| it[BUFFERED] <= it[CAPACITY])?;
        Some(match words[CAPACITY] {
            0 => "unbuffered".to_owned(),
            capacity => format!("with {} of {capacity} in its buffer", words[BUFFERED]),
        })
    }
}
