//! The registers of x86-64 by DWARF's numbers, and the expressions that DWARF writes over them.

use gimli::{Evaluation, EvaluationResult, Piece, Register, Value, X86_64};

use crate::elf::Section;
use crate::memory::Memory;

pub(crate) const SP: Register = X86_64::RSP;
pub(crate) const BP: Register = X86_64::RBP;
pub(crate) const PC: Register = X86_64::RA;
/// A callee preserves these.
const PRESERVED: [Register; 6] =
    [X86_64::RBX, BP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
const MOST_STEPS: u32 = 200;

/// Any of them may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Registers {
    values: [u64; PC.0 as usize + 1],
    known: u32,
}

/// One call that has a frame of its own.
#[derive(Clone, Debug)]
pub(crate) struct CallFrame {
    /// Within the instruction that it is at. For a caller that is one less than the return address.
    pub(crate) address: u64,
    pub(crate) registers: Registers,
    /// The stack pointer of its caller.
    pub(crate) cfa: Option<u64>,
}

/// What an expression may ask for beside registers and memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bases {
    pub(crate) cfa: Option<u64>,
    pub(crate) frame: Option<u64>,
    /// From an address in the binary to that in the process.
    pub(crate) bias: u64,
}

impl Registers {
    pub(crate) fn get(&self, register: Register) -> Option<u64> {
        self.values
            .get(usize::from(register.0))
            .copied()
            .filter(|_| self.known >> register.0 & 1 == 1)
    }

    pub(crate) fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(place) = self.values.get_mut(usize::from(register.0)) {
            *place = value.unwrap_or(0);
            self.known = self.known & !(1 << register.0) | u32::from(value.is_some()) << register.0;
        }
    }

    /// Those that a call leaves as they are.
    pub(crate) fn preserved(&self) -> Self {
        Self::from_iter(PRESERVED.into_iter().filter_map(|it| Some((it, self.get(it)?))))
    }

    /// Without the program counter. Unknown ones are 0.
    pub(crate) fn general(&self) -> &[u64] {
        &self.values[..usize::from(PC.0)]
    }

    /// `None` if it needs anything that is unknown.
    pub(crate) fn evaluate(
        &self,
        mut expression: Evaluation<Section>,
        bases: Bases,
        memory: &dyn Memory,
    ) -> Option<Vec<Piece<Section>>> {
        expression.set_max_iterations(MOST_STEPS);
        let mut step = expression.evaluate();
        loop {
            step = match step.ok()? {
                EvaluationResult::Complete => return Some(expression.result()),
                EvaluationResult::RequiresMemory { address, size, .. } => expression
                    .resume_with_memory(Value::Generic(memory.number(address, size.into())?)),
                EvaluationResult::RequiresRegister { register, .. } => {
                    expression.resume_with_register(Value::Generic(self.get(register)?))
                }
                EvaluationResult::RequiresFrameBase => {
                    expression.resume_with_frame_base(bases.frame?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    expression.resume_with_call_frame_cfa(bases.cfa?)
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    expression.resume_with_relocated_address(address.wrapping_add(bases.bias))
                }
                _ => return None,
            };
        }
    }

    /// For one whose result is an address, or a register that has one.
    pub(crate) fn address(
        &self,
        expression: Evaluation<Section>,
        bases: Bases,
        memory: &dyn Memory,
    ) -> Option<u64> {
        match self.evaluate(expression, bases, memory)?.first()?.location {
            gimli::Location::Address { address } => Some(address),
            gimli::Location::Register { register } => self.get(register),
            _ => None,
        }
    }
}

impl FromIterator<(Register, u64)> for Registers {
    fn from_iter<I: IntoIterator<Item = (Register, u64)>>(values: I) -> Self {
        let mut registers = Self::default();
        values.into_iter().for_each(|(register, value)| registers.set(register, Some(value)));
        registers
    }
}
