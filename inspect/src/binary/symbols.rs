//! A symbol table. Names stay in the file until they are wanted.

use std::ops::Range;

use memchr::memmem;
use object::LittleEndian;
use object::elf::{self, Sym64};

use crate::elf::Elf;
use crate::elf::Section;

const MOST_SYMBOLS: usize = 4 << 20;

pub(crate) struct Symbols {
    /// By address, and of those at one address the global ones first.
    entries: Vec<Symbol>,
    names: Section,
}

#[derive(Clone, Copy)]
struct Symbol {
    address: u64,
    size: u32,
    name: u32,
}

impl Symbols {
    pub(super) fn read(file: &Elf, table: &str, names: &str) -> Option<Self> {
        let (table, names, mut entries) = (file.section(table)?, file.section(names)?, Vec::new());
        table.each_piece(0, |_, bytes| {
            let count = bytes.len() / size_of::<Sym64<LittleEndian>>();
            let symbols = object::pod::slice_from_bytes::<Sym64<LittleEndian>>(bytes, count)
                .map_or(&[][..], |it| it.0);
            let is_wanted = |it: &&Sym64<_>| {
                [elf::STT_FUNC, elf::STT_OBJECT, elf::STT_NOTYPE].contains(&it.st_type())
                    && it.st_value.get(LittleEndian) != 0
            };
            let entry = |it: &Sym64<_>| {
                let size = it.st_size.get(LittleEndian).try_into().unwrap_or(u32::MAX);
                let symbol = Symbol {
                    address: it.st_value.get(LittleEndian),
                    size,
                    name: it.st_name.get(LittleEndian),
                };
                (symbol, it.st_bind() == elf::STB_LOCAL)
            };
            entries.extend(
                symbols.iter().filter(is_wanted).take(MOST_SYMBOLS - entries.len()).map(entry),
            );
        });
        entries
            .sort_unstable_by_key(|(it, is_local)| (it.address, it.size == 0, *is_local, it.name));
        Some(Self { entries: entries.into_iter().map(|it| it.0).collect(), names })
    }

    /// The mangled name of the one that covers this address.
    pub(super) fn at(&self, address: u64) -> Option<String> {
        let before = &self.entries[..self.entries.partition_point(|it| it.address <= address)];
        let start = before.iter().rev().take(16).find(|it| it.size > 0)?.address;
        let symbol = before[before.partition_point(|it| it.address < start)];
        (address - start < symbol.size.into()).then(|| self.names.text_at(symbol.name.into()))?
    }

    /// The addresses of the one with this name.
    pub(crate) fn named(&self, name: &str) -> Option<Range<u64>> {
        let offsets = self.offsets_of(&format!("{name}\0"));
        let symbol = self
            .entries
            .iter()
            .filter(|_| !offsets.is_empty())
            .find(|it| offsets.contains(&(it.name as usize)))?;
        Some(symbol.address..symbol.address.saturating_add(symbol.size.into()))
    }

    /// Whether any mangled name holds this.
    pub(crate) fn mention(&self, part: &str) -> bool {
        !self.offsets_of(part).is_empty()
    }

    /// The first few short names that hold this.
    pub(super) fn names_with(&self, part: &str) -> Vec<String> {
        const LONGEST_START: usize = 80;

        let offsets = self.offsets_of(part);
        let starts_near = |it: &&Symbol| {
            let next = offsets.get(offsets.partition_point(|&at| at < it.name as usize));
            next.is_some_and(|at| at - (it.name as usize) < LONGEST_START)
        };
        self.entries
            .iter()
            .filter(starts_near)
            .filter_map(|it| self.names.text_at(it.name.into()))
            .collect()
    }

    fn offsets_of(&self, part: &str) -> Vec<usize> {
        const MOST: usize = 256;

        let mut offsets = Vec::new();
        self.names.each_piece(part.len() - 1, |at, bytes| {
            offsets.extend(
                memmem::find_iter(bytes, part).take(MOST - offsets.len()).map(|it| at + it),
            );
        });
        offsets
    }
}
