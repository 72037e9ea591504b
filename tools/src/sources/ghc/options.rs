//! What `-rtsopts` a program was linked with.
//!
//! That leaves no text or symbol, only a constant in the C `main` that GHC writes: it copies the
//! default configuration to its stack, and sets the first field. Any other code gives `Unknown`.

use memchr::memmem;
use object::{Architecture, Object, ObjectSection, ReadRef};

/// Where a program takes options for its runtime from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RtsOptions {
    /// From `+RTS` among its arguments, and from `GHCRTS`: the default, and `-rtsopts`.
    Anywhere,
    /// From `GHCRTS` alone: `-rtsopts=ignore`.
    Variable,
    /// `-rtsopts=none` and `-rtsopts=ignoreAll`.
    Nowhere,
    /// Its `main` is not one that we know.
    Unknown,
}

impl RtsOptions {
    pub(super) fn of<'a>(binary: &object::File<'a, impl ReadRef<'a>>) -> Self {
        let is_known = binary.architecture() == Architecture::X86_64;
        match is_known.then(|| setting_of(binary)).flatten() {
            Some(0 | 2) => Self::Nowhere,
            Some(1) => Self::Variable,
            Some(3 | 4) => Self::Anywhere,
            _ => Self::Unknown,
        }
    }
}

fn after<'a>(code: &'a [u8], opening: &[u8]) -> Option<&'a [u8]> {
    memmem::find(code, opening).map(|at| &code[at + opening.len()..])
}

fn setting_of<'a>(binary: &object::File<'a, impl ReadRef<'a>>) -> Option<u32> {
    let text = binary.section_by_name(".text")?;
    let code = |address: u64, length: u64| {
        let left = text.size().checked_sub(address.checked_sub(text.address())?)?;
        text.data_range(address, length.min(left)).ok()?
    };
    // glibc's `_start` names `main` at once, and musl's in the function that follows.
    first_arguments(binary.entry(), code(binary.entry(), 128)?)
        .find_map(|main| setting(code(main, 512)?).or_else(|| optimised_setting(code(main, 128)?)))
}

/// The addresses that this code puts in `rdi`, as the entry point does that of `main`.
fn first_arguments(address: u64, code: &[u8]) -> impl Iterator<Item = u64> {
    const LEA_RDI: &[u8] = b"\x48\x8d\x3d";
    const MOV_RDI: &[u8] = b"\x48\xc7\xc7";
    const MOV_EDI: &[u8] = b"\xbf";

    (0..code.len()).filter_map(move |at| {
        let opening =
            [LEA_RDI, MOV_RDI, MOV_EDI].into_iter().find(|it| code[at..].starts_with(it))?;
        let operand = i32::from_le_bytes(*code[at + opening.len()..].first_chunk()?);
        let base = if opening == LEA_RDI { address.checked_add(at as u64 + 7)? } else { 0 };
        base.checked_add_signed(operand.into())
    })
}

/// The constant that overwrites the first word that `main` has copied from a global.
fn setting(main: &[u8]) -> Option<u32> {
    const LOAD_RAX: &[u8] = b"\x48\x8b\x05";
    const STORE: &[u8] = b"\x48\x89";
    const STORE_CONSTANT: &[u8] = b"\xc7";

    let copying = after(after(main.get(..64)?, LOAD_RAX)?.get(4..)?, STORE)?;
    // From any register, to an offset from `rbp` of one byte or four.
    let (mode, offset) = match copying.first()? & 0b1100_0111 {
        mode @ 0x45 => (mode, copying.get(1..2)?),
        mode @ 0x85 => (mode, copying.get(1..5)?),
        _ => return None,
    };
    let rest = after(main, &[STORE_CONSTANT, &[mode], offset].concat())?;
    rest.first_chunk().map(|&it| u32::from_le_bytes(it))
}

/// An optimised `main` stores 32 bits on its stack, and at once the 64 of the second field.
fn optimised_setting(main: &[u8]) -> Option<u32> {
    const SUB_RSP: &[u8] = b"\x48\x83\xec";

    main.strip_prefix(SUB_RSP)?.array_windows().find_map(|code| match *code {
        [
            0xc7,
            0x44,
            0x24,
            first,
            setting,
            0,
            0,
            0,
            0x48,
            0xc7,
            0x44,
            0x24,
            second,
            0 | 1,
            0,
            0,
            0,
        ] => (second == first.wrapping_add(8)).then_some(setting.into()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_is_read_from_an_optimised_main() {
        let main = |second: u8| {
            let stores =
                [0xc7, 0x44, 0x24, 0x70, 3, 0, 0, 0, 0x48, 0xc7, 0x44, 0x24, second, 1, 0, 0, 0];
            optimised_setting(&[b"\x48\x83\xec\x78\xf3\xa5", &stores[..]].concat())
        };
        assert_eq!([main(0x78), main(0x60)], [Some(3), None]);
    }

    #[test]
    fn main_is_found_however_the_entry_point_names_it() {
        let found =
            |code: &[u8]| Vec::from_iter(first_arguments(0x1000, &[&[0x90; 60], code].concat()));
        assert_eq!(found(b"\x48\x8d\x3d\x10\0\0\0"), [0x1000 + 67 + 0x10]);
        assert_eq!([found(b"\x48\xc7\xc7\0\x20\0\0"), found(b"\xbf\0\x20\0\0")], [[0x2000]; 2]);
    }
}
