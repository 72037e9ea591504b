//! The names of the labels that a program has given its tasks with `sparktop::label`.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::address_space::Loaded;
use crate::dwarf::{Type, Value};
use crate::memory::Memory;

const LONGEST: u64 = 200;
const MOST: usize = 2048;
/// An `Arc` has its two counts before its content.
const COUNTS: u64 = 16;

#[derive(Default)]
pub(super) struct Labels {
    table: std::cell::OnceCell<Option<(Rc<Type>, u64)>>,
    names: HashMap<u32, Arc<str>>,
}

impl Labels {
    pub(super) fn name(
        &mut self,
        program: &Loaded,
        memory: &dyn Memory,
        id: u32,
    ) -> Option<Arc<str>> {
        if let Some(known) = self.names.get(&id) {
            return Some(Arc::clone(known));
        }
        let debug = program.binary.debug_info().filter(|_| self.names.len() < MOST)?;
        let (of_type, address) = self
            .table
            .get_or_init(|| debug.global(&["sparktop", "stats", "site", "TABLE"]))
            .clone()?;
        let names = Value { debug, memory, of_type, address: address.wrapping_add(program.bias) }
            .part("names")?;
        let index = u64::from(id).checked_sub(1).filter(|&it| Some(it) < names.number("len"))?;
        let [text, length] =
            memory.words(names.number("ptr")?.checked_add(16 * index)?, 2).ok()?.try_into().ok()?;
        let name = String::from_utf8(
            memory
                .bytes(text.checked_add(COUNTS)?, (length <= LONGEST).then_some(length)? as usize)
                .ok()?,
        )
        .ok()?;
        Some(Arc::clone(self.names.entry(id).or_insert(name.into())))
    }
}
