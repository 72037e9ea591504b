//! Reading another process from outside. It never stops or changes one, and it judges nothing.
//! It is no stable interface. An [`Inspector`] is the way in, and `docs/stacks.md` has the means.

pub mod access;
mod address_space;
mod binary;
mod block_cache;
mod census;
pub mod clock;
mod dwarf;
mod elf;
pub mod executable;
mod files;
mod futures;
mod ghc;
pub mod go;
mod inspector;
pub mod memory;
pub mod proc;
mod registers;
mod sys;
mod task_state;
mod tasks;
mod threads;
mod unseen;
mod unwind;

pub use self::address_space::Binaries;
pub use self::inspector::{Depth, Inspector};
