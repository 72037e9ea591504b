//! The locks that a thread holds, by the guards among its variables.

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::inspection::{Claim, Resource};
use sparktop_model::stack::Location;

use crate::address_space::{AddressSpace, Loaded};
use crate::dwarf::{DebugInfo, Form, Route, Type, Variable};
use crate::memory::{Memory, StackCopy};
use crate::registers::CallFrame;

const MOST_CACHED: usize = 4096;
/// A guard may be in a `Result`, an `Option` or a small struct.
const DEEPEST: usize = 4;

/// By the address of an instruction.
#[derive(Default)]
pub(super) struct Guards(HashMap<u64, Vec<Guard>>);

struct Guard {
    variable: Variable,
    /// Of each guard in it, and the way from there to the lock.
    ways: Vec<(u64, Rc<Route>)>,
    since: Option<Location>,
}

/// The way from a guard of std or parking_lot to the address that waiters know its lock by.
pub(crate) fn lock_of(debug: &DebugInfo, guard: &Rc<Type>) -> Option<Rc<Route>> {
    let routes: &[&str] = match guard.path.split("::").next()? {
        _ if !guard.path.ends_with("Guard") => return None,
        "std" => &["inner_lock.*", "lock.*.inner", "inner.*"],
        "lock_api" => &["mutex.*.raw", "rwlock.*.raw", "remutex.*.raw.mutex", "raw.*"],
        _ => return None,
    };
    routes
        .iter()
        .filter(|it| it.split('.').next().is_some_and(|it| guard.field(it).is_some()))
        .find_map(|it| debug.route(guard, it))
}

impl Guards {
    /// A guard that has been dropped may still be among them.
    pub(super) fn of(
        &mut self,
        space: &AddressSpace,
        frames: &[CallFrame],
        stack: &StackCopy,
        memory: &dyn Memory,
    ) -> Vec<Claim> {
        if self.0.len() >= MOST_CACHED {
            self.0.clear();
        }
        let mut claims = Vec::new();
        for frame in frames
            .iter()
            .filter(|it| space.locations(it.address).iter().any(|it| it.own && it.line.is_some()))
        {
            let Some(loaded) = space.at(frame.address) else { continue };
            let guards = self
                .0
                .entry(frame.address)
                .or_insert_with(|| in_scope(loaded, frame.address).unwrap_or_default());
            for Guard { variable, ways, since } in guards {
                for (offset, route) in ways {
                    let pointers = variable.words_at(
                        offset.wrapping_add(route.first_offset()),
                        frame,
                        loaded.bias,
                        stack,
                    );
                    let locks = pointers
                        .into_iter()
                        .filter_map(|it| route.address_from_pointer(memory, it));
                    claims.extend(locks.map(|it| Claim {
                        resource: Resource::Address(it),
                        is_certain: true,
                        since: since.clone(),
                    }));
                }
            }
        }
        claims
    }
}

fn in_scope(loaded: &Loaded, address: u64) -> Option<Vec<Guard>> {
    let (debug, address) =
        (loaded.binary.debug_info().filter(|_| loaded.binary.is_rust())?, loaded.linked(address));
    let variables = debug.variables(&debug.function_at(address)?, Some(address), |it| {
        !ways(debug, it, DEEPEST).is_empty()
    });
    let calls = loaded.binary.locations(address);
    let guard = |variable: Variable| {
        let (file, line, folder) =
            debug.with_origins(variable.entry.clone()).find_map(|it| it.place())?;
        let since = loaded.binary.location("", Some(&file), Some(line), folder.as_deref());
        // A library's guard may be one that `Condvar::wait` has given up, or that is still being made.
        let around = calls
            .iter()
            .filter(|it| it.own && it.file == since.file)
            .min_by_key(|it| it.line.map(|it| it.wrapping_sub(line)))?;
        let since = Some(Location { function: around.function.clone(), ..since });
        Some(Guard { ways: ways(debug, &variable.of_type, DEEPEST), variable, since })
    };
    Some(variables.into_iter().filter_map(guard).collect())
}

fn ways(debug: &DebugInfo, within: &Rc<Type>, depth: usize) -> Vec<(u64, Rc<Route>)> {
    const LARGEST: u64 = 128;

    if let Some(route) = lock_of(debug, within) {
        return vec![(0, route)];
    }
    let fields = match &within.form {
        _ if depth == 0 || within.size > LARGEST => Vec::new(),
        Form::Enum { variants, .. } => variants.iter().map(|it| &it.fields).take(2).collect(),
        _ => within.fields().iter().take(8).collect(),
    };
    let in_field = |field: &crate::dwarf::Field| {
        let inner =
            debug.type_at(field.of_type).map(|it| ways(debug, &it, depth - 1)).unwrap_or_default();
        Vec::from_iter(
            inner.into_iter().map(|(offset, route)| (offset.wrapping_add(field.offset), route)),
        )
    };
    fields.into_iter().flat_map(in_field).collect()
}
