//! From a thread's registers and a copy of its stack to its chain of callers.

mod prologue;

use gimli::Register;

use crate::address_space::AddressSpace;
use crate::binary::{FrameRule, Source};
use crate::memory::{Memory, StackCopy};
use crate::registers::{BP, Bases, CallFrame, PC, Registers, SP};

const MOST_FRAMES: usize = 256;

/// Why unwinding stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    /// At the thread's first function.
    Root,
    /// More of the stack would have led further.
    EndOfCopy,
    /// At an address where we know of no code.
    UnknownCode,
    #[default]
    Lost,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Unwound {
    /// Innermost first.
    pub(crate) frames: Vec<CallFrame>,
    pub(crate) reach: Reach,
}

/// The program counter of a thread in a system call is past that instruction, and so not `is_exact`.
pub(crate) fn unwind(
    space: &AddressSpace,
    mut registers: Registers,
    mut is_exact: bool,
    stack: &StackCopy,
) -> Unwound {
    let mut frames = Vec::<CallFrame>::new();
    let reach = loop {
        let (Some(pc), Some(sp)) = (registers.get(PC), registers.get(SP)) else {
            break Reach::Lost;
        };
        if pc == 0 || !space.is_code(pc) {
            break if pc == 0 && !frames.is_empty() { Reach::Root } else { Reach::UnknownCode };
        }
        let address = pc - u64::from(!is_exact);
        let loaded = space.at(address);
        let rule = loaded.and_then(|it| it.binary.rule(it.linked(address)));
        if let (Some(loaded), Some(rule)) = (loaded, &rule)
            && matches!(rule.cfa, Source::Register(BP, _))
            && registers.get(BP).is_none()
        {
            registers
                .set(BP, prologue::frame_pointer(space, loaded, rule.function, (pc, sp), stack));
        }
        let caller = match &rule {
            Some(rule) => caller(rule, &registers, stack),
            None => caller(&by_frame_pointer(), &registers, stack),
        };
        frames.push(CallFrame { address, registers, cfa: caller.get(SP) });
        let is_signal = rule.as_ref().is_some_and(|it| it.is_signal);
        match caller.get(SP) {
            _ if rule.is_some_and(|it| it.is_root) => break Reach::Root,
            // A handler may have a stack of its own. Any other caller is further up, so there is no circle.
            Some(cfa) if frames.len() >= MOST_FRAMES || (cfa <= sp && !is_signal) => {
                break Reach::Lost;
            }
            Some(cfa) if cfa > stack.start + stack.bytes.len() as u64 => break Reach::EndOfCopy,
            _ => (registers, is_exact) = (caller, is_signal),
        }
    };
    Unwound { frames, reach }
}

/// For code without call frame information, as a compiler at run time makes.
fn by_frame_pointer() -> FrameRule {
    let saved = vec![(PC, Source::AtCfa(-8)), (BP, Source::AtCfa(-16))];
    FrameRule {
        function: 0,
        cfa: Source::Register(BP, 16),
        saved,
        is_root: false,
        is_signal: false,
    }
}

fn caller(rule: &FrameRule, registers: &Registers, stack: &StackCopy) -> Registers {
    let value = |source: &Source, cfa: Option<u64>| match source {
        Source::Unknown => None,
        Source::Register(register, offset) => registers.get(*register)?.checked_add_signed(*offset),
        Source::Cfa(offset) => cfa?.checked_add_signed(*offset),
        Source::AtCfa(offset) => stack.number(cfa?.checked_add_signed(*offset)?, 8),
        Source::Expression(expression, encoding, is_address) => {
            let mut evaluation = expression.clone().evaluation(*encoding);
            cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
            let result = registers.address(evaluation, Bases { cfa, ..Bases::default() }, stack)?;
            if *is_address { stack.number(result, 8) } else { Some(result) }
        }
    };
    let (cfa, mut caller) = (value(&rule.cfa, None), registers.preserved());
    caller.set(SP, cfa);
    let is_popped = |source: &Source| matches!(source, Source::AtCfa(at) if cfa.and_then(|it| it.checked_add_signed(*at)) < Some(stack.start));
    // In an epilogue, a register that has been restored still has its rule.
    let is_restored =
        |register: Register, source| register != PC && is_popped(source) && cfa.is_some();
    for (register, source) in
        rule.saved.iter().filter(|(register, source)| !is_restored(*register, source))
    {
        caller.set(*register, value(source, cfa));
    }
    caller
}
