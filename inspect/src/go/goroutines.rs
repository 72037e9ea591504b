//! Every goroutine, with its calls and its wait. See Note "Go's layout".

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use sparktop_model::catalogue::Counter;
use sparktop_model::inspection::{Census, Claim, Neglect, PartyId, Readings, Resource, Wait};
use sparktop_model::stack::{Location, Primitive, Stack};

use super::GoError;
use super::holders::{Earlier, EarlierLines, mentions};
use super::module::Module;
use super::scheduler::{NOT_ALIVE, RUNNABLE, SCANNING, SchedulerLayout};
use super::types::{Field, Struct};
use super::waits::{Sudogs, WaitKind};
use crate::address_space::AddressSpace;
use crate::binary::Source;
use crate::census::{Count, TaskHistory, TaskSighting};
use crate::executable::Executable;
use crate::memory::{Memory, ProcessMemory, number_at};
use crate::threads::{Reader, Threads};

const RUNNING: u64 = 2;
const IN_SYSTEM_CALL: u64 = 3;
/// The second is for one that the collector has found to be leaked.
const WAITING: [u64; 2] = [4, 10];
/// The id of the goroutine that no `go` statement has started.
const MAIN: u64 = 1;
const BATCH: usize = 1024;
const LARGEST_STACK: u64 = 32 << 10;
const MOST_CALLS: usize = 128;
/// Of those with one stack, so many are asked which lock or channel they wait for or have.
const MOST_ASKED: u32 = 256;
const MOST_CACHED: usize = 50_000;

pub(crate) struct Goroutines {
    scheduler: SchedulerLayout,
    fields: GoroutineFields,
    sudogs: Sudogs,
    /// In an `m`.
    thread_id: Field,
    /// In a `p`, and in the cache that it points to.
    sweep_generation: Option<[Field; 2]>,
    history: TaskHistory,
    earlier_lines: EarlierLines,
    /// By the address of an instruction.
    frames: HashMap<u64, Option<GoFrame>>,
    /// The locks that anybody waited for at the census before.
    wanted_locks: HashSet<u64>,
    /// The same for full channels.
    wanted_channels: HashSet<u64>,
}

#[derive(Clone, Copy)]
struct GoroutineFields {
    status: Field,
    id: Field,
    stack_top: Field,
    /// The stack pointer and program counter, while it is parked and while it is in a system call.
    parked: [Field; 2],
    in_call: [Field; 2],
    start: Field,
    creator: Field,
    /// Rises each time that it leaves a CPU.
    turns: Field,
    sudog: Field,
    thread: Field,
    end: usize,
}

#[derive(Clone, Copy)]
struct Goroutine {
    address: u64,
    status: u64,
    id: u64,
    sp: u64,
    pc: u64,
    stack_top: u64,
    has_begun: bool,
    creator: u64,
    turns: u64,
    sudog: u64,
    thread: u64,
}

#[derive(Clone, Copy)]
struct GoFrame {
    size: usize,
    is_root: bool,
    /// Its caller made no call.
    interrupts: bool,
}

/// Those with one chain of calls, within one census.
struct Alike {
    stack: Stack,
    kind: WaitKind,
    is_timed: bool,
    asked: u32,
    earlier: Earlier,
}

impl GoroutineFields {
    fn new(g: &Struct) -> Result<Self, GoError> {
        let (saved, creator, start, sudog) =
            (g.field("sched")?, g.field("gopc")?, g.field("startpc")?, g.field("waiting")?);
        let (status, id, turns) =
            (g.field("atomicstatus")?, g.field("goid")?, g.field("trackingSeq")?);
        Ok(Self {
            stack_top: g.field("stack")?.word(1),
            parked: [saved.word(0), saved.word(1)],
            in_call: [g.field("syscallsp")?, g.field("syscallpc")?],
            thread: g.field("m")?,
            end: [creator, start, sudog, status, id, turns]
                .map(Field::end)
                .into_iter()
                .fold(0, usize::max),
            status,
            id,
            start,
            creator,
            turns,
            sudog,
        })
    }

    fn read(&self, address: u64, bytes: &[u8]) -> Option<Goroutine> {
        let status =
            Some(self.status.of(bytes) & !SCANNING).filter(|it| !NOT_ALIVE.contains(it))?;
        let [sp, pc] = if status == IN_SYSTEM_CALL { self.in_call } else { self.parked }
            .map(|it| it.of(bytes));
        let [id, stack_top, creator, turns, sudog, thread] =
            [self.id, self.stack_top, self.creator, self.turns, self.sudog, self.thread]
                .map(|it| it.of(bytes));
        Some(Goroutine {
            address,
            status,
            id,
            sp,
            pc,
            stack_top,
            has_begun: pc != self.start.of(bytes),
            creator,
            turns,
            sudog,
            thread,
        })
    }
}

impl Goroutines {
    pub(crate) fn find(executable: &Executable, memory: ProcessMemory) -> Result<Self, GoError> {
        let module = Module::find(executable, &memory)?;
        let scheduler = SchedulerLayout::find(executable, &memory, &module)?;
        let named = |name| Struct::find(name, executable, &memory, &module);
        let generation = || {
            Ok::<_, GoError>([
                named("runtime.p")?.field("mcache")?,
                named("runtime.mcache")?.field("flushGen")?,
            ])
        };
        let (history, earlier_lines, frames, wanted_locks, wanted_channels) = Default::default();
        Ok(Self {
            scheduler,
            fields: GoroutineFields::new(&named("runtime.g")?)?,
            sudogs: Sudogs::new(&named("runtime.sudog")?)?,
            thread_id: named("runtime.m")?.field("procid")?,
            sweep_generation: generation().ok(),
            history,
            earlier_lines,
            frames,
            wanted_locks,
            wanted_channels,
        })
    }

    pub(crate) fn readings(&self, memory: ProcessMemory) -> Option<Readings> {
        // Each collection adds two.
        let [cache, generation] = self.sweep_generation?;
        let generations = self
            .scheduler
            .processors(&memory)?
            .into_iter()
            .filter_map(|it| generation.read(&memory, cache.read(&memory, it)?));
        let mut readings = Readings::default();
        readings.counters.set(Counter::GcCollections, generations.max()? / 2);
        Some(readings)
    }

    /// `None` if their list moved meanwhile.
    pub(crate) fn census(
        &mut self,
        reader: &mut Reader,
        threads: &Threads,
        now_ns: u64,
    ) -> Option<Census> {
        let (memory, fields) = (reader.memory, self.fields);
        let addresses = self.scheduler.goroutines(&memory)?;
        let mut history = std::mem::take(&mut self.history);
        let mut count = GoCount {
            count: history.count(now_ns),
            alike: HashMap::default(),
            creators: HashMap::default(),
            claims: Vec::new(),
        };
        let (mut batch, mut calls) = (Vec::new(), Vec::new());
        for addresses in addresses.chunks(BATCH) {
            batch.clear();
            memory.gather(addresses, fields.end, &mut |index, bytes| {
                batch.extend(fields.read(addresses[index], bytes))
            });
            let length = |it: &Goroutine| {
                if it.status == RUNNING {
                    0
                } else {
                    it.stack_top.saturating_sub(it.sp).min(LARGEST_STACK)
                }
            };
            let mut is_counted = vec![false; batch.len()];
            memory.gather_ranges(
                &Vec::from_iter(batch.iter().map(|it| (it.sp, length(it) as usize))),
                &mut |index, stack| {
                    if self.unwind(reader.space, &batch[index], stack, &mut calls) {
                        self.add(&mut count, reader, &batch[index], stack, &calls);
                        is_counted[index] = true;
                    }
                },
            );
            for (goroutine, _) in batch.iter().zip(is_counted).filter(|it| !it.1) {
                reader.coverage.torn += u64::from(goroutine.status != RUNNING);
                let thread = self
                    .thread_id
                    .read(&memory, goroutine.thread)
                    .and_then(|id| threads.all.get(reader.tids.get(&id)?));
                let stack = thread
                    .and_then(|it| Some(it.sighting.as_ref()?.known.stack.clone()))
                    .unwrap_or_default();
                let running = Goroutine { status: RUNNING, ..*goroutine };
                count.add(reader.space, &running, (&stack, None, false), || None);
            }
        }
        self.wanted_locks = count.count.wanted(Primitive::is_lock);
        self.wanted_channels = count.count.wanted(|it| it == Primitive::Send);
        let census = count.count.finish(count.claims);
        self.history = history;
        Some(census)
    }

    /// False if the stack is not whole, as when its goroutine has run since it was asked where that is.
    fn unwind(
        &mut self,
        space: &AddressSpace,
        goroutine: &Goroutine,
        stack: &[u8],
        calls: &mut Vec<u64>,
    ) -> bool {
        if self.frames.len() >= MOST_CACHED {
            self.frames.clear();
        }
        let (mut address, mut offset) = (goroutine.pc.wrapping_sub(goroutine.has_begun.into()), 0);
        calls.clear();
        while !stack.is_empty() {
            let Some(frame) =
                *self.frames.entry(address).or_insert_with(|| frame_at(space, address))
            else {
                return false;
            };
            calls.push(address);
            if frame.is_root || calls.len() == MOST_CALLS {
                return true;
            }
            let Some(caller) = number_at(stack, offset + frame.size, 8) else {
                return stack.len() as u64 == LARGEST_STACK;
            };
            (address, offset) =
                (caller.wrapping_sub((!frame.interrupts).into()), offset + frame.size + 8);
        }
        false
    }

    fn add(
        &mut self,
        count: &mut GoCount,
        reader: &mut Reader,
        goroutine: &Goroutine,
        stack: &[u8],
        calls: &[u64],
    ) {
        let (memory, is_waiting) = (&reader.memory, WAITING.contains(&goroutine.status));
        if !count.alike.contains_key(calls) {
            let stack = reader.known.get(reader.space, calls).stack.clone();
            let (earlier, kind) =
                (self.earlier_lines.of(reader.space, calls), WaitKind::of(&stack));
            count.alike.insert(
                calls.to_vec(),
                Alike {
                    kind,
                    stack,
                    is_timed: kind.on == Some(Primitive::Sleep),
                    asked: 0,
                    earlier,
                },
            );
        }
        let Some(alike) = count.alike.get_mut(calls) else { return };
        let on = alike.kind.on.filter(|_| is_waiting || goroutine.status == IN_SYSTEM_CALL);
        let is_asked = alike.asked < MOST_ASKED;
        if on == Some(Primitive::Receive) && alike.asked == 0 {
            let (any, all) = self.sudogs.timers(memory, goroutine.sudog);
            (alike.is_timed, alike.kind.on) = (any, if all { Some(Primitive::Sleep) } else { on });
        }
        alike.asked += u32::from(on.is_some());
        let wait = on.and(alike.kind.on).map(|on| {
            let address = match on {
                Primitive::Send if is_asked => self.sudogs.channel(memory, goroutine.sudog),
                _ if on.is_lock() && is_asked => {
                    self.sudogs.lock(memory, goroutine.address, stack, &mut alike.kind)
                }
                _ => None,
            };
            Wait { on, resource: address.map(Resource::Address), has_way_out: alike.is_timed }
        });
        if is_asked && self.wanted_locks.len() + self.wanted_channels.len() > 0 {
            let mut claims = alike.earlier.claims(stack, &self.wanted_locks);
            claims.extend(mentions(stack, &self.wanted_channels));
            let others = claims
                .into_iter()
                .filter(|it| Some(it.resource) != wait.and_then(|it| it.resource));
            count.claims.extend(others.map(|it| (PartyId::Goroutine(goroutine.id), it)));
        }
        let (stack, is_timed) =
            (alike.stack.clone(), alike.is_timed && !alike.earlier.makes_ticker);
        let detail = || {
            wait.filter(|it| matches!(it.on, Primitive::Send | Primitive::Receive))
                .and_then(|_| self.sudogs.fullness(memory, goroutine.sudog))
        };
        count.add(reader.space, goroutine, (&stack, wait, is_timed), detail);
    }
}

struct GoCount<'a> {
    count: Count<'a>,
    alike: HashMap<Vec<u64>, Alike>,
    creators: HashMap<u64, Rc<[Location]>>,
    claims: Vec<(PartyId, Claim)>,
}

impl GoCount<'_> {
    fn add(
        &mut self,
        space: &AddressSpace,
        goroutine: &Goroutine,
        (stack, wait, is_timed): (&Stack, Option<Wait>, bool),
        detail: impl FnOnce() -> Option<String>,
    ) {
        let creator = goroutine.creator.wrapping_sub(1);
        let created = (goroutine.id != MAIN && space.is_code(creator)).then(|| {
            self.creators.entry(creator).or_insert_with(|| space.locations(creator)).first()
        });
        // To receive from a nil channel is a way to wait for ever on purpose. To send is not.
        let is_nil = wait.is_some_and(|it| it.on == Primitive::Send) && goroutine.sudog == 0;
        let task = TaskSighting {
            id: PartyId::Goroutine(goroutine.id),
            stack,
            wait,
            is_ready: goroutine.status == RUNNABLE,
            is_timed,
            label: None,
            created: created.flatten(),
            neglect: is_nil.then_some(&Neglect::NilChannel),
            fingerprint: goroutine.turns,
        };
        self.count.add(task, detail);
    }
}

fn frame_at(space: &AddressSpace, address: u64) -> Option<GoFrame> {
    let loaded = space.at(address)?;
    let rule = loaded.binary.rule(loaded.linked(address))?;
    let Source::Register(_, cfa) = rule.cfa else { return None };
    let interrupts = space
        .locations(address)
        .last()
        .is_some_and(|it| ["runtime.asyncPreempt", "runtime.sigpanic"].contains(&&*it.function));
    Some(GoFrame {
        size: u32::try_from(cfa.checked_sub(8)?).ok()? as usize,
        is_root: rule.is_root,
        interrupts,
    })
}
