//! Finding the future that a thread blocks on.
//!
//! An optimised build does not say where it is, and has stale copies of it. So each place that debug
//! info names anywhere in the function is tried, and then each word of the frames.

use std::rc::Rc;

use foldhash::HashMap;

use crate::address_space::{AddressSpace, Loaded};
use crate::dwarf::{Type, Variable};
use crate::futures::{PlaceId, Plan, Walker};
use crate::memory::Memory;
use crate::registers::{CallFrame, SP};
use crate::threads::Sighting;

const LARGEST_FRAMES: u64 = 64 << 10;
/// For a place that debug info does not name. A leaf that waits, and an await, have that much.
const LEAST_PLAUSIBILITY: u32 = 3;
const BETWEEN_SEARCHES_NS: u64 = 500_000_000;
const MOST_TYPES: usize = 8;

/// One that is or points to a future, with that future's type.
type FutureVariable = (Variable, Rc<Type>);

#[derive(Default)]
pub(super) struct BlockOns {
    threads: HashMap<u32, Search>,
    /// By a function's address.
    variables: HashMap<u64, Rc<[FutureVariable]>>,
}

struct Search {
    /// The instruction and the frame of the outermost call, which stay the same while it lasts.
    call: (u64, Option<u64>),
    ns: u64,
    future: Option<Future>,
}

#[derive(Clone)]
pub(super) struct Future {
    pub(super) plan: Rc<Plan>,
    pub(super) name: PlaceId,
    pub(super) address: u64,
}

impl BlockOns {
    pub(super) fn retain(&mut self, is_alive: impl Fn(u32) -> bool) {
        self.threads.retain(|&tid, _| is_alive(tid));
    }

    /// For a thread that has no stack just now.
    pub(super) fn last_of(&self, tid: u32) -> Option<Future> {
        self.threads.get(&tid)?.future.clone()
    }

    pub(super) fn of(
        &mut self,
        (space, walker): (&AddressSpace, &mut Walker),
        memory: &dyn Memory,
        (tid, sighting): (u32, &Sighting),
        now_ns: u64,
    ) -> Option<Future> {
        let blocks_on = |it: &&CallFrame| {
            sighting.known.marks.blocks_on
                && space
                    .locations(it.address)
                    .iter()
                    .any(|it| !it.own && it.function.contains("::block_on"))
        };
        let frames = Vec::from_iter(sighting.unwound.frames.iter().filter(blocks_on));
        let Some(call) = frames.last().map(|it| {
            (
                space
                    .at(it.address)
                    .and_then(|at| at.binary.rule(at.linked(it.address)))
                    .map_or(0, |it| it.function),
                it.cfa,
            )
        }) else {
            self.threads.remove(&tid);
            return None;
        };
        if self.threads.get(&tid).is_none_or(|it| {
            it.call != call || (it.future.is_none() && now_ns - it.ns >= BETWEEN_SEARCHES_NS)
        }) {
            let future = self.search(space.program()?, walker, memory, &frames);
            self.threads.insert(tid, Search { call, ns: now_ns, future });
        }
        self.last_of(tid)
    }

    fn search(
        &mut self,
        program: &Loaded,
        walker: &mut Walker,
        memory: &dyn Memory,
        frames: &[&CallFrame],
    ) -> Option<Future> {
        let (mut named, mut types) = (Vec::new(), Vec::<Rc<Type>>::new());
        for frame in frames {
            let function = program.binary.rule(program.linked(frame.address))?.function;
            for (variable, future) in self
                .variables
                .entry(function)
                .or_insert_with(|| futures_in(program, function).unwrap_or_default().into())
                .iter()
            {
                let addresses = match variable.of_type.id == future.id {
                    true => variable.addresses(frame, program.bias, memory),
                    false => variable.words_at(0, frame, program.bias, memory),
                };
                named.extend(addresses.into_iter().map(|it| (Rc::clone(future), it, 1)));
                types.extend(
                    types
                        .iter()
                        .all(|it| it.name != future.name || it.path != future.path)
                        .then(|| Rc::clone(future)),
                );
            }
        }
        types.sort_by_key(|it| std::cmp::Reverse(it.size));
        let (low, high) = (frames.first()?.registers.get(SP)?, frames.last()?.cfa?);
        let words = (low & !7..high.min(low.saturating_add(LARGEST_FRAMES))).step_by(8);
        let unnamed = types
            .iter()
            .take(MOST_TYPES)
            .flat_map(|future| words.clone().map(|it| (Rc::clone(future), it, LEAST_PLAUSIBILITY)));
        let name = walker.plans.place_of(types.first()?);
        let mut best = None::<(u32, Future)>;
        for (future, address, least) in named.into_iter().chain(unnamed) {
            let Some(plan) = walker.plans.of(future.id) else { continue };
            let plausibility = walker.walk(memory, (Some(&plan), name), address, 0).plausibility;
            if plausibility >= least && best.as_ref().is_none_or(|it| plausibility > it.0) {
                best = Some((plausibility, Future { plan, name, address }));
            }
        }
        best.map(|it| it.1)
    }
}

fn futures_in(program: &Loaded, function: u64) -> Option<Vec<FutureVariable>> {
    let debug = program.binary.debug_info()?;
    let variables = debug.variables(&debug.function_at(function)?, None, |it| {
        it.size > 0 && !it.name.starts_with("{closure")
    });
    let future = |variable: Variable| {
        let is_tokios = debug
            .with_origins(variable.entry.clone())
            .find_map(|it| it.place())?
            .0
            .contains("/src/runtime/");
        (is_tokios && ["f", "future"].contains(&&*debug.name_of(&variable.entry)?)).then_some(())?;
        let future = match variable.of_type.name.starts_with("Pin<&mut ") {
            true => Rc::clone(&debug.route(&variable.of_type, "*")?.target),
            false => Rc::clone(&variable.of_type),
        };
        Some((variable, future))
    };
    Some(
        variables
            .into_iter()
            .filter(|it| debug.name_of(&it.entry).is_some_and(|it| it.starts_with('f')))
            .filter_map(future)
            .collect(),
    )
}
