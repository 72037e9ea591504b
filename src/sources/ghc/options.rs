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
        match is_known.then(|| setting(main(binary)?)).flatten() {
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

/// The start of `main`, whose address the entry point hands to the C library in `rdi`.
fn main<'a>(binary: &object::File<'a, impl ReadRef<'a>>) -> Option<&'a [u8]> {
    const LEA_RDI: &[u8] = b"\x48\x8d\x3d";
    const MOV_RDI: &[u8] = b"\x48\xc7\xc7";

    let text = binary.section_by_name(".text")?;
    let code = |address: u64, length: u64| {
        let left = text.size().checked_sub(address.checked_sub(text.address())?)?;
        text.data_range(address, length.min(left)).ok()?
    };
    let entry = code(binary.entry(), 48)?;
    let operand = |rest: &[u8]| rest.first_chunk().map(|&it| i64::from(i32::from_le_bytes(it)));
    let address = match after(entry, LEA_RDI) {
        Some(rest) => {
            let next = binary.entry().checked_add((entry.len() - rest.len() + 4) as u64)?;
            next.checked_add_signed(operand(rest)?)?
        }
        None => operand(after(entry, MOV_RDI)?)?.try_into().ok()?,
    };
    code(address, 512)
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
