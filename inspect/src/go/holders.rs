//! Who probably holds a Go lock. Nothing records that, so we go by who has locked something in a line
//! above the one that it is at, and has had the lock's address: in the stack, or in that line.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use gimli::Reader;
use iced_x86::{Decoder, DecoderOptions, Instruction};
use sparktop_model::inspection::{Claim, Resource};
use sparktop_model::stack::Location;

use crate::address_space::AddressSpace;
use crate::memory::words_of;

const LONGEST_FUNCTION: usize = 32 << 10;
const MOST_CACHED: usize = 4096;
const LOCKING: [&str; 4] = ["Mutex).Lock", "Mutex).RLock", "Mutex).lockSlow", "Mutex).TryLock"];

/// By the address of a call.
#[derive(Default)]
pub(super) struct EarlierLines(HashMap<u64, Rc<Earlier>>);

/// What the program's own code does in the lines above a call.
#[derive(Default)]
pub(super) struct Earlier {
    /// The global variables that it names, and where.
    globals: Vec<(u64, Location)>,
    /// Those that take a lock, the nearest first.
    locking: Vec<Location>,
    pub(super) makes_ticker: bool,
}

impl EarlierLines {
    /// For all the calls of a goroutine together.
    pub(super) fn of(&mut self, space: &AddressSpace, calls: &[u64]) -> Earlier {
        if self.0.len() >= MOST_CACHED {
            self.0.clear();
        }
        let mut all = Earlier::default();
        for &call in calls.iter().filter(|&&it| space.locations(it).iter().any(|it| it.own)) {
            let earlier = self
                .0
                .entry(call)
                .or_insert_with(|| Rc::new(Earlier::read(space, call).unwrap_or_default()));
            all.globals.extend_from_slice(&earlier.globals);
            all.locking.extend_from_slice(&earlier.locking);
            all.makes_ticker |= earlier.makes_ticker;
        }
        all
    }
}

impl Earlier {
    fn read(space: &AddressSpace, call: u64) -> Option<Self> {
        let (loaded, here) = (space.at(call)?, space.locations(call));
        let start = loaded.binary.rule(loaded.linked(call))?.function;
        let mut code = loaded.binary.elf.at(start)?;
        code.truncate(
            code.len()
                .min(LONGEST_FUNCTION)
                .min(loaded.linked(call).checked_sub(start)? as usize + 512),
        )
        .ok()?;
        let code = code.to_slice().ok()?;
        let (mut earlier, decoder) = (
            Self::default(),
            Decoder::with_ip(64, &code, start.wrapping_add(loaded.bias), DecoderOptions::NONE),
        );
        let is_telling = |it: &Instruction| {
            it.is_ip_rel_memory_operand() || it.is_call_near() || it.has_lock_prefix()
        };
        let is_above = |it: &&Location| {
            it.own && here.iter().any(|now| now.function == it.function && now.line > it.line)
        };
        for instruction in decoder.into_iter().filter(is_telling) {
            let there = space.locations(instruction.ip());
            let Some(line) = there.iter().find(is_above) else { continue };
            let callee = instruction
                .is_call_near()
                .then(|| space.locations(instruction.near_branch_target()));
            let calls = |names: &[&str]| {
                there
                    .iter()
                    .chain(callee.iter().flat_map(|it| it.iter()))
                    .any(|it| names.iter().any(|name| it.function.ends_with(name)))
            };
            earlier.makes_ticker |= calls(&["time.NewTicker", "time.Tick"]);
            earlier.locking.extend(calls(&LOCKING).then(|| line.clone()));
            earlier.globals.extend(
                instruction
                    .is_ip_rel_memory_operand()
                    .then(|| (instruction.ip_rel_memory_address(), line.clone())),
            );
        }
        earlier.locking.sort_by_key(|it| std::cmp::Reverse(it.line));
        Some(earlier)
    }

    /// On those of the `wanted` that a goroutine with this stack has probably locked.
    pub(super) fn claims(&self, stack: &[u8], wanted: &HashSet<u64>) -> Vec<Claim> {
        let Some(nearest) = self.locking.first() else { return Vec::new() };
        let named = self.globals.iter().map(|(address, line)| (*address, line));
        let mut claims = Vec::<Claim>::new();
        for (address, line) in
            named.chain(words_of(stack).map(|it| (it, nearest))).filter(|it| wanted.contains(&it.0))
        {
            let resource = Resource::Address(address);
            if claims.iter().all(|it| it.resource != resource) {
                claims.push(Claim { resource, is_certain: false, since: Some(line.clone()) });
            }
        }
        claims
    }
}

/// For a channel, any goroutine that has its address may be its receiver.
pub(super) fn mentions<'a>(
    stack: &'a [u8],
    wanted: &'a HashSet<u64>,
) -> impl Iterator<Item = Claim> + 'a {
    let mentioned = HashSet::from_iter(words_of(stack).filter(|it| wanted.contains(it)));
    mentioned.into_iter().map(|it| Claim {
        resource: Resource::Address(it),
        is_certain: false,
        since: None,
    })
}
