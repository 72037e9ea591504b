//! For each type, the parts of it that can wait or hold.

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::stack::{Location, Primitive};

use super::leaves::{self, Leaf};
use crate::address_space::Loaded;
use crate::dwarf::{DebugInfo, EntryId, Field, Form, Route, Type, Variant};
use crate::memory::Memory;

const DEEPEST: usize = 200;
const MOST_PLANS: usize = 200_000;
const LONGEST_ARRAY: u64 = 1024;

/// With its offset.
type Part = (u64, Rc<Plan>);

pub(crate) enum Plan {
    Parts(Vec<Part>),
    Enum(Tag, Vec<(Option<u64>, Option<Part>)>),
    Coroutine(Coroutine),
    /// A reference is followed only where it is awaited. What it points to is planned when it is met.
    Pointer {
        to: EntryId,
        is_owned: bool,
    },
    Dyn {
        pointer: u64,
        vtable: u64,
        is_owned: bool,
    },
    BoxedSlice {
        pointer: u64,
        length: u64,
        item: EntryId,
        size: u64,
    },
    /// A `FuturesUnordered`.
    Unordered {
        first: Rc<Route>,
        next: Rc<Route>,
        future: Rc<Route>,
    },
    /// One of several that must all end, so that its timers end no other's wait.
    Branch(Rc<Plan>),
    /// Whatever waits within it waits for this.
    Within(Primitive, Rc<Plan>),
    /// With the way to the number of sparktop's label.
    Labelled(Rc<Route>, Rc<Plan>),
    Leaf(Leaf, PlaceId),
    /// With the way to its lock.
    Guard(Rc<Route>),
}

pub(crate) struct Coroutine {
    pub(super) tag: Tag,
    pub(super) size: u64,
    pub(super) is_own: bool,
    pub(super) purpose: Option<Primitive>,
    /// Stands for it before its first poll.
    pub(super) start: (Option<u64>, PlaceId),
    pub(super) awaits: Vec<Await>,
}

pub(super) struct Await {
    pub(super) tag: Option<u64>,
    pub(super) place: PlaceId,
    pub(super) awaitee: Option<(u64, Rc<Plan>)>,
    /// Whether what it awaits has no room for a waker, as `pending()` has not.
    pub(super) is_for_ever: bool,
    /// Each with the line that declares it. One that has been moved or dropped is still among them.
    pub(super) locals: Vec<(u64, Rc<Plan>, Option<PlaceId>)>,
}

/// Where an enum says which variant it is.
#[derive(Clone, Copy)]
pub(crate) struct Tag(Option<(u64, usize)>);

/// A location that [`Plans`] has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PlaceId(u32);

/// Those of one program.
pub(crate) struct Plans {
    pub(super) program: Loaded,
    plans: HashMap<EntryId, Option<Rc<Plan>>>,
    vtables: HashMap<u64, Option<(Rc<Plan>, PlaceId)>>,
    places: Vec<Location>,
}

impl Tag {
    pub(super) fn of(debug: &DebugInfo, tag: Option<&Field>) -> Self {
        Self(tag.and_then(|it| Some((it.offset, debug.type_at(it.of_type)?.size.min(8) as usize))))
    }

    pub(super) fn read(self, memory: &dyn Memory, address: u64) -> Option<u64> {
        self.0.and_then(|(offset, size)| memory.number(address.checked_add(offset)?, size))
    }
}

impl Plans {
    pub(crate) fn new(program: Loaded) -> Self {
        let (plans, vtables, places) = Default::default();
        Self { program, plans, vtables, places }
    }

    pub(crate) fn place(&self, PlaceId(index): PlaceId) -> &Location {
        &self.places[index as usize]
    }

    pub(super) fn add_place(&mut self, location: Location) -> PlaceId {
        self.places.push(location);
        PlaceId(self.places.len() as u32 - 1)
    }

    /// Stands in a chain for a future that is written by hand.
    pub(crate) fn place_of(&mut self, future: &Type) -> PlaceId {
        let location =
            self.program.binary.location(leaves::public_name(&future.path), None, None, None);
        self.add_place(location)
    }

    /// `None` if nothing in it can wait or hold.
    pub(crate) fn of(&mut self, id: EntryId) -> Option<Rc<Plan>> {
        self.within(id, DEEPEST)
    }

    pub(super) fn within(&mut self, id: EntryId, depth: usize) -> Option<Rc<Plan>> {
        if let Some(known) = self.plans.get(&id) {
            return known.clone();
        }
        (depth > 0 && self.plans.len() < MOST_PLANS).then_some(())?;
        // Damaged debug info may have a type that holds itself.
        self.plans.insert(id, None);
        let binary = Rc::clone(&self.program.binary);
        let debug = binary.debug_info()?;
        let plan = self.make(debug, &debug.type_at(id)?, depth - 1);
        self.plans.insert(id, plan.clone());
        plan
    }

    fn make(&mut self, debug: &DebugInfo, of: &Rc<Type>, depth: usize) -> Option<Rc<Plan>> {
        if let Some(route) = leaves::lock_of(debug, of) {
            return Some(Rc::new(Plan::Guard(route)));
        }
        let plan = match Leaf::of(debug, of) {
            Some(leaf) => Rc::new(Plan::Leaf(leaf, self.place_of(of))),
            None => self.by_form(debug, of, depth)?,
        };
        Some(Rc::new(match &*of.path {
            path if path.ends_with("MaybeDone") => Plan::Branch(plan),
            "sparktop::runtime::hints::Hinted" => Plan::Labelled(debug.route(of, "hint")?, plan),
            path if let Some(on) =
                leaves::purpose(path).filter(|_| !matches!(*plan, Plan::Coroutine(_))) =>
            {
                Plan::Within(on, plan)
            }
            _ => return Some(plan),
        }))
    }

    fn by_form(&mut self, debug: &DebugInfo, of: &Rc<Type>, depth: usize) -> Option<Rc<Plan>> {
        let is_owned = of.name.starts_with("alloc::boxed::Box<");
        let is_pointer = is_owned || of.name.starts_with('&');
        let offset = |name| Some(of.field(name)?.offset);
        Some(Rc::new(match &of.form {
            Form::Pointer(to) if is_pointer => Plan::Pointer { to: (*to)?, is_owned },
            Form::Struct(_) if is_pointer && of.field("vtable").is_some() => {
                (of.name.contains("::Future<") || of.name.contains("::Stream<")).then_some(())?;
                Plan::Dyn { pointer: offset("pointer")?, vtable: offset("vtable")?, is_owned }
            }
            Form::Struct(_) if is_owned => {
                let item = Rc::clone(&debug.route(of, "data_ptr.*")?.target);
                item.path.ends_with("MaybeDone").then_some(())?;
                Plan::BoxedSlice {
                    pointer: offset("data_ptr")?,
                    length: offset("length")?,
                    item: item.id,
                    size: item.size,
                }
            }
            // What is shared, or in a collection, is not awaited through it.
            _ if is_pointer || of.path.starts_with("std::") || of.path.starts_with("alloc::") => {
                return None;
            }
            Form::Struct(_) if of.path.ends_with("::FuturesUnordered") => {
                let first = debug.route(of, "head_all.*")?;
                Plan::Unordered {
                    next: debug.route(&first.target, "next_all.*")?,
                    future: debug.route(&first.target, "future")?,
                    first,
                }
            }
            Form::Struct(fields) => {
                return self.parts(fields.iter().map(|it| (it.offset, it.of_type)), depth);
            }
            Form::Array(item, count) => {
                let size = debug.type_at(*item)?.size;
                self.within(*item, depth)?;
                return self.parts(
                    (0..LONGEST_ARRAY.min(*count)).map(|index| (index.wrapping_mul(size), *item)),
                    depth,
                );
            }
            Form::Enum { tag, variants } if of.name.starts_with("{async_") => Plan::Coroutine(
                Coroutine::read(self, debug, of, Tag::of(debug, tag.as_ref()), variants, depth)?,
            ),
            Form::Enum { tag, variants } => {
                let variant = |it: &Variant| {
                    (
                        it.tag,
                        self.within(it.fields.of_type, depth).map(|plan| (it.fields.offset, plan)),
                    )
                };
                let variants = Vec::from_iter(variants.iter().map(variant));
                variants.iter().any(|it| it.1.is_some()).then_some(())?;
                Plan::Enum(Tag::of(debug, tag.as_ref()), variants)
            }
            Form::Scalar | Form::Pointer(_) | Form::Union(_) => return None,
        }))
    }

    fn parts(
        &mut self,
        fields: impl Iterator<Item = (u64, EntryId)>,
        depth: usize,
    ) -> Option<Rc<Plan>> {
        let parts = Vec::from_iter(
            fields.filter_map(|(offset, id)| Some((offset, self.within(id, depth)?))),
        );
        match &parts[..] {
            [] => None,
            [(0, only)] => Some(Rc::clone(only)),
            _ => Some(Rc::new(Plan::Parts(parts))),
        }
    }

    /// For what is behind a `dyn Future`: the type that its `poll` takes, or else its destructor.
    pub(super) fn of_vtable(
        &mut self,
        memory: &dyn Memory,
        vtable: u64,
    ) -> Option<(Rc<Plan>, PlaceId)> {
        if let Some(known) = self.vtables.get(&vtable) {
            return known.clone();
        }
        let program = self.program.clone();
        let debug = program.binary.debug_info()?;
        let [drop, size, _, poll] = memory.words(vtable, 4).ok()?.try_into().ok()?;
        let function = |address| debug.function_at(program.linked(address));
        let polled = || {
            Some(Rc::clone(&debug.route(&debug.first_parameter(&function(poll)?)?, "*")?.target))
        };
        let fits = |it: &Rc<Type>| it.size == size;
        let future = polled()
            .filter(fits)
            .or_else(|| debug.type_argument(&function(drop)?, "T").filter(fits));
        let plan = future.map(|it| {
            (self.of(it.id).unwrap_or(Rc::new(Plan::Parts(Vec::new()))), self.place_of(&it))
        });
        if self.vtables.len() < MOST_PLANS {
            self.vtables.insert(vtable, plan.clone());
        }
        plan
    }
}
