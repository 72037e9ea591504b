//! The runtime's descriptors of its own structs.

use std::collections::HashMap;

use memchr::memmem;

use super::GoError;
use super::module::Module;
use crate::executable::Executable;
use crate::memory::{Memory, number_at};

/// In a descriptor.
const KIND: usize = 23;
const NAME: usize = 40;
const FIELDS: u64 = 56;
const STRUCT: u8 = 25;
const MOST_FIELDS: u64 = 256;
const LARGEST: u64 = 1 << 20;

/// Where a number is in a struct.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub(super) offset: usize,
    pub(super) size: usize,
}

impl Field {
    /// From the bytes of the whole struct, or of its start.
    pub(super) fn of(self, bytes: &[u8]) -> u64 {
        number_at(bytes, self.offset, self.size.min(8)).unwrap_or(0)
    }

    pub(super) fn end(self) -> usize {
        self.offset + self.size.min(8)
    }

    /// From the struct at this address.
    pub(super) fn read(self, memory: &dyn Memory, address: u64) -> Option<u64> {
        memory.number(self.at(address), self.size.min(8))
    }

    /// One of the words of a field that is a struct itself.
    pub(super) fn word(self, index: usize) -> Self {
        Self { offset: self.offset + 8 * index, size: 8 }
    }

    /// In the struct at this address.
    pub(super) fn at(self, address: u64) -> u64 {
        address.wrapping_add(self.offset as u64)
    }
}

#[derive(Debug)]
pub(super) struct Struct {
    name: &'static str,
    fields: HashMap<String, Field>,
}

impl Struct {
    /// `name` is such as `runtime.g`.
    pub(super) fn find(
        name: &'static str,
        executable: &Executable,
        memory: &impl Memory,
        module: &Module,
    ) -> Result<Self, GoError> {
        // A type shares its name with the pointer to it. That has a byte of flags, and its length.
        let text = [&[name.len() as u8 + 1, b'*'], name.as_bytes()].concat();
        let with_name = |name_at: u64| {
            let offset =
                u32::try_from(name_at.checked_sub(module.types.start)?).ok()?.to_le_bytes();
            executable.search(module.types.clone(), |at, bytes| {
                let starts =
                    memmem::find_iter(bytes, &offset).filter_map(|it| it.checked_sub(NAME));
                let mut structs = starts.filter(|&it| {
                    (at + it as u64).is_multiple_of(8) && bytes[it + KIND] & 31 == STRUCT
                });
                structs.find_map(|start| fields(memory, at + start as u64))
            })
        };
        let found = executable.search(module.types.clone(), |at, bytes| {
            memmem::find_iter(bytes, &text)
                .take(8)
                .find_map(|it| with_name((at + it as u64).checked_sub(1)?))
        });
        Ok(Self { name, fields: found.ok_or(GoError::Unknown(name))? })
    }

    pub(super) fn field(&self, name: &str) -> Result<Field, GoError> {
        self.fields.get(name).copied().ok_or(GoError::Unknown(self.name))
    }
}

fn fields(memory: &impl Memory, descriptor: u64) -> Option<HashMap<String, Field>> {
    let size = memory.word(descriptor).ok().filter(|&size| size <= LARGEST)?;
    let [list, count] = memory.words(descriptor.checked_add(FIELDS)?, 2).ok()?[..] else {
        return None;
    };
    let words = memory.words(list, 3 * count.min(MOST_FIELDS) as usize).ok()?;
    let field = |&[name, kind, offset]: &[u64; 3]| {
        let length = memory.bytes(name, 2).ok()?[1];
        let name =
            String::from_utf8(memory.bytes(name.checked_add(2)?, length.into()).ok()?).ok()?;
        let field_size = memory.word(kind).ok()?;
        (offset.checked_add(field_size)? <= size)
            .then_some((name, Field { offset: offset as usize, size: field_size as usize }))
    };
    words.as_chunks().0.iter().map(field).collect()
}
