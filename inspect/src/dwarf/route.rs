//! Finding a field by its name, through whatever cells, locks and pointers a release has put around it.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{DebugInfo, Form, Type, Variant};
use crate::memory::Memory;

const MOST_VISITED: usize = 512;
const MOST_POINTERS: usize = 2;

/// The way from a value to one of its parts.
pub(crate) struct Route {
    /// A pointer is followed between each two.
    offsets: Vec<u64>,
    pub(crate) target: Rc<Type>,
}

impl Route {
    pub(crate) fn address(&self, memory: &(impl Memory + ?Sized), of: u64) -> Option<u64> {
        self.address_after(memory, of.wrapping_add(self.offsets[0]), 1)
    }

    /// Given the pointer that is the first step, for a value that is not in memory.
    pub(crate) fn address_from_pointer(
        &self,
        memory: &(impl Memory + ?Sized),
        pointer: u64,
    ) -> Option<u64> {
        self.address_after(memory, pointer.wrapping_add(*self.offsets.get(1)?), 2)
    }

    fn address_after(
        &self,
        memory: &(impl Memory + ?Sized),
        start: u64,
        steps: usize,
    ) -> Option<u64> {
        self.offsets[steps..].iter().try_fold(start, |at, offset| {
            memory.number(at, 8).filter(|&it| it != 0)?.checked_add(*offset)
        })
    }

    pub(crate) fn first_offset(&self) -> u64 {
        self.offsets[0]
    }

    /// The number or pointer that the part is, or wraps.
    pub(crate) fn number(&self, memory: &(impl Memory + ?Sized), of: u64) -> Option<u64> {
        memory.number(self.address(memory, of)?, self.target.size.min(8) as usize)
    }
}

impl DebugInfo {
    /// `path` has names between dots, each of which may lie deep within the one before. `*` follows a pointer.
    pub(crate) fn route(&self, from: &Rc<Type>, path: &'static str) -> Option<Rc<Route>> {
        if let Some(known) = self.routes.borrow().get(&(from.id, path)) {
            return known.clone();
        }
        let start = Route { offsets: vec![0], target: Rc::clone(from) };
        let route =
            path.split('.').try_fold(start, |route, name| self.step(route, name)).map(Rc::new);
        self.routes.borrow_mut().entry((from.id, path)).or_insert(route).clone()
    }

    fn step(&self, mut route: Route, name: &str) -> Option<Route> {
        for _ in 0..=MOST_POINTERS {
            let field = |it: &Type| {
                it.field(name).and_then(|it| Some((it.offset, self.type_at(it.of_type)?)))
            };
            if let Some((outer, (offset, target))) = self.nearest(&route.target, field) {
                *route.offsets.last_mut()? =
                    route.offsets.last()?.checked_add(outer)?.checked_add(offset)?;
                return Some(Route { target, ..route });
            }
            let pointee =
                |it: &Type| if let Form::Pointer(to) = it.form { self.type_at(to?) } else { None };
            let (offset, target) = self.nearest(&route.target, pointee)?;
            *route.offsets.last_mut()? = route.offsets.last()?.checked_add(offset)?;
            route.offsets.push(0);
            route.target = target;
            if name == "*" {
                return Some(route);
            }
        }
        None
    }

    /// The shallowest part of which `find` makes something, and its offset. An enum is entered if
    /// only one of its variants has fields, as with `Option`.
    pub(crate) fn nearest<T>(
        &self,
        within: &Rc<Type>,
        mut find: impl FnMut(&Type) -> Option<T>,
    ) -> Option<(u64, T)> {
        let mut parts = VecDeque::from([(0_u64, Rc::clone(within))]);
        for _ in 0..MOST_VISITED {
            let (offset, part) = parts.pop_front()?;
            if let Some(found) = find(&part) {
                return Some((offset, found));
            }
            let fields = match &part.form {
                Form::Enum { variants, .. } => {
                    let is_full = |it: &&Variant| {
                        self.type_at(it.fields.of_type).is_some_and(|it| !it.fields().is_empty())
                    };
                    let full = Vec::from_iter(variants.iter().filter(is_full).map(|it| &it.fields));
                    if full.len() == 1 { full } else { Vec::new() }
                }
                _ => part.fields().iter().collect(),
            };
            parts.extend(fields.into_iter().filter_map(|it| {
                Some((offset.checked_add(it.offset)?, self.type_at(it.of_type)?))
            }));
        }
        None
    }
}

/// Something in a process's memory, with its type.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub(crate) debug: &'a DebugInfo,
    pub(crate) memory: &'a dyn Memory,
    pub(crate) of_type: Rc<Type>,
    pub(crate) address: u64,
}

impl Value<'_> {
    /// By a [route](DebugInfo::route).
    pub(crate) fn part(&self, path: &'static str) -> Option<Self> {
        let route = self.debug.route(&self.of_type, path)?;
        Some(Self {
            address: route.address(self.memory, self.address)?,
            of_type: Rc::clone(&route.target),
            ..*self
        })
    }

    pub(crate) fn number(&self, path: &'static str) -> Option<u64> {
        self.debug.route(&self.of_type, path)?.number(self.memory, self.address)
    }

    /// The live variant of the enum that it is or wraps, as a struct with that variant's name.
    pub(crate) fn variant(&self) -> Option<Self> {
        let (offset, id) = self
            .debug
            .nearest(&self.of_type, |it| matches!(it.form, Form::Enum { .. }).then_some(it.id))?;
        let (of_enum, address) = (self.debug.type_at(id)?, self.address.checked_add(offset)?);
        let Form::Enum { tag, variants } = &of_enum.form else { return None };
        let value = match tag {
            Some(tag) => self.memory.number(
                address.checked_add(tag.offset)?,
                self.debug.type_at(tag.of_type)?.size.min(8) as usize,
            ),
            None => None,
        };
        let live = variants
            .iter()
            .find(|it| it.tag == value)
            .or(variants.iter().find(|it| it.tag.is_none()))?;
        Some(Self {
            of_type: self.debug.type_at(live.fields.of_type)?,
            address: address.checked_add(live.fields.offset)?,
            ..*self
        })
    }

    /// Up to `most` items of the slice that it is or wraps.
    pub(crate) fn items(&self, most: u64) -> Option<impl Iterator<Item = Self>> {
        let (first, count) =
            (self.part("data_ptr.*")?, self.number("length").filter(|&it| it <= most)?);
        Some((0..count).map(move |index| Self {
            address: first.address.wrapping_add(index.wrapping_mul(first.of_type.size)),
            ..first.clone()
        }))
    }
}
