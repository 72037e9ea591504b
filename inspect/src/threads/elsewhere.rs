//! What stands for `perf` and `pause` on other systems, where no stack is ever read.

use std::convert::Infallible;
use std::io;

use super::Snapshot;
use crate::memory::ProcessMemory;

pub(super) struct SampleRing(Infallible);

impl SampleRing {
    pub(super) fn open(_: u32, _: u64, _: u32, _: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn drain(&mut self) -> Vec<Snapshot> {
        match self.0 {}
    }
}

pub(super) struct Tripwire(Infallible);

impl Tripwire {
    pub(super) fn set(_: u32, _: u64) -> Option<Self> {
        None
    }

    pub(super) fn has_tripped(&mut self) -> bool {
        match self.0 {}
    }
}

pub(super) fn snapshot(_: ProcessMemory, _: u32, _: bool, _: usize) -> Option<Snapshot> {
    None
}
