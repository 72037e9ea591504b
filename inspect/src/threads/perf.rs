//! Samples of a running thread, which the kernel takes without stopping it.

use std::io;

use gimli::X86_64 as X;
use perf_event::data::Record;
use perf_event::events::{Breakpoint, Software};
use perf_event::{Builder, Counter, SampleFlag, Sampler};

use super::Snapshot;
use crate::memory::StackCopy;
use crate::registers::{PC, Registers, SP};

/// In the order of perf's numbers for them, without the flags and the segments.
const REGISTERS: [gimli::Register; 17] = [
    X::RAX,
    X::RBX,
    X::RCX,
    X::RDX,
    X::RSI,
    X::RDI,
    X::RBP,
    SP,
    PC,
    X::R8,
    X::R9,
    X::R10,
    X::R11,
    X::R12,
    X::R13,
    X::R14,
    X::R15,
];
const REGISTER_MASK: u64 = 0xff_01ff;
/// An ordinary user may lock about 35 of these.
const RING: usize = 256 << 10;
/// A chain of calls has markers from here up.
const FIRST_MARKER: u64 = -4095_i64 as u64;

pub(super) struct SampleRing(Sampler);

impl SampleRing {
    /// A sample comes after each `period_ns` of the thread's CPU time.
    pub(super) fn open(
        tid: u32,
        period_ns: u64,
        stack_bytes: u32,
        follows_frame_pointers: bool,
    ) -> io::Result<Self> {
        let mut builder = Builder::new(Software::CPU_CLOCK);
        builder.observe_pid(tid as i32).any_cpu().enabled(true).sample_period(period_ns);
        builder
            .sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER)
            .sample_regs_user(REGISTER_MASK)
            .sample_stack_user(stack_bytes);
        if follows_frame_pointers {
            builder.sample(SampleFlag::CALLCHAIN).exclude_callchain_kernel(true);
        }
        // Without privilege there are no samples inside system calls.
        let event = builder
            .exclude_kernel(false)
            .build()
            .or_else(|_| builder.exclude_kernel(true).build())?;
        event.sampled(RING).map(Self).map_err(|_| io::ErrorKind::OutOfMemory.into())
    }

    pub(super) fn drain(&mut self) -> Vec<Snapshot> {
        let mut snapshots = Vec::new();
        while let Some(record) = self.0.next_record() {
            if let Ok(Record::Sample(sample)) = record.parse_record()
                && let Some(values) = sample.regs_user()
            {
                let registers =
                    Registers::from_iter(REGISTERS.into_iter().zip(values.regs.iter().copied()));
                let stack = StackCopy {
                    start: registers.get(SP).unwrap_or(0),
                    bytes: sample.stack_user().unwrap_or_default().to_vec(),
                };
                let callers = sample
                    .callchain()
                    .unwrap_or_default()
                    .iter()
                    .copied()
                    .filter(|&it| it < FIRST_MARKER)
                    .collect();
                snapshots.push(Snapshot { registers, stack, callers });
            }
        }
        snapshots
    }
}

/// Tells whether a thread has come to an address, by a debug register. That costs it one trap, and
/// no more however often it passes.
pub(super) struct Tripwire(Counter);

impl Tripwire {
    pub(super) fn set(tid: u32, address: u64) -> Option<Self> {
        let event = Builder::new(Breakpoint::execute(address))
            .observe_pid(tid as i32)
            .any_cpu()
            .sample_period(1)
            .build()
            .ok()?;
        crate::sys::enable_once(&event).then_some(Self(event))
    }

    pub(super) fn has_tripped(&mut self) -> bool {
        self.0.read().ok() != Some(0)
    }
}
