//! `runtime.firstmoduledata`, the linker's record of where the program's parts are.

use std::ops::Range;

use super::GoError;
use crate::binary::GoTableParts;
use crate::executable::Executable;
use crate::memory::{Memory, number_at, words_of};

/// The first word of the function table, in Go 1.18 and 1.19, and from 1.20 on.
const MAGIC: [u64; 2] = [0xffff_fff0, 0xffff_fff1];
/// The words of the record that we use.
const WORDS: usize = 42;
const TEXT: usize = 22;
const BSS: usize = 28;
/// Go 1.20 has put two more before it.
const TYPES: [usize; 2] = [35, 37];

#[derive(Debug)]
pub(super) struct Module {
    pub(super) text: Range<u64>,
    /// The variables that have pointers and start as zero.
    pub(super) bss: Range<u64>,
    pub(super) types: Range<u64>,
    /// With the addresses that they have in memory.
    table: GoTableParts,
}

impl Module {
    pub(super) fn find(executable: &Executable, memory: &impl Memory) -> Result<Self, GoError> {
        // It opens with a pointer and six slices, whose lengths need no relocation.
        let could_be = |words: &[u64]| {
            (0..6).all(|slice| {
                words[2 + 3 * slice] == words[3 + 3 * slice] && words[2 + 3 * slice] > 0
            })
        };
        let in_piece = |at: u64, bytes: &[u8]| {
            let words = Vec::from_iter(words_of(bytes));
            let places = (0..).zip(words.windows(19)).filter(|(_, words)| could_be(words));
            places.into_iter().find_map(|(index, _): (u64, _)| Self::read(memory, at + 8 * index))
        };
        let found = executable
            .data()
            .find_map(|data| executable.search(data.start.next_multiple_of(8)..data.end, in_piece));
        found.ok_or(GoError::Unknown("module record"))
    }

    fn read(memory: &impl Memory, address: u64) -> Option<Self> {
        let words = memory.words(address, WORDS).ok()?;
        let header = memory.bytes(words[0], 40).ok()?;
        let version = MAGIC.iter().position(|&magic| Some(magic) == number_at(&header, 0, 4))?;
        let names = words[0].checked_add(number_at(&header, 32, 8)?)?;
        let range = |at: usize| Some(words[at]..words[at + 1]).filter(|it| !it.is_empty());
        (header[7] == 8 && words[1] == names).then_some(())?;
        let table = GoTableParts {
            tables: [1, 4, 7, 10, 13].map(|slice| words[slice]),
            count: number_at(&header, 8, 8)?,
            text: words[TEXT],
            function_data: words[TYPES[version] + 3],
            is_before_1_20: version == 0,
        };
        Some(Self { text: range(TEXT)?, bss: range(BSS)?, types: range(TYPES[version])?, table })
    }

    /// With the addresses that they were linked for.
    pub(super) fn table(&self, bias: u64) -> GoTableParts {
        let (table, linked) = (self.table, |address: u64| address.wrapping_sub(bias));
        let (text, function_data) = (linked(table.text), linked(table.function_data));
        GoTableParts { tables: table.tables.map(linked), text, function_data, ..table }
    }
}
