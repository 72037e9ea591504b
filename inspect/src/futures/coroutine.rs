//! The awaits of an `async fn` or block, with their lines and what is kept across each.

use std::cell::OnceCell;
use std::rc::Rc;

use sparktop_model::stack::Location;

use super::leaves;
use super::plan::{Await, Coroutine, Plan, Plans, Tag};
use crate::dwarf::{DebugInfo, Entry, Field, Type, Variable, Variant};

const AWAITEE: &str = "__awaitee";

impl Coroutine {
    pub(super) fn read(
        plans: &mut Plans,
        debug: &DebugInfo,
        of: &Type,
        tag: Tag,
        variants: &[Variant],
        depth: usize,
    ) -> Option<Self> {
        let (binary, scope) = (Rc::clone(&plans.program.binary), debug.entry(of.id)?.scope());
        let function =
            Vec::from_iter(scope.iter().map(String::as_str).filter(|it| !it.starts_with('{')))
                .join("::");
        let location = |entry: &Entry| {
            let (file, line, folder) =
                debug.with_origins(entry.clone()).find_map(|it| it.place())?;
            Some(binary.location(&function, Some(&file), Some(line), folder.as_deref()))
        };
        let unresumed = variants.first()?;
        let start = location(&debug.entry(unresumed.entry)?)?;
        // A variant has the line of a macro's source, and its fields have none. The poll function knows better.
        let variables = OnceCell::new();
        let declared = |field: &Field| {
            let variables =
                variables.get_or_init(|| variables_of(debug, of, &scope).unwrap_or_default());
            let of_type = debug.type_at(field.of_type)?;
            let is_it = |it: &&Variable| {
                it.of_type.name == of_type.name
                    && debug.name_of(&it.entry).as_ref() == Some(&field.name)
            };
            Some(Vec::from_iter(
                variables
                    .iter()
                    .filter(is_it)
                    .filter_map(|it| location(&it.entry))
                    .filter(|it| it.file == start.file),
            ))
        };
        let mut awaits = Vec::new();
        for variant in variants {
            let Some(state) =
                debug.type_at(variant.fields.of_type).filter(|it| it.name.starts_with("Suspend"))
            else {
                continue;
            };
            let awaitee = state.field(AWAITEE);
            let here = debug
                .entry(variant.entry)
                .and_then(|it| location(&it))
                .filter(|it| it.own || !start.own);
            let here =
                here.or_else(|| declared(awaitee?)?.into_iter().next()).unwrap_or(start.clone());
            let offset = |field: &Field| variant.fields.offset.wrapping_add(field.offset);
            let mut locals = Vec::new();
            for field in state.fields().iter().filter(|it| it.name != AWAITEE) {
                let Some(plan) = plans
                    .within(field.of_type, depth)
                    .filter(|it| !matches!(**it, Plan::Pointer { is_owned: false, .. }))
                else {
                    continue;
                };
                let above =
                    |it: &Location| here.line.zip(it.line).map(|(here, it)| here.wrapping_sub(it));
                let since = start
                    .own
                    .then(|| declared(field))
                    .flatten()
                    .and_then(|all| all.into_iter().min_by_key(above));
                locals.push((offset(field), plan, since.map(|it| plans.add_place(it))));
            }
            awaits.push(Await {
                tag: variant.tag,
                awaitee: awaitee
                    .and_then(|it| Some((offset(it), plans.within(it.of_type, depth)?))),
                is_for_ever: awaitee
                    .and_then(|it| debug.type_at(it.of_type))
                    .is_some_and(|it| it.size == 0),
                locals,
                place: plans.add_place(here),
            });
        }
        let (is_own, purpose) = (start.own, leaves::purpose(&function));
        Some(Self {
            tag,
            size: of.size,
            is_own,
            purpose,
            start: (unresumed.tag, plans.add_place(start)),
            awaits,
        })
    }
}

fn variables_of(debug: &DebugInfo, coroutine: &Type, scope: &[String]) -> Option<Vec<Variable>> {
    let name = coroutine.name.replacen("_env#", "#", 1);
    let path = Vec::from_iter(scope.iter().chain([&name]).map(String::as_str));
    let function =
        debug.find_near(&path, coroutine.id, |it| it.tag() == gimli::DW_TAG_subprogram)?;
    Some(debug.own_variables(&function))
}
