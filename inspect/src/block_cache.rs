//! A process's memory in blocks, for one walk over many small things that lie close together.

use std::cell::RefCell;
use std::io;

use crate::memory::{Memory, ProcessMemory};

const BLOCK: u64 = 8 << 10;
const SLOTS: usize = 512;

/// Its blocks are of different moments, so it must not outlive the walk.
pub(crate) struct BlockCache {
    memory: ProcessMemory,
    /// Each has its block's number, and as much of its start as is mapped.
    slots: RefCell<Vec<(u64, Vec<u8>)>>,
}

impl BlockCache {
    pub(crate) fn new(memory: ProcessMemory) -> Self {
        Self { memory, slots: RefCell::new(vec![(u64::MAX, Vec::new()); SLOTS]) }
    }
}

impl Memory for BlockCache {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let (number, inside) = (address / BLOCK, (address % BLOCK) as usize);
        let mut slots = self.slots.borrow_mut();
        // Each thread's heap begins at a round address.
        let (held, block) = &mut slots[(number ^ number >> 13) as usize % SLOTS];
        if *held != number {
            block.resize(BLOCK as usize, 0);
            let length = self.memory.read_some(number * BLOCK, block).unwrap_or(0);
            block.truncate(length);
            *held = number;
        }
        match block.get(inside..inside + bytes.len()) {
            Some(cached) => bytes.copy_from_slice(cached),
            None => return self.memory.read(address, bytes),
        }
        Ok(())
    }
}
