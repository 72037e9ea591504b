//! A function's variables, and where a frame has them.

use std::rc::Rc;

use gimli::{AttributeValue, Encoding, Expression, Location};

use super::{DebugInfo, Entry, Type};
use crate::elf::Section;
use crate::memory::Memory;
use crate::registers::Bases;
use crate::registers::CallFrame;

const MOST_SCOPES: usize = 20_000;
const MOST_PLACES: usize = 64;

pub(crate) struct Variable {
    pub(crate) entry: Entry,
    pub(crate) of_type: Rc<Type>,
    /// Where it is. There are several only if all of the function was asked about.
    places: Vec<Expression<Section>>,
    frame_base: Option<Expression<Section>>,
    encoding: Encoding,
}

impl DebugInfo {
    /// Those that are in scope at an address, or without one all, with those of inlined calls.
    pub(crate) fn variables(
        &self,
        function: &Entry,
        at: Option<u64>,
        is_wanted: impl Fn(&Rc<Type>) -> bool,
    ) -> Vec<Variable> {
        self.variables_in(function, at, true, is_wanted)
    }

    /// All of them, without those of inlined calls.
    pub(crate) fn own_variables(&self, function: &Entry) -> Vec<Variable> {
        self.variables_in(function, None, false, |_| true)
    }

    fn variables_in(
        &self,
        function: &Entry,
        at: Option<u64>,
        with_calls: bool,
        is_wanted: impl Fn(&Rc<Type>) -> bool,
    ) -> Vec<Variable> {
        let frame_base =
            function.die.attr(gimli::DW_AT_frame_base).and_then(|it| it.exprloc_value());
        let (mut scopes, mut variables) = (vec![function.clone()], Vec::new());
        for _ in 0..MOST_SCOPES {
            let Some(scope) = scopes.pop() else { break };
            for entry in scope.children() {
                match entry.tag() {
                    gimli::DW_TAG_inlined_subroutine if !with_calls => {}
                    gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine
                        if at.is_none_or(|at| entry.covers(at)) =>
                    {
                        scopes.push(entry)
                    }
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                        let places = entry.places(at);
                        let of_type = (at.is_none() || !places.is_empty())
                            .then(|| self.type_of(&entry))
                            .flatten();
                        if let Some(of_type) = of_type.filter(&is_wanted) {
                            let (frame_base, encoding) =
                                (frame_base.clone(), entry.unit.unit.encoding());
                            variables.push(Variable {
                                entry,
                                of_type,
                                places,
                                frame_base,
                                encoding,
                            });
                        }
                    }
                    _ => {}
                }
            }
        }
        variables
    }
}

impl Entry {
    fn covers(&self, address: u64) -> bool {
        let Ok(mut ranges) = self.unit.dwarf.die_ranges(&self.unit.unit, &self.die) else {
            return false;
        };
        std::iter::from_fn(|| ranges.next().ok()?).any(|it| (it.begin..it.end).contains(&address))
    }

    fn places(&self, at: Option<u64>) -> Vec<Expression<Section>> {
        match self.die.attr_value(gimli::DW_AT_location) {
            Some(AttributeValue::Exprloc(expression)) => vec![expression],
            Some(list) => {
                let Ok(Some(mut entries)) = self.unit.dwarf.attr_locations(&self.unit.unit, list)
                else {
                    return Vec::new();
                };
                let applies = |it: &gimli::LocationListEntry<_>| {
                    at.is_none_or(|at| (it.range.begin..it.range.end).contains(&at))
                };
                std::iter::from_fn(|| entries.next().ok()?)
                    .filter(applies)
                    .take(MOST_PLACES)
                    .map(|it| it.data)
                    .collect()
            }
            None => Vec::new(),
        }
    }
}

impl Variable {
    /// The pieces that it is in, for each of its places that the frame can tell.
    fn pieces<'a>(
        &'a self,
        frame: &'a CallFrame,
        bias: u64,
        memory: &'a dyn Memory,
    ) -> impl Iterator<Item = Vec<gimli::Piece<Section>>> {
        let mut bases = Bases { cfa: frame.cfa, frame: None, bias };
        bases.frame = self
            .frame_base
            .clone()
            .and_then(|it| frame.registers.address(it.evaluation(self.encoding), bases, memory));
        self.places.iter().filter_map(move |it| {
            frame.registers.evaluate(it.clone().evaluation(self.encoding), bases, memory)
        })
    }

    /// Where it is in memory, if it is there whole.
    pub(crate) fn addresses(&self, frame: &CallFrame, bias: u64, memory: &dyn Memory) -> Vec<u64> {
        let address = |pieces: Vec<gimli::Piece<Section>>| match pieces[..] {
            [
                gimli::Piece {
                    location: Location::Address { address }, size_in_bits: None, ..
                },
            ] => Some(address),
            _ => None,
        };
        self.pieces(frame, bias, memory).filter_map(address).collect()
    }

    /// Its word at this offset. An optimised variable may be spread over registers.
    pub(crate) fn words_at(
        &self,
        offset: u64,
        frame: &CallFrame,
        bias: u64,
        memory: &dyn Memory,
    ) -> Vec<u64> {
        let word = |pieces: Vec<gimli::Piece<Section>>| {
            let mut inside = offset;
            let piece = pieces.iter().find(|piece| {
                let size = piece.size_in_bits.map_or(u64::MAX, |bits| bits / 8);
                inside.checked_sub(size).inspect(|&rest| inside = rest).is_none()
            })?;
            match piece.location {
                Location::Address { address } => memory.number(address.checked_add(inside)?, 8),
                Location::Register { register } if inside == 0 => frame.registers.get(register),
                Location::Value { value } if inside == 0 => value.to_u64(u64::MAX).ok(),
                _ => None,
            }
        };
        self.pieces(frame, bias, memory).filter_map(word).collect()
    }
}
