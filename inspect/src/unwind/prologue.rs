//! Recovering the frame pointer. `/proc` does not give it, and Rust's standard library unwinds by it.

use gimli::Reader;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use crate::address_space::{AddressSpace, Loaded};
use crate::memory::{Memory, StackCopy};

/// A compiler may put the prologue after a function's early returns.
const MOST_CODE: usize = 4096;

/// `function` is as it was linked, and `pc` and `sp` are the thread's.
pub(super) fn frame_pointer(
    space: &AddressSpace,
    loaded: &Loaded,
    function: u64,
    (pc, sp): (u64, u64),
    stack: &StackCopy,
) -> Option<u64> {
    let length = (loaded.linked(pc).checked_sub(function)? as usize).min(MOST_CODE);
    let size = loaded
        .binary
        .elf
        .at(function)?
        .split(length)
        .ok()
        .and_then(|it| frame_size(&it.to_slice().ok()?));
    // If the function has made more room since, the first fit above is probably right.
    let least = sp.checked_add(size.unwrap_or(0))?;
    let candidates = (least..).step_by(8).map_while(|at| Some((at, stack.number(at + 8, 8)?)));
    candidates
        .filter(|&(at, _)| at.is_multiple_of(16) || at == least)
        .find(|&(_, it)| follows_call(space, it))
        .map(|it| it.0)
}

/// How far the stack pointer is below the frame pointer after the prologue.
fn frame_size(code: &[u8]) -> Option<u64> {
    let is = |it: &Instruction, mnemonic, register| {
        it.mnemonic() == mnemonic
            && it.op0_kind() == OpKind::Register
            && it.op0_register() == register
    };
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    instructions
        .find(|it| is(it, Mnemonic::Mov, Register::RBP) && it.op1_register() == Register::RSP)?;
    let straight = instructions
        .take_while(|it| it.mnemonic() != Mnemonic::Call && it.near_branch_target() == 0);
    let growth = |it: Instruction| match it.mnemonic() {
        Mnemonic::Push => 8,
        _ if is(&it, Mnemonic::Sub, Register::RSP) => it.try_immediate(1).unwrap_or(0),
        _ if is(&it, Mnemonic::Add, Register::RSP) => {
            it.try_immediate(1).unwrap_or(0).wrapping_neg()
        }
        _ => 0,
    };
    Some(straight.map(growth).fold(0, u64::wrapping_add))
}

fn follows_call(space: &AddressSpace, address: u64) -> bool {
    const LONGEST_CALL: usize = 7;

    let before = space
        .at(address)
        .and_then(|it| it.binary.elf.at(it.linked(address).checked_sub(LONGEST_CALL as u64)?));
    let Some(code) = before.and_then(|mut it| it.read_u8_array::<[u8; LONGEST_CALL]>().ok()) else {
        return false;
    };
    (0..LONGEST_CALL - 1).any(|start| {
        let instruction = Decoder::new(64, &code[start..], DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && start + instruction.len() == LONGEST_CALL
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pushes_and_subtractions_add_up_between_other_instructions() {
        // push rbp; mov rbp, rsp; push r15; mov r15, rdi; push rbx; sub rsp, 0x28; call; push rax
        let code = b"\x55\x48\x89\xe5\x41\x57\x49\x89\xff\x53\x48\x83\xec\x28\xe8\0\0\0\0\x50";
        assert_eq!([frame_size(code), frame_size(&code[4..])], [Some(0x38), None]);
    }
}
