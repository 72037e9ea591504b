//! From chains of addresses to stacks with names. Programs are in the same few again and again.

use std::rc::Rc;

use foldhash::HashMap;
use sparktop_model::stack::Stack;

use super::marks::Marks;
use crate::address_space::AddressSpace;

const MOST_KNOWN: usize = 8192;

pub(crate) struct KnownStack {
    pub(crate) stack: Stack,
    pub(crate) marks: Marks,
    /// The address to which a task's poll will return.
    pub(crate) poll_return: Option<u64>,
}

#[derive(Default)]
pub(crate) struct KnownStacks {
    stacks: HashMap<Vec<u64>, Rc<KnownStack>>,
    pub(crate) may_block_in_place: bool,
}

impl KnownStacks {
    pub(crate) fn clear(&mut self) {
        self.stacks.clear();
    }

    /// Each address is within an instruction, innermost first.
    pub(crate) fn get(&mut self, space: &AddressSpace, addresses: &[u64]) -> Rc<KnownStack> {
        if let Some(known) = self.stacks.get(addresses) {
            return Rc::clone(known);
        }
        if self.stacks.len() >= MOST_KNOWN {
            self.clear();
        }
        let calls = Vec::from_iter(addresses.iter().map(|&it| space.locations(it)));
        let stack = Stack::new(calls.iter().flat_map(|it| it.iter().cloned()));
        let marks = Marks::of(stack.locations(), self.may_block_in_place);
        let frame_of = |location: usize| {
            calls
                .iter()
                .enumerate()
                .flat_map(|(frame, it)| it.iter().map(move |_| frame))
                .nth(location)
        };
        let poll_return = marks.poll.and_then(|at| Some(addresses.get(frame_of(at)? + 1)? + 1));

        Rc::clone(self.stacks.entry(addresses.to_vec()).or_insert(Rc::new(KnownStack {
            stack,
            marks,
            poll_return,
        })))
    }
}
