//! A process's threads: where each is, what it waits for, and what it holds.
//!
//! A blocked thread is read from `/proc` and its memory, and only when it has run since the look
//! before. A running one is sampled by [`perf`], in [`bursts`].

mod bursts;
mod calls;
mod futex;
mod guards;
mod known;
mod marks;
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    path = "elsewhere.rs",
    allow(dead_code)
)]
mod pause;
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    path = "elsewhere.rs",
    allow(dead_code)
)]
mod perf;
mod thread;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use sparktop_model::inspection::{Claim, CpuSample, Resource, ThreadView};
use sparktop_model::stack::Coverage;

use self::futex::Futexes;
use self::guards::Guards;
pub(crate) use self::guards::lock_of;
pub(crate) use self::known::KnownStacks;
pub(crate) use self::thread::{Sighting, Thread};
use crate::address_space::AddressSpace;
use crate::memory::{ProcessMemory, StackCopy, words_of};
use crate::proc::ProcDir;
use crate::registers::Registers;
use crate::unwind::Reach;

/// An ordinary user may lock the memory for about twice as many.
const MOST_RINGS: usize = 16;
const MOST_THREADS: usize = 16_384;
const BETWEEN_LISTINGS_NS: u64 = 100_000_000;
/// Without perf, so many threads are paused at one look.
const MOST_PAUSED: usize = 4;

/// A running thread at one moment.
struct Snapshot {
    registers: Registers,
    stack: StackCopy,
    /// Return addresses by frame pointers, if they were asked for.
    callers: Vec<u64>,
}

/// How running threads may be seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sampling {
    pub(crate) is_wanted: bool,
    pub(crate) may_pause: bool,
    /// Whether a poll's length has to be told by a tripwire.
    pub(crate) may_trip: bool,
    pub(crate) is_go: bool,
}

/// What reading any thread needs.
pub(crate) struct Reader<'a> {
    pub(crate) process: &'a ProcDir,
    pub(crate) memory: ProcessMemory,
    pub(crate) may_read: bool,
    pub(crate) space: &'a AddressSpace,
    pub(crate) known: &'a mut KnownStacks,
    pub(crate) coverage: &'a mut Coverage,
    pub(crate) interpreter: Option<&'a Range<u64>>,
    /// From a thread's id as its process knows it to ours.
    pub(crate) tids: &'a HashMap<u64, u32>,
    pub(crate) has_met_unknown_code: bool,
}

impl Reader<'_> {
    fn with_futexes<T>(&self, read: impl FnOnce(Futexes) -> T) -> T {
        read(Futexes {
            memory: &self.memory,
            interpreter: self.interpreter,
            thread: &|id| self.tids.get(&id).copied(),
        })
    }
}

#[derive(Default)]
pub(crate) struct Threads {
    pub(crate) all: BTreeMap<u32, Thread>,
    listed_ns: u64,
    guards: Guards,
    is_crowded: bool,
    pub(crate) has_paused: bool,
    /// Why perf events could not be had, once they have been wanted.
    pub(crate) perf_refusal: Option<io::Error>,
}

impl Threads {
    /// Finds new ones, and brings `tids` up to date.
    pub(crate) fn list(
        &mut self,
        process: &ProcDir,
        is_nested: bool,
        tids: &mut HashMap<u64, u32>,
        now_ns: u64,
    ) {
        if now_ns - self.listed_ns < BETWEEN_LISTINGS_NS {
            return;
        }
        self.listed_ns = now_ns;
        tids.retain(|_, tid| self.all.contains_key(tid));
        for tid in process.thread_ids().unwrap_or_default().into_iter().take(MOST_THREADS) {
            self.all.entry(tid).or_insert_with(|| {
                let thread = Thread::new(process, tid);
                tids.extend(
                    if is_nested { thread.inner_id() } else { Some(tid.into()) }
                        .map(|id| (id, tid)),
                );
                thread
            });
        }
    }

    pub(crate) fn look(
        &mut self,
        reader: &mut Reader,
        sampling: Sampling,
        now_ns: u64,
    ) -> (Vec<ThreadView>, Vec<CpuSample>) {
        self.all.retain(|_, thread| thread.look(reader, now_ns));
        let samples = self.sample(reader, sampling, now_ns);
        let mut claims = self.claims(reader);
        let may_trip = sampling.may_trip && self.perf_refusal.is_none();
        (
            self.all
                .values_mut()
                .map(|it| it.view(claims.remove(&it.tid).unwrap_or_default(), may_trip))
                .collect(),
            samples,
        )
    }

    /// For when more of the code is known than when their stacks were read.
    pub(crate) fn read_anew(&mut self) {
        self.all.values_mut().for_each(|it| {
            it.is_settled &=
                it.sighting.as_ref().is_none_or(|it| it.unwound.reach != Reach::UnknownCode)
        });
    }

    fn sample(&mut self, reader: &mut Reader, sampling: Sampling, now_ns: u64) -> Vec<CpuSample> {
        let mut samples = Vec::new();
        for thread in self.all.values_mut() {
            let snapshots = thread.bursts.advance(thread.step, self.is_crowded);
            thread.add_samples(reader, snapshots, &mut samples);
            if !sampling.is_wanted {
                thread.bursts.close(now_ns);
            }
        }
        let room =
            MOST_RINGS.saturating_sub(self.all.values().filter(|it| it.bursts.is_open()).count());
        let mut wanting = Vec::from_iter(
            self.all
                .values_mut()
                .filter(|it| sampling.is_wanted && it.bursts.wanted_since(it.step).is_some()),
        );
        wanting.sort_by_key(|it| it.bursts.wanted_since(it.step));
        self.is_crowded = wanting.len() > room;
        for thread in wanting.iter_mut().take(room) {
            if self.perf_refusal.is_none()
                && let Err(error) = thread.bursts.open(thread.tid, thread.step, sampling.is_go)
            {
                let passes =
                    matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EMFILE | libc::EBUSY))
                        || (error.kind() == io::ErrorKind::OutOfMemory && room < MOST_RINGS);
                self.perf_refusal = (!passes).then_some(error);
            }
        }
        if self.perf_refusal.is_some() && sampling.may_pause && reader.may_read {
            let is_our_child =
                reader.process.stat().is_ok_and(|it| it.parent == std::process::id());
            let first = now_ns as usize % wanting.len().max(1);
            wanting.rotate_left(first);
            // A pause would make some waits fail.
            for thread in wanting
                .into_iter()
                .filter(|it| it.step.is_steady() && it.is_running_now())
                .take(MOST_PAUSED)
            {
                let snapshot = pause::snapshot(reader.memory, thread.tid, is_our_child, 64 << 10);
                self.has_paused |= snapshot.is_some();
                thread.add_samples(reader, Vec::from_iter(snapshot), &mut samples);
            }
        }
        samples
    }

    /// The locks that threads wait for.
    pub(crate) fn wanted_locks(&self) -> impl Iterator<Item = (u64, &Thread)> {
        self.all.values().filter_map(|thread| {
            match thread.wait.filter(|it| it.on.is_lock())?.resource? {
                Resource::Address(address) => Some((address, thread)),
                Resource::End(_) => None,
            }
        })
    }

    /// By thread, for the locks that anybody waits for.
    fn claims(&mut self, reader: &Reader) -> HashMap<u32, Vec<Claim>> {
        let (mut claims, mut seen, mut unowned) =
            (HashMap::<u32, Vec<Claim>>::default(), HashSet::default(), HashSet::default());
        let claim = |address, is_certain| Claim {
            resource: Resource::Address(address),
            is_certain,
            since: None,
        };
        for (address, waiter) in self.wanted_locks().filter(|it| seen.insert(it.0)) {
            match waiter.owner_field.and_then(|field| reader.with_futexes(|it| it.owner(field))) {
                Some(owner) => claims.entry(owner).or_default().push(claim(address, true)),
                None if reader.interpreter.is_some_and(|it| it.start == address) => {}
                None => _ = unowned.insert(address),
            }
        }
        for thread in self.all.values_mut().filter(|_| !unowned.is_empty()) {
            let awaited = thread.wait.and_then(|it| it.resource);
            // `Condvar::wait` has given its guard's lock up.
            let is_in_condition =
                thread.wait.is_some_and(|it| it.on == sparktop_model::stack::Primitive::Condition);
            let Some(sighting) = &mut thread.sighting else { continue };
            let guards = sighting.guards.get_or_insert_with(|| {
                self.guards.of(
                    reader.space,
                    &sighting.unwound.frames,
                    &sighting.stack,
                    &reader.memory,
                )
            });
            let is_relocking = sighting
                .known
                .stack
                .locations()
                .iter()
                .any(|it| it.function.contains("Condvar::wait"));
            let is_held = |it: &&Claim| {
                matches!(it.resource, Resource::Address(at) if unowned.contains(&at))
                    && !(is_relocking && Some(it.resource) == awaited)
            };
            let mine = claims.entry(thread.tid).or_default();
            mine.extend(
                guards
                    .iter()
                    .filter(is_held)
                    .map(|it| Claim { is_certain: !is_in_condition, ..it.clone() }),
            );
            let registers =
                sighting.unwound.frames.first().map_or(&[][..], |it| it.registers.general());
            for word in words_of(&sighting.stack.bytes)
                .chain(registers.iter().copied())
                .filter(|it| unowned.contains(it))
            {
                let resource = Resource::Address(word);
                if Some(resource) != awaited
                    && !is_in_condition
                    && mine.iter().all(|it| it.resource != resource)
                {
                    mine.push(claim(word, false));
                }
            }
        }
        claims
    }
}

/// As much of `size` as is mapped.
fn copy_stack(memory: ProcessMemory, start: u64, size: usize) -> StackCopy {
    let mut bytes = vec![0; size];
    let length = memory.read_some(start, &mut bytes).unwrap_or(0);
    bytes.truncate(length);
    StackCopy { start, bytes }
}
