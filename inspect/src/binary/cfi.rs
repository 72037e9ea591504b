//! Call frame information: where a function keeps its caller's registers, at each of its instructions.

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, Expression, ParsedEhFrameHdr};
use gimli::{Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection};

use crate::elf::Elf;
use crate::elf::Section;
use crate::registers::{PC, SP};

pub(super) struct CallFrames {
    frames: EhFrame<Section>,
    /// A static program may have none.
    index: Option<ParsedEhFrameHdr<Section>>,
    bases: BaseAddresses,
}

/// How to get from one instruction to the caller. The CFA is the caller's stack pointer.
pub(crate) struct FrameRule {
    /// The address of the function, as it was linked.
    pub(crate) function: u64,
    pub(crate) cfa: Source,
    /// Registers that are not here keep their values, if a callee has to preserve them.
    pub(crate) saved: Vec<(Register, Source)>,
    /// Nothing has called it.
    pub(crate) is_root: bool,
    /// Its caller was interrupted, and made no call.
    pub(crate) is_signal: bool,
}

pub(crate) enum Source {
    Unknown,
    Register(Register, i64),
    AtCfa(i64),
    Cfa(i64),
    /// With whether the value is at its result.
    Expression(Expression<Section>, Encoding, bool),
}

impl FrameRule {
    /// For a frame of this size, with the return address above it.
    pub(crate) fn of_size(function: u64, size: i64, is_root: bool) -> Self {
        let saved = vec![(PC, Source::AtCfa(-8))];
        Self { function, cfa: Source::Register(SP, size + 8), saved, is_root, is_signal: false }
    }
}

impl CallFrames {
    pub(super) fn read(file: &Elf) -> Option<Self> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(file.eh_frame_hdr().unwrap_or(0));
        let header = file.eh_frame_hdr().and_then(|address| file.at(address));
        let index = header.and_then(|it| EhFrameHdr::from(it).parse(&bases, 8).ok());
        let address = index
            .as_ref()
            .and_then(|it| it.eh_frame_ptr().direct().ok())
            .or(file.address_of(".eh_frame"))?;
        Some(Self {
            frames: EhFrame::from(file.at(address)?),
            index,
            bases: bases.set_eh_frame(address),
        })
    }

    pub(super) fn rule(&self, address: u64) -> Option<FrameRule> {
        let Self { frames, index, bases } = self;
        let entry = match index.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => table.fde_for_address(frames, bases, address, EhFrame::cie_from_offset),
            None => frames.fde_for_address(bases, address, EhFrame::cie_from_offset),
        };
        let (entry, mut context) = (entry.ok()?, UnwindContext::new());
        let row = entry.unwind_info_for_address(frames, bases, &mut context, address).ok()?;
        let expression = |it: &UnwindExpression<usize>, is_address| {
            it.get(frames).map_or(Source::Unknown, |it| {
                Source::Expression(it, entry.cie().encoding(), is_address)
            })
        };
        let source = |rule: &RegisterRule<usize>, register| match rule {
            RegisterRule::SameValue => Source::Register(register, 0),
            RegisterRule::Offset(offset) => Source::AtCfa(*offset),
            RegisterRule::ValOffset(offset) => Source::Cfa(*offset),
            RegisterRule::Register(other) => Source::Register(*other, 0),
            RegisterRule::Expression(it) => expression(it, true),
            RegisterRule::ValExpression(it) => expression(it, false),
            _ => Source::Unknown,
        };
        Some(FrameRule {
            function: entry.initial_address(),
            cfa: match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => {
                    Source::Register(*register, *offset)
                }
                CfaRule::Expression(it) => expression(it, false),
            },
            saved: row
                .registers()
                .filter(|it| it.0 <= PC)
                .map(|(register, rule)| (*register, source(rule, *register)))
                .collect(),
            is_root: row.register(PC).is_none_or(|it| it == RegisterRule::Undefined),
            is_signal: entry.is_signal_trampoline(),
        })
    }
}
